"""`fast_layer.attend` as one compiled loop over edges, for CPUs.

Scatter operations write several [edges, dim] tensors, which fall out of the cache. This loop keeps only the
attention weights, and reads everything else straight from the per-node and per-kind tables.
Heads share nothing, so threads take a head each, and the result does not depend on their number.

Each loop is compiled for one head size, `dim`. The innermost loops are short, and run about twice as fast
when the compiler knows their length.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from .graph_batch import KEY, MESSAGE, QUERY, GraphBatch

Loop = Callable[..., None]
Arrays = tuple[np.ndarray, ...]
_RUNNING = threading.Lock()  # numba's own thread pool ends the process if two threads enter it at once


class EdgeLoop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, per_node: Tensor, per_kind: Tensor, graphs: GraphBatch) -> Tensor:
        """per_node: [nodes, heads, 3, dim], per_kind: [kinds, heads, 2, dim] -> [nodes, heads, dim]."""
        nodes, heads, _, dim = per_node.shape
        out, alpha = per_node.new_zeros(nodes, heads, dim), per_node.new_empty(heads, len(graphs.sender))
        ctx.edges = graphs.edge_starts, graphs.sender, graphs.edge_kind
        _run(_forward, dim, ctx.edges, (per_node, per_kind), (out, alpha))
        ctx.save_for_backward(per_node, per_kind, out, alpha)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        per_node, per_kind, out, alpha = ctx.saved_tensors
        d_out, d_node, d_kind = d_outputs[0].contiguous(), *map(torch.zeros_like, (per_node, per_kind))
        _run(_backward, out.size(2), ctx.edges, (per_node, per_kind), (out, alpha), (d_out, d_node, d_kind))
        return d_node, d_kind, None


def _run(loop_for: Callable[[int], Loop], dim: int, *groups: tuple[Tensor, ...]) -> None:
    arrays = [tuple(tensor.detach().numpy() for tensor in group) for group in groups]
    with _RUNNING:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        loop_for(dim)(*arrays)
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
    def forward(edges: Arrays, parts: Arrays, results: Arrays) -> None:
        (starts, sender, kind), (per_node, per_kind), (out, alpha) = edges, parts, results
        nodes, heads, _ = out.shape
        scale = np.float32(dim**-0.5)
        for h in numba.prange(heads):
            for e in range(nodes):  # e receives from s, along an edge of kind c
                highest, total = np.float32(-np.inf), np.float32(0)
                for edge in range(starts[e], starts[e + 1]):  # the logits of Eq. 7
                    s, c, dot = np.uint64(sender[edge]), np.uint64(kind[edge]), np.float32(0)
                    for i in range(dim):
                        dot += per_node[e, h, QUERY, i] * (per_node[s, h, KEY, i] + per_kind[c, h, KEY, i])
                    alpha[h, edge] = dot * scale
                    highest = max(highest, dot * scale)
                for edge in range(starts[e], starts[e + 1]):  # their softmax
                    alpha[h, edge] = np.exp(alpha[h, edge] - highest)
                    total += alpha[h, edge]
                for edge in range(starts[e], starts[e + 1]):  # the sum in Eq. 4
                    s, c, weight = np.uint64(sender[edge]), np.uint64(kind[edge]), alpha[h, edge] / total
                    alpha[h, edge] = weight
                    for i in range(dim):
                        out[e, h, i] += weight * (per_node[s, h, MESSAGE, i] + per_kind[c, h, MESSAGE, i])

    return _compile(forward, dim)


@cache
def _backward(dim: int) -> Loop:
    def backward(edges: Arrays, parts: Arrays, results: Arrays, gradients: Arrays) -> None:
        (starts, sender, kind), (per_node, per_kind), (out, alpha) = edges, parts, results
        d_out, d_node, d_kind = gradients
        nodes, heads, _ = out.shape
        scale = np.float32(dim**-0.5)
        for h in numba.prange(heads):
            for e in range(nodes):
                for edge in range(starts[e], starts[e + 1]):
                    s, c = np.uint64(sender[edge]), np.uint64(kind[edge])
                    weight, dot = alpha[h, edge], np.float32(0)
                    # Through the softmax: d logit = alpha * d_out . (message - the messages' weighted mean).
                    for i in range(dim):
                        message = per_node[s, h, MESSAGE, i] + per_kind[c, h, MESSAGE, i]
                        dot += d_out[e, h, i] * (message - out[e, h, i])
                    d_logit = weight * dot * scale
                    for i in range(dim):
                        d_node[s, h, MESSAGE, i] += weight * d_out[e, h, i]
                        d_kind[c, h, MESSAGE, i] += weight * d_out[e, h, i]
                    for i in range(dim):
                        d_node[s, h, KEY, i] += d_logit * per_node[e, h, QUERY, i]
                        d_kind[c, h, KEY, i] += d_logit * per_node[e, h, QUERY, i]
                    for i in range(dim):
                        d_node[e, h, QUERY, i] += d_logit * (per_node[s, h, KEY, i] + per_kind[c, h, KEY, i])

    return _compile(backward, dim)
