"""Eq. 4-9 as the paper writes them, with every map applied to every edge.

Nothing trains with this. It is the definition that `gat.py` is tested and timed against.
"""

from typing import cast

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from .graph_batch import GraphBatch
from .layer import GAT, GATLayer


def literal_gat(gat: GAT, h: Tensor, score: Tensor, graphs: GraphBatch) -> Tensor:
    """What `gat(h, score, graphs)` computes, from the same weights."""
    u = gat.type_embedding(graphs.node_types)
    r = gat.relation_embedding(graphs.kinds[graphs.edge_kind])  # Eq. 6: [edges, dim]
    for layer in cast(list[GATLayer], gat.layers):
        node = torch.cat([h, u, score], dim=1)
        sender, receiver = node.index_select(0, graphs.sender), node.index_select(0, graphs.receiver)
        m = layer.f_n(torch.cat([sender[:, :-1], r], dim=1))  # Eq. 5
        q = layer.f_q(receiver)  # Eq. 8
        k = layer.f_k(torch.cat([sender, r], dim=1))  # Eq. 9
        q, k, m = (part.unflatten(1, (layer.heads, -1)) for part in (q, k, m))
        logits = (q * k).sum(-1, dtype=h.dtype) / q.size(-1) ** 0.5
        alpha = softmax(logits, graphs.receiver, num_nodes=len(h))  # Eq. 7
        gathered = scatter(alpha.unsqueeze(-1) * m, graphs.receiver, dim_size=len(h))
        h = layer.dropout(layer.f_delta(gathered.flatten(1))) + h  # Eq. 4
    return h
