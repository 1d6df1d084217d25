"""QA-GNN (Yasunaga et al. 2021): a context node, relevance scores, and attention shared out by the sender.

LMExplainer's Eq. 4-9 are modelled on this network, so the two share their maps. Here the sender s asks:

    q_s = f_q(h_s, u_s, score_s)        k_st = f_k(h_t, u_t, score_t, r_st)
    a_st = degree(s) * softmax over the receivers t of q_s . k_st / sqrt(D)

A receiver's weights need not sum to 1, so it can count its neighbours.
"""

import torch
from torch import Tensor, nn
from torch_geometric.utils import degree, scatter, softmax

from ...config import Config
from ..gat.graph_batch import KEY, MESSAGE, QUERY, GraphBatch, gather
from ..gat.layer import GAT, FastGATLayer
from ..gat.reader import Reading
from .base import AttentionPool, Baseline, node_attention
from .structure import concept_nodes


class SenderAttentionLayer(FastGATLayer):
    @staticmethod
    def attend(per_node: Tensor, per_kind: Tensor, graphs: GraphBatch) -> Tensor:
        s, t, nodes = graphs.sender, graphs.receiver, len(per_node)
        query = gather(per_node[:, :, QUERY], s)  # [edges, heads, D]
        key = gather(per_node[:, :, KEY], t) + gather(per_kind[:, :, KEY], graphs.edge_kind)
        message = gather(per_node[:, :, MESSAGE], s) + gather(per_kind[:, :, MESSAGE], graphs.edge_kind)
        shares = softmax((query * key).sum(2) / key.size(2) ** 0.5, s, num_nodes=nodes)  # [edges, heads]
        weights = shares * degree(s, nodes, shares.dtype)[s, None]
        return scatter(weights[:, :, None] * message, t, dim_size=nodes)


class QAGNN(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = 2 * config.gat_dim
        self.gat = GAT(config, num_relations, SenderAttentionLayer)
        self.norm = nn.LayerNorm(config.gat_dim)
        self.pool = AttentionPool(config.gat_dim, config.gat_heads)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        return self.read_out(self.gat(h, score, graphs), score, h[graphs.context_nodes], graphs)

    def read_out(self, h: Tensor, score: Tensor, query: Tensor, graphs: GraphBatch) -> Reading:
        """The context node's last state, and the concepts pooled by `query`."""
        h, concepts = self.norm(h), concept_nodes(graphs)
        pooled, weights = self.pool(query, h[concepts], graphs.graph_of[concepts])
        attention = node_attention(graphs, weights, concepts)
        return Reading(torch.cat([h[graphs.context_nodes], pooled], dim=1), attention, score[:, 0])
