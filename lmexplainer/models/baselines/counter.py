"""The Graph Soft Counter (Wang et al. 2022): a control that knows no concept, and only counts edges.

    w_st = sigmoid(MLP(type of s, type of the edge, type of t))
    v_t <- sum over the edges (s, t) of w_st + v_s          twice, from v = 0

The context node's v is the graph's score, and is added to the answer's as it is.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch_geometric.utils import scatter

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from ..gat.graph_batch import GraphBatch, gather, num_edge_types
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading, Supports

_LAYERS, _HIDDEN = 2, 32
_START = -5.0  # at 0, each of a hundred edges would count a half, and the first logits would be wild


class SoftCounter(nn.Module):
    supports = Supports(attention=False, own_score=True)
    dim = 1

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__()
        self.edge_types = num_edge_types(num_relations)
        self.mlp = two_layer_mlp(self.edge_types + 2 * NUM_NODE_TYPES, _HIDDEN, 1)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        w = gather(self.soft_counts(graphs.kinds), graphs.edge_kind)  # [edges]
        is_edge = graphs.kinds[graphs.edge_kind, 0] != self.edge_types - 1  # not the GAT's self-loop
        v = zeros = w.new_zeros(len(graphs.node_types))  # [nodes]
        for _ in range(_LAYERS):
            v = scatter((w + gather(v, graphs.sender)) * is_edge, graphs.receiver, dim_size=len(v))
        return Reading(v[graphs.context_nodes, None], attention=zeros, relevance=zeros)

    def soft_counts(self, kinds: Tensor) -> Tensor:
        """w, for rows of (edge type, sender's type, receiver's type)."""
        hot = [one_hot(kinds[:, 0], self.edge_types), one_hot(kinds[:, 1:], NUM_NODE_TYPES).flatten(1)]
        with torch.autocast(kinds.device.type, enabled=False):  # these sum to a logit, which bf16 would round
            return torch.sigmoid(self.mlp(torch.cat(hot, dim=1).float())[:, 0] + _START)
