"""A relational graph convolutional network (Schlichtkrull et al. 2018), pooled by attention.

h_i <- GELU(W_0 h_i + sum over relations r of the mean over r-neighbours j of W_r h_j)

Each W_r is a mixture of a few shared bases, so that a rare relation learns from the common ones.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch_geometric.nn import RGCNConv

from ...config import Config
from ..gat.graph_batch import GraphBatch
from ..gat.node_reader import NodeReader
from ..gat.reader import Reading
from .pooling import AttentionPool, node_attention
from .structure import concept_edges, concept_nodes

_BASES = 8


class RGCN(NodeReader):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = dim = config.gat_dim
        self.num_relations = num_relations
        self.layers = nn.ModuleList(
            RGCNConv(dim, dim, 2 * num_relations, num_bases=_BASES) for _ in range(config.gat_layers)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.pool = AttentionPool(dim, config.gat_heads)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        h, score = self.features(graphs, text)
        statement = h[graphs.context_nodes]
        sender, relation, receiver = concept_edges(graphs, self.num_relations)
        for layer in self.layers:
            h = self.dropout(gelu(layer(h, torch.stack([sender, receiver]), relation)))
        concepts = concept_nodes(graphs)
        pooled, weights = self.pool(statement, h[concepts], graphs.graph_of[concepts])
        return Reading(pooled, node_attention(graphs, weights, concepts), score[:, 0])
