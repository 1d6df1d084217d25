"""The graph attention network of Eq. 4-9, factored so that no matrix product is left on an edge.

Eq. 6 depends only on an edge's kind (its type, and the types of its two ends), so it is computed once for
each kind. A linear map of a concatenation is a sum of linear maps, so the key and the message of an
edge are each a sender's part plus a kind's part. `gat_literal.py` has the same function, edge by edge.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, one_hot, pad
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from .graph_batch import GraphBatch, num_edge_types

KEY, MESSAGE, QUERY = range(3)  # the maps of each head, in the order in which they are projected
TYPE_DIM = 15  # with the relevance score, 16 columns beside a node's features


def two_layer_mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    # A layer norm, where QA-GNN has a batch norm: a prediction must not depend on its batch.
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Linear(hidden, outputs)
    )


class GATLayer(MessagePassing):
    """For a receiver e, and each sender s among its neighbours and itself:

    m_es = f_n(h_s, u_s, r_es)                     Eq. 5, from the sender's features
    q_e = f_q(h_e, u_e, n_e)                       Eq. 8
    k_es = f_k(h_s, u_s, n_s, r_es)                Eq. 9
    a_es = softmax over s of q_e . k_es / sqrt(D)  Eq. 7, for each head
    h_e <- f_delta(sum over s of a_es m_es) + h_e  Eq. 4
    """

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__(aggr="add", node_dim=0)
        self.dim, self.heads = dim, heads
        self.f_q = nn.Linear(dim + TYPE_DIM + 1, dim)
        self.f_k = nn.Linear(dim + TYPE_DIM + 1 + dim, dim, bias=False)  # the softmax would cancel a bias
        self.f_n = nn.Linear(dim + TYPE_DIM + dim, dim)
        self.f_delta = two_layer_mlp(dim, dim, dim)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, h: Tensor, u: Tensor, score: Tensor, r: Tensor, graphs: GraphBatch, fused: bool
    ) -> Tensor:
        key, message, zero = self.f_k.weight, self.f_n.weight, torch.zeros_like(self.f_q.bias)
        of_node = self._project(  # the last `dim` columns of f_k and f_n read r; f_n does not read the score
            torch.cat([h, u, score], dim=1),
            weights=[key[:, : -self.dim], pad(message[:, : -self.dim], (0, 1)), self.f_q.weight],
            biases=[zero, zero, self.f_q.bias],
        )
        of_kind = self._project(r, [key[:, -self.dim :], message[:, -self.dim :]], [zero, self.f_n.bias])
        return h + self.dropout(self.f_delta(self.gather(of_node, of_kind, graphs, fused).flatten(1)))

    def gather(self, of_node: Tensor, of_kind: Tensor, graphs: GraphBatch, fused: bool) -> Tensor:
        """Eq. 7 and the sum of Eq. 4. Both inputs are [rows, heads, maps, head dim]; a kind has no query."""
        if fused:
            from .edge_loop import attend  # numba is needed on a CPU only

            return attend(of_node, of_kind, graphs)
        edges = torch.stack([graphs.sender, graphs.receiver])
        of_edge = of_kind.index_select(0, graphs.edge_kind)
        query, key_and_message = of_node[:, :, QUERY], of_node[:, :, :QUERY]
        return self.propagate(edges, query=query, sent=key_and_message, of_edge=of_edge)

    def message(self, query_i: Tensor, sent_j: Tensor, of_edge: Tensor, index: Tensor, size_i: int) -> Tensor:
        key, message = (sent_j + of_edge).unbind(2)  # each [edges, heads, head dim]
        logits = (query_i * key).sum(-1, dtype=torch.float32) / key.size(-1) ** 0.5
        # The weights are fp32, so the sum over a hub's many neighbours is too.
        return softmax(logits, index, num_nodes=size_i).unsqueeze(-1) * message

    def _project(self, rows: Tensor, weights: list[Tensor], biases: list[Tensor]) -> Tensor:
        """Several linear maps in one matrix product: [rows, heads, maps, head dim]."""
        weight, bias = (
            torch.stack([part.unflatten(0, (self.heads, -1)) for part in parts], dim=1).flatten(0, 2)
            for parts in (weights, biases)
        )
        return linear(rows, weight, bias).unflatten(1, (self.heads, len(weights), -1))


class GAT(nn.Module):
    def __init__(self, config: Config, num_relations: int, layer: type[GATLayer] = GATLayer) -> None:
        super().__init__()
        dim, self.edge_types = config.gat_dim, num_edge_types(num_relations)
        self.type_embedding = nn.Embedding(NUM_NODE_TYPES, TYPE_DIM)  # u: a linear map of a one-hot vector
        self.f_theta = two_layer_mlp(self.edge_types + 2 * TYPE_DIM, dim, dim)
        self.layers = nn.ModuleList(
            layer(dim, config.gat_heads, config.dropout) for _ in range(config.gat_layers)
        )

    def relation_embedding(self, kinds: Tensor) -> Tensor:
        """Eq. 6, for rows of (edge type, sender's type, receiver's type)."""
        ends = self.type_embedding(kinds[:, 1:]).flatten(1)
        # Scaled to the length of a type embedding, or the relation would start out drowned by the two types.
        relation = one_hot(kinds[:, 0], self.edge_types).to(ends.dtype) * TYPE_DIM**0.5
        return self.f_theta(torch.cat([relation, ends], dim=1))

    def forward(self, h: Tensor, score: Tensor, graphs: GraphBatch, fused: bool | None = None) -> Tensor:
        """`fused` picks the compiled edge loop, the default on a CPU, over torch-geometric's scatter."""
        u, r = self.type_embedding(graphs.node_types), self.relation_embedding(graphs.kinds)
        for layer in self.layers:
            h = layer(h, u, score, r, graphs, fused=h.is_cpu if fused is None else fused)
        return h
