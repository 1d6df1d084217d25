"""Attention pooling, which most of the baselines end with."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from ..gat.graph_batch import GraphBatch


class AttentionPool(nn.Module):
    """Each group's query takes a weighted mean of the group's rows, in several heads."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))

    def forward(self, queries: Tensor, rows: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        """The means, [groups, dim], with zeros for an empty group; and each row's weight over all heads."""
        query, key, value = (
            part.unflatten(1, (self.heads, -1)).float()
            for part in (self.query(queries).index_select(0, group), self.key(rows), self.value(rows))
        )
        weights = softmax((query * key).sum(2) / key.size(2) ** 0.5, group, num_nodes=len(queries))
        return scatter(weights[:, :, None] * value, group, dim_size=len(queries)).flatten(1), weights.mean(1)


def node_attention(graphs: GraphBatch, weights: Tensor, *ends: Tensor) -> Tensor:
    """[nodes]: the weight of each pooled row, shared equally among the nodes that it stands for."""
    shares = weights.repeat(len(ends)) / len(ends)
    return scatter(shares, torch.cat(ends), dim_size=len(graphs.node_types))
