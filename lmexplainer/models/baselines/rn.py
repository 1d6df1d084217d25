"""A relation network (Santoro et al. 2017), as Feng et al. (2020) apply it to paths of one and two triples.

g = pool over (question concept j, relation path r, answer concept i) of MLP(h_j, e_r, h_i)

A two-step path's e_r is the product of its relations' embeddings. The concept between them is not seen.
"""

import torch
from torch import Tensor, nn

from ...config import Config
from ..gat.graph_batch import GraphBatch, gather
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading
from .base import AttentionPool, Baseline, node_attention
from .structure import concept_edges, question_to_answer_paths


class RelationNetwork(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = dim = config.gat_dim
        self.hops = min(config.hops, 2)
        self.relation = nn.Embedding(2 * num_relations, dim)
        self.mlp = nn.Sequential(two_layer_mlp(3 * dim, dim, dim), nn.Dropout(config.dropout))
        self.pool = AttentionPool(dim, config.gat_heads)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        edges = concept_edges(graphs, self.num_relations)
        distinct = [  # rows of (j, i, relations), however many concepts offer that route
            torch.cat([paths.nodes[:, [0, -1]], paths.relations], dim=1).unique(dim=0)
            for paths in question_to_answer_paths(graphs, edges, self.hops)
        ]
        question, answer = torch.cat([rows[:, :2] for rows in distinct]).unbind(1)
        path = torch.cat([self.relation(rows[:, 2:]).prod(1) for rows in distinct])  # e_r: [paths, dim]
        related = self.mlp(torch.cat([gather(h, question), path, gather(h, answer)], dim=1))
        pooled, weights = self.pool(h[graphs.context_nodes], related, graphs.graph_of[answer])
        return Reading(pooled, node_attention(graphs, weights, question, answer), score[:, 0])
