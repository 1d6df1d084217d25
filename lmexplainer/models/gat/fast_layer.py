"""An accelerator for the layer of `layer.py`, which leaves no matrix product on an edge.

A linear map of a concatenation is a sum of linear maps: W [x_s, r_es] = W_x x_s + W_r r_es. So the key and
the message of an edge are each its sender's part plus its kind's part. Nodes and kinds are far fewer than
edges, so we compute their parts first, and an edge only adds two rows.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch_geometric.utils import scatter, softmax

from .graph_batch import QUERY, GraphBatch, gather


def project(
    x: Tensor, r: Tensor, f_k: nn.Linear, f_n: nn.Linear, f_q: nn.Linear, heads: int
) -> tuple[Tensor, Tensor]:
    """x: [nodes, width], which is h, u and n side by side; r: [kinds, dim].

    Returns the nodes' parts, [nodes, heads, 3, D], and the kinds', [kinds, heads, 2, D], which have no query.
    """
    width, dim = x.size(1), r.size(1)
    key_from_x, key_from_r = f_k.weight.split([width, dim], dim=1)
    message_from_h_and_u, message_from_r = f_n.weight.split([width - 1, dim], dim=1)
    zeros = torch.zeros_like(f_q.bias)
    message_from_x = torch.column_stack([message_from_h_and_u, zeros])  # Eq. 5 does not read n

    per_node = _linear_maps(x, [key_from_x, message_from_x, f_q.weight], [zeros, zeros, f_q.bias], heads)
    per_kind = _linear_maps(r, [key_from_r, message_from_r], [zeros, f_n.bias], heads)
    return per_node, per_kind


def attend(per_node: Tensor, per_kind: Tensor, graphs: GraphBatch) -> Tensor:
    """Eq. 7 and the sum in Eq. 4, from the parts: [nodes, heads, D]."""
    if not per_node.is_cpu:
        return attend_by_scatter(per_node, per_kind, graphs)
    from .edge_loop import EdgeLoop  # numba is needed on a CPU only

    return EdgeLoop.apply(per_node, per_kind, graphs)


def attend_by_scatter(per_node: Tensor, per_kind: Tensor, graphs: GraphBatch) -> Tensor:
    query = gather(per_node[:, :, QUERY], graphs.receiver)  # [edges, heads, D]
    sent = gather(per_node[:, :, :QUERY], graphs.sender) + gather(per_kind, graphs.edge_kind)
    key, message = sent.unbind(2)  # [edges, heads, D] each
    logits = (query * key).sum(2) / key.size(2) ** 0.5  # [edges, heads]
    alpha = softmax(logits, graphs.receiver, num_nodes=len(per_node))
    return scatter(alpha[:, :, None] * message, graphs.receiver, dim_size=len(per_node))


def _linear_maps(rows: Tensor, weights: list[Tensor], biases: list[Tensor], heads: int) -> Tensor:
    """Several maps in one matrix product, with each head's outputs together: [rows, heads, maps, D]."""
    weight = torch.stack([one.unflatten(0, (heads, -1)) for one in weights], dim=1)  # [heads, maps, D, width]
    bias = torch.stack([one.view(heads, -1) for one in biases], dim=1)  # [heads, maps, D]
    outputs = linear(rows, weight.flatten(0, 2), bias.flatten())
    return outputs.float().view(len(rows), *bias.shape)
