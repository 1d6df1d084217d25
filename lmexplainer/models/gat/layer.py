"""The graph attention network of section 4.2. For a node e, and each s among its neighbours and itself:

    h_e     <- f_delta(sum over s of alpha_es m_es) + h_e     Eq. 4
    m_es     = f_n(h_s, u_s, r_es)                            Eq. 5, from the sender's features
    r_es     = f_theta(one-hot relation, u_s, u_e)            Eq. 6
    alpha_es = softmax over s of q_e . k_s / sqrt(D)          Eq. 7, for each head
    q_e      = f_q(h_e, u_e, n_e)                             Eq. 8
    k_s      = f_k(h_s, u_s, n_s, r_es)                       Eq. 9

h is a node's state, u the embedding of its type, and n its relevance score (Eq. 3).
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch_geometric.utils import scatter, softmax

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from . import fast_layer
from .graph_batch import GraphBatch, gather, num_edge_types

TYPE_DIM = 15  # with the relevance score, 16 columns beside a node's state


class GATLayer(nn.Module):
    """The equations as written, edge by edge."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.f_q = nn.Linear(dim + TYPE_DIM + 1, dim)
        self.f_k = nn.Linear(dim + TYPE_DIM + 1 + dim, dim, bias=False)  # the softmax would cancel a bias
        self.f_n = nn.Linear(dim + TYPE_DIM + dim, dim)
        self.f_delta = two_layer_mlp(dim, dim, dim)
        self.dropout = nn.Dropout(dropout)

    def forward(self, h: Tensor, u: Tensor, n: Tensor, r: Tensor, graphs: GraphBatch) -> Tensor:
        """h: [nodes, dim], u: [nodes, TYPE_DIM], n: [nodes, 1], r: [kinds of edge, dim] -> the next h."""
        received = self.aggregate(h, u, n, r, graphs).flatten(1)  # [nodes, dim]: the heads side by side
        return self.dropout(self.f_delta(received)) + h  # Eq. 4

    def aggregate(self, h: Tensor, u: Tensor, n: Tensor, r: Tensor, graphs: GraphBatch) -> Tensor:
        """The sum in Eq. 4: [nodes, heads, D]."""
        s, e = graphs.sender, graphs.receiver  # [edges] each: the two rows of PyG's edge_index
        h_s, u_s, n_s = gather(h, s), gather(u, s), gather(n, s)  # a row for each edge, as PyG's x_j
        h_e, u_e, n_e = gather(h, e), gather(u, e), gather(n, e)  # as PyG's x_i
        r_es = gather(r, graphs.edge_kind)  # [edges, dim], as PyG's edge_attr

        by_head = len(s), self.heads, -1
        m_es = self.f_n(torch.cat([h_s, u_s, r_es], dim=1)).view(by_head)  # Eq. 5: [edges, heads, D]
        q_e = self.f_q(torch.cat([h_e, u_e, n_e], dim=1)).view(by_head)  # Eq. 8: [edges, heads, D]
        k_s = self.f_k(torch.cat([h_s, u_s, n_s, r_es], dim=1)).view(by_head)  # Eq. 9: [edges, heads, D]
        logits = (q_e * k_s).sum(2, dtype=torch.float32) / k_s.size(2) ** 0.5  # [edges, heads]
        alpha_es = softmax(logits, index=e, num_nodes=len(h))  # Eq. 7: over each node's incoming edges
        return scatter(alpha_es[:, :, None] * m_es, index=e, dim_size=len(h), reduce="sum")


class FastGATLayer(GATLayer):
    """The same function of the same weights, in a fraction of the time. `fast_layer.py` says how."""

    attend = staticmethod(fast_layer.attend)

    def aggregate(self, h: Tensor, u: Tensor, n: Tensor, r: Tensor, graphs: GraphBatch) -> Tensor:
        x = torch.cat([h, u, n], dim=1)
        per_node, per_kind = fast_layer.project(x, r, self.f_k, self.f_n, self.f_q, self.heads)
        return self.attend(per_node, per_kind, graphs)


class GAT(nn.Module):
    def __init__(self, config: Config, num_relations: int, layer: type[GATLayer] = FastGATLayer) -> None:
        super().__init__()
        dim, self.edge_types = config.gat_dim, num_edge_types(num_relations)
        self.type_embedding = nn.Embedding(NUM_NODE_TYPES, TYPE_DIM)  # u: a linear map of a one-hot vector
        self.f_theta = two_layer_mlp(self.edge_types + 2 * TYPE_DIM, dim, dim)
        self.layers = nn.ModuleList(
            layer(dim, config.gat_heads, config.dropout) for _ in range(config.gat_layers)
        )

    def forward(self, h: Tensor, n: Tensor, graphs: GraphBatch) -> Tensor:
        """h: [nodes, dim], n: [nodes, 1] -> the last layer's h."""
        u = self.type_embedding(graphs.node_types)
        r = self.relation_embedding(graphs.kinds)
        for layer in self.layers:
            h = layer(h, u, n, r, graphs)
        return h

    def relation_embedding(self, kinds: Tensor) -> Tensor:
        """Eq. 6. kinds: [kinds, 3], rows of (edge type, sender's type, receiver's type) -> [kinds, dim]."""
        u_es = self.type_embedding(kinds[:, 1:]).flatten(1)  # [kinds, 2 * TYPE_DIM]
        relation = one_hot(kinds[:, 0], self.edge_types).to(u_es.dtype)  # [kinds, edge types]
        # Scaled to the length of a type embedding, or the relation would start out drowned by the two types.
        return self.f_theta(torch.cat([relation * TYPE_DIM**0.5, u_es], dim=1))


def two_layer_mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    # A layer norm, where QA-GNN has a batch norm: a prediction must not depend on its batch.
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Linear(hidden, outputs)
    )
