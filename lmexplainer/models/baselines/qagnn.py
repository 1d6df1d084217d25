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
from ..gat.graph_batch import GraphBatch
from ..gat.layer import GAT, KEY, MESSAGE, QUERY, GATLayer
from ..gat.node_reader import NodeReader
from ..gat.reader import Reading
from .pooling import AttentionPool, node_attention
from .structure import concept_nodes


class SenderAttentionLayer(GATLayer):
    def gather(self, of_node: Tensor, of_kind: Tensor, graphs: GraphBatch, fused: bool) -> Tensor:
        message = of_node[:, :, MESSAGE].index_select(0, graphs.sender)
        message = message + of_kind[:, :, MESSAGE].index_select(0, graphs.edge_kind)
        weights = self.attention(of_node, of_kind, graphs)
        return scatter(weights[:, :, None] * message, graphs.receiver, dim_size=len(of_node))

    @staticmethod
    def attention(of_node: Tensor, of_kind: Tensor, graphs: GraphBatch) -> Tensor:
        """[edges, heads]"""
        query = of_node[:, :, QUERY].index_select(0, graphs.sender)
        key = of_node[:, :, KEY].index_select(0, graphs.receiver)
        key = key + of_kind[:, :, KEY].index_select(0, graphs.edge_kind)
        logits = (query * key).sum(2, dtype=torch.float32) / key.size(2) ** 0.5
        shares = softmax(logits, graphs.sender, num_nodes=len(of_node))
        return shares * degree(graphs.sender, len(of_node))[graphs.sender, None]


class QAGNN(NodeReader):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = 2 * config.gat_dim
        self.gat = GAT(config, num_relations, SenderAttentionLayer)
        self.norm = nn.LayerNorm(config.gat_dim)
        self.pool = AttentionPool(config.gat_dim, config.gat_heads)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        h, score = self.features(graphs, text)
        return self.read_out(self.gat(h, score, graphs), score, h[graphs.context_nodes], graphs)

    def read_out(self, h: Tensor, score: Tensor, query: Tensor, graphs: GraphBatch) -> Reading:
        """The context node's last state, and the concepts pooled by `query`."""
        h, concepts = self.norm(h), concept_nodes(graphs)
        pooled, weights = self.pool(query, h[concepts], graphs.graph_of[concepts])
        attention = node_attention(graphs, weights, concepts)
        return Reading(torch.cat([h[graphs.context_nodes], pooled], dim=1), attention, score[:, 0])
