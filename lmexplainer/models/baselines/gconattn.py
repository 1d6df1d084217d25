"""GconAttn (Wang et al. 2019): the question's and the answer's concepts, aligned by attention. No edges.

For a concept i of either side, and the concepts j of the other:

    b_i = sum over j of softmax_j(h_i . h_j) h_j
    m_i = MLP(h_i, b_i, h_i - b_i, h_i * b_i)

The graph's vector is the maximum and the mean of m on each side.
"""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from ...config import Config
from ...knowledge.element_graph import ANSWER, QUESTION
from ..gat.graph_batch import GraphBatch, gather
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading
from .base import Baseline
from .structure import concept_pairs, nodes_of_type


class GconAttn(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim=0)  # it uses no statement vector
        dim = config.gat_dim
        self.dim = 4 * dim
        self.match = nn.Sequential(two_layer_mlp(4 * dim, dim, dim), nn.Dropout(config.dropout))

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        aligned, received = self.align(h, graphs)
        pooled = []
        for side in (nodes_of_type(graphs, QUESTION), nodes_of_type(graphs, ANSWER)):
            own, other, graph = h[side], aligned[side], graphs.graph_of[side]
            matched = self.match(torch.cat([own, other, own - other, own * other], dim=1)).float()
            pooled += [scatter(matched, graph, 0, len(graphs.context), how) for how in ("max", "mean")]
        total = scatter(received, graphs.graph_of).clamp(min=1)
        return Reading(torch.cat(pooled, dim=1), received / total[graphs.graph_of], score[:, 0])

    @staticmethod
    def align(h: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
        """b, [nodes, dim], and the attention that each node received from the other side."""
        question, answer = concept_pairs(graphs)
        i, j = torch.cat([question, answer]), torch.cat([answer, question])
        h_i, h_j = gather(h, i), gather(h, j)
        weights = softmax((h_i * h_j).sum(1) / h.size(1) ** 0.5, i, num_nodes=len(h))
        return scatter(weights[:, None] * h_j, i, dim_size=len(h)), scatter(weights, j, dim_size=len(h))
