"""What the baselines share: a batch in which nothing is empty, and attention pooling."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from ...config import Config
from ...knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from ..gat.graph_batch import GraphBatch, GraphTables, collate_graphs, gather
from ..gat.reader import NodeReader, Reading


class Baseline(NodeReader):
    """Some GPU kernels crash on an empty tensor, and a batch may have no concept, edge or path.

    So `read` gets one more graph, a filler that has some of each. Its results are dropped.
    """

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.num_relations = num_relations

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        return self.without_filler(self.read(*self.start(graphs, text)), graphs)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        """h: [nodes, dim], score: [nodes, 1]."""
        raise NotImplementedError

    def start(self, graphs: GraphBatch, text: Tensor | None) -> tuple[Tensor, Tensor, GraphBatch]:
        """The arguments of `read`."""
        graphs = _joined(graphs, _filler(self.num_relations, graphs.vectors.size(1)))
        text = None if text is None else torch.cat([text, torch.zeros_like(text[:1])])
        return *self.features(graphs, text), graphs

    @staticmethod
    def without_filler(reading: Reading, graphs: GraphBatch) -> Reading:
        nodes = len(graphs.node_types)
        return Reading(reading.vector[:-1], reading.attention[:nodes], reading.relevance[:nodes])


class AttentionPool(nn.Module):
    """Each group's query takes a weighted mean of the group's rows, in several heads."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))

    def forward(self, queries: Tensor, rows: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        """The means, [groups, dim], with zeros for an empty group; and each row's weight over all heads."""
        by_head = len(rows), self.heads, -1
        query = gather(self.query(queries), group).view(by_head)  # [rows, heads, D]
        key, value = self.key(rows).view(by_head), self.value(rows).view(by_head)
        weights = softmax((query * key).sum(2) / key.size(2) ** 0.5, group, num_nodes=len(queries))
        means = scatter(weights[:, :, None] * value, group, dim_size=len(queries))  # [groups, heads, D]
        return means.flatten(1), weights.mean(1)


def node_attention(graphs: GraphBatch, weights: Tensor, *ends: Tensor) -> Tensor:
    """[nodes]: the weight of each pooled row, shared equally among the nodes that it stands for."""
    shares = weights.repeat(len(ends)) / len(ends)
    return scatter(shares, torch.cat(ends), dim_size=len(graphs.node_types))


@cache
def _filler(num_relations: int, dim: int) -> GraphBatch:
    """A question concept and an answer concept, with paths of one, two and three edges between them."""
    types = np.array([QUESTION, ANSWER, OTHER, OTHER])
    edges = np.array([[head, 0, tail] for head, tail in [(0, 1), (0, 2), (2, 1), (2, 3), (3, 1)]])
    vectors = np.zeros((2, dim), np.float16)
    graph = ElementGraph(np.zeros(4, int), types, np.zeros(4), edges, context=vectors)
    tables = GraphTables(torch.from_numpy(vectors), np.zeros(1, int), np.zeros(1, bool), num_relations)
    return collate_graphs([graph], tables)


def _joined(first: GraphBatch, second: GraphBatch) -> GraphBatch:
    nodes, edges, kinds = len(first.node_types), len(first.sender), len(first.kinds)
    renumbered = second._replace(
        graph_of=second.graph_of + len(first.context),
        node_starts=second.node_starts[1:] + nodes,
        sender=second.sender + nodes,
        receiver=second.receiver + nodes,
        edge_starts=second.edge_starts[1:] + edges,
        edge_kind=second.edge_kind + kinds,
        edge_counts=second.edge_counts + torch.tensor([nodes, kinds, 0]),
    )
    with torch.autocast(first.vectors.device.type, enabled=False):  # which refuses to join fp16 tensors
        return GraphBatch(*(torch.cat([a, b.to(a.device)]) for a, b in zip(first, renumbered, strict=True)))
