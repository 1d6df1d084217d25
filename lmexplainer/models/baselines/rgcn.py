"""A relational graph convolutional network (Schlichtkrull et al. 2018), pooled by attention.

h_i <- GELU(W_0 h_i + sum over relations r of the mean over r-neighbours j of W_r h_j)

Each W_r is a mixture of a few shared bases, so that a rare relation learns from the common ones.
"""

from torch import Tensor, nn
from torch.nn.functional import gelu
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import degree, scatter

from ...config import Config
from ..gat.graph_batch import GraphBatch, gather
from ..gat.reader import Reading
from .base import AttentionPool, Baseline, node_attention
from .structure import Edges, concept_edges, concept_nodes

_BASES = 8


class RGCN(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = dim = config.gat_dim
        self.layers = nn.ModuleList(
            RGCNConv(dim, dim, 2 * num_relations, num_bases=_BASES) for _ in range(config.gat_layers)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.pool = AttentionPool(dim, config.gat_heads)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        statement = h[graphs.context_nodes]
        edges = concept_edges(graphs, self.num_relations)
        for layer in self.layers:
            h = self.dropout(gelu(_convolve(layer, h, edges)))
        concepts = concept_nodes(graphs)
        pooled, weights = self.pool(statement, h[concepts], graphs.graph_of[concepts])
        return Reading(pooled, node_attention(graphs, weights, concepts), score[:, 0])


def _convolve(layer: RGCNConv, h: Tensor, edges: Edges) -> Tensor:
    """What `layer` computes, for all relations at once. Its own loop meets relations that have no edge."""
    relations, (nodes, dim) = layer.num_relations, h.shape
    slot = edges.relation * nodes + edges.receiver  # [edges]: the mean that each edge is part of
    shares = gather(h, edges.sender) / degree(slot, relations * nodes, h.dtype)[slot, None]
    means = scatter(shares, slot, dim_size=relations * nodes)
    by_basis = (layer.comp.T @ means.view(relations, -1)).view(-1, nodes, dim)  # [bases, nodes, dim]
    return (by_basis @ layer.weight).sum(0) + h @ layer.root + layer.bias
