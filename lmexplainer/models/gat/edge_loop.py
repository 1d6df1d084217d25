"""Eq. 7 and the sum of Eq. 4 as one compiled loop over edges, for CPUs.

Scatter operations write several [edges, dim] tensors, which fall out of the cache. This loop keeps only the
attention weights, and reads everything else straight from the per-node and per-kind tables.
Heads share nothing, so threads take a head each, and the result does not depend on their number.

Each loop is compiled for one head size, `dim`. The innermost loops are short, and run about twice as fast
when the compiler knows their length.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from .graph_batch import GraphBatch

Loop = Callable[..., None]
_KEY, _MESSAGE, _QUERY = range(3)


def attend(of_node: Tensor, of_kind: Tensor, graphs: GraphBatch) -> Tensor:
    """Each node's attention-weighted sum of messages: [nodes, heads, head dim], in fp32.

    `of_node` is [nodes, heads, 3, head dim]: key, message and query. `of_kind` has the first two.
    """
    return _Attend.apply(of_node.float().contiguous(), of_kind.float().contiguous(), graphs)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, of_node: Tensor, of_kind: Tensor, graphs: GraphBatch) -> Tensor:
        nodes, heads, _, dim = of_node.shape
        out, alpha = of_node.new_zeros(nodes, heads, dim), of_node.new_empty(heads, len(graphs.sender))
        shared = (graphs.edge_starts, graphs.sender, graphs.edge_kind, of_node, of_kind, out, alpha)
        _run(_forward(dim), *shared)
        ctx.save_for_backward(*shared)
        return out

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        d_node, d_kind = map(torch.zeros_like, ctx.saved_tensors[3:5])
        _run(_backward(d_node.size(3)), *ctx.saved_tensors, grad_outputs[0].contiguous(), d_node, d_kind)
        return d_node, d_kind, None


def _run(loop: Loop, *tensors: Tensor) -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    loop(*(tensor.detach().numpy() for tensor in tensors))
    # The two may share OpenMP's pool, which numba resizes as it starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def _compile(loop: Loop, dim: int) -> Loop:
    # numba names its cache's files after the function. With a name for each size, two processes that
    # compile different sizes at once cannot overwrite each other's file.
    loop.__qualname__ += f"_{dim}"
    # Reordering sums lets them use vector instructions. NaN must still propagate, so not all of fastmath.
    fastmath = {"reassoc", "contract", "arcp"}
    return numba.njit(loop, cache=True, parallel=True, error_model="numpy", fastmath=fastmath)


@cache
def _forward(dim: int) -> Loop:
    def forward(
        starts: np.ndarray,
        sender: np.ndarray,
        kind: np.ndarray,
        of_node: np.ndarray,
        of_kind: np.ndarray,
        out: np.ndarray,
        alpha: np.ndarray,
    ) -> None:
        nodes, heads, _ = out.shape
        scale = np.float32(dim**-0.5)
        for h in numba.prange(heads):
            for e in range(nodes):
                highest, total = np.float32(-np.inf), np.float32(0)
                for edge in range(starts[e], starts[e + 1]):
                    s, c, dot = np.uint64(sender[edge]), np.uint64(kind[edge]), np.float32(0)
                    for i in range(dim):
                        dot += of_node[e, h, _QUERY, i] * (of_node[s, h, _KEY, i] + of_kind[c, h, _KEY, i])
                    alpha[h, edge] = dot * scale
                    highest = max(highest, dot * scale)
                for edge in range(starts[e], starts[e + 1]):
                    alpha[h, edge] = np.exp(alpha[h, edge] - highest)
                    total += alpha[h, edge]
                for edge in range(starts[e], starts[e + 1]):
                    s, c, weight = np.uint64(sender[edge]), np.uint64(kind[edge]), alpha[h, edge] / total
                    alpha[h, edge] = weight
                    for i in range(dim):
                        out[e, h, i] += weight * (of_node[s, h, _MESSAGE, i] + of_kind[c, h, _MESSAGE, i])

    return _compile(forward, dim)


@cache
def _backward(dim: int) -> Loop:
    def backward(
        starts: np.ndarray,
        sender: np.ndarray,
        kind: np.ndarray,
        of_node: np.ndarray,
        of_kind: np.ndarray,
        out: np.ndarray,
        alpha: np.ndarray,
        d_out: np.ndarray,
        d_node: np.ndarray,
        d_kind: np.ndarray,
    ) -> None:
        nodes, heads, _ = out.shape
        scale = np.float32(dim**-0.5)
        for h in numba.prange(heads):
            for e in range(nodes):
                for edge in range(starts[e], starts[e + 1]):
                    s, c = np.uint64(sender[edge]), np.uint64(kind[edge])
                    weight, dot = alpha[h, edge], np.float32(0)
                    # Through the softmax: d logit = alpha * d_out . (message - the messages' weighted mean).
                    for i in range(dim):
                        dot += d_out[e, h, i] * (
                            of_node[s, h, _MESSAGE, i] + of_kind[c, h, _MESSAGE, i] - out[e, h, i]
                        )
                    d_logit = weight * dot * scale
                    for i in range(dim):
                        d_node[s, h, _MESSAGE, i] += weight * d_out[e, h, i]
                        d_kind[c, h, _MESSAGE, i] += weight * d_out[e, h, i]
                    for i in range(dim):
                        d_node[s, h, _KEY, i] += d_logit * of_node[e, h, _QUERY, i]
                        d_kind[c, h, _KEY, i] += d_logit * of_node[e, h, _QUERY, i]
                    for i in range(dim):
                        d_node[e, h, _QUERY, i] += d_logit * (of_node[s, h, _KEY, i] + of_kind[c, h, _KEY, i])

    return _compile(backward, dim)
