"""Eq. 7 and the sum of Eq. 4 as one compiled loop over edges, for CPUs.

Scatter operations write several [edges, dim] tensors, which fall out of the cache. This loop keeps only the
attention weights, and reads everything else straight from the per-node and per-kind tables.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from .graph_batch import GraphBatch

# Reordering sums lets them use vector instructions. NaN must still propagate, so not all of fastmath.
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})


def attend(q: Tensor, k: Tensor, m: Tensor, k_kind: Tensor, m_kind: Tensor, graphs: GraphBatch) -> Tensor:
    """Each node's attention-weighted sum of messages: [nodes, heads, head dim], in fp32."""
    return _Attend.apply(graphs, *(part.float().contiguous() for part in (q, k, m, k_kind, m_kind)))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graphs: GraphBatch, *tables: Tensor) -> Tensor:
        ctx.edges = _arrays(graphs.edge_starts, graphs.sender, graphs.edge_kind)
        out, alpha = torch.zeros_like(tables[0]), torch.empty(len(graphs.sender), tables[0].size(1))
        _forward(ctx.edges, _arrays(*tables), *_arrays(out, alpha))
        ctx.save_for_backward(out, alpha, *tables)
        return out

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        out, alpha, *tables = ctx.saved_tensors
        grads = [torch.zeros_like(table) for table in tables]
        _backward(ctx.edges, _arrays(*tables), _arrays(*grads), *_arrays(out, alpha, grad_outputs[0]))
        return None, *grads


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


@_compiled
def _forward(edges: tuple, tables: tuple, out: np.ndarray, alpha: np.ndarray) -> None:
    (starts, sender, kind), (q, k, m, k_kind, m_kind) = edges, tables
    nodes, heads, dim = q.shape
    scale = np.float32(dim**-0.5)
    for e in range(nodes):
        for head in range(heads):
            highest, total = np.float32(-np.inf), np.float32(0)
            for edge in range(starts[e], starts[e + 1]):
                s, c, dot = sender[edge], kind[edge], np.float32(0)
                for i in range(dim):
                    dot += q[e, head, i] * (k[s, head, i] + k_kind[c, head, i])
                alpha[edge, head] = dot * scale
                highest = max(highest, dot * scale)
            for edge in range(starts[e], starts[e + 1]):
                alpha[edge, head] = np.exp(alpha[edge, head] - highest)
                total += alpha[edge, head]
            for edge in range(starts[e], starts[e + 1]):
                s, c, weight = sender[edge], kind[edge], alpha[edge, head] / total
                alpha[edge, head] = weight
                for i in range(dim):
                    out[e, head, i] += weight * (m[s, head, i] + m_kind[c, head, i])


@_compiled
def _backward(
    edges: tuple, tables: tuple, grads: tuple, out: np.ndarray, alpha: np.ndarray, d_out: np.ndarray
) -> None:
    (starts, sender, kind), (q, k, m, k_kind, m_kind) = edges, tables
    d_q, d_k, d_m, d_k_kind, d_m_kind = grads
    nodes, heads, dim = q.shape
    scale = np.float32(dim**-0.5)
    for e in range(nodes):
        for edge in range(starts[e], starts[e + 1]):
            s, c = sender[edge], kind[edge]
            for head in range(heads):
                # Through the softmax: d logit = alpha * d_out . (message - the weighted mean of messages).
                weight, dot = alpha[edge, head], np.float32(0)
                for i in range(dim):
                    dot += d_out[e, head, i] * (m[s, head, i] + m_kind[c, head, i] - out[e, head, i])
                d_logit = weight * dot * scale
                for i in range(dim):
                    d_m[s, head, i] += weight * d_out[e, head, i]
                    d_m_kind[c, head, i] += weight * d_out[e, head, i]
                for i in range(dim):
                    d_k[s, head, i] += d_logit * q[e, head, i]
                    d_k_kind[c, head, i] += d_logit * q[e, head, i]
                for i in range(dim):
                    d_q[e, head, i] += d_logit * (k[s, head, i] + k_kind[c, head, i])
