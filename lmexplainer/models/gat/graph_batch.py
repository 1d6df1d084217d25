"""Element-graphs joined into the flat tensors that the graph attention network reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...knowledge.element_graph import ANSWER, CONTEXT, NUM_NODE_TYPES, QUESTION, ElementGraph

KEY, MESSAGE, QUERY = range(3)  # the order of a node's parts, in the fast layer and its compiled loop


def num_edge_types(num_relations: int) -> int:
    """The relations and two links from the context node, the inverses of all those, and the self-loop."""
    return 2 * (num_relations + 2) + 1


def gather(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[index]`, in fp32.

    The backward pass adds thousands of gradients into one row. In bf16, CUDA would round after each of them.
    """
    return rows.float().index_select(0, index)


class GraphBatch(NamedTuple):
    """Each graph's nodes are consecutive, its context node first. Edges are sorted by receiver."""

    vectors: Tensor  # [nodes, dim]: sentence vectors, fp16; the context nodes' rows are unused
    node_types: Tensor  # [nodes]
    graph_of: Tensor  # [nodes]
    node_starts: Tensor  # [graphs + 1]
    context: Tensor  # [graphs, 2, dim]
    sender: Tensor  # [edges]
    receiver: Tensor  # [edges]
    edge_starts: Tensor  # [nodes + 1]: each receiver's range of edges
    edge_kind: Tensor  # [edges]: a row of `kinds`
    kinds: Tensor  # [kinds, 3]: the distinct (edge type, sender's type, receiver's type) in this batch
    edge_counts: Tensor  # [rows, 3]: a receiver, a row of `kinds`, and how many such edges it has

    @property
    def context_nodes(self) -> Tensor:
        return self.node_starts[:-1]


@dataclass(frozen=True)
class GraphTables:
    """What the model needs to know of the concepts and triples that element-graphs name by id."""

    vectors: Tensor  # [concepts, dim]
    relation: np.ndarray  # [triples]: the relation as the model knows it
    flipped: np.ndarray  # [triples]: whether that relation runs from tail to head
    num_relations: int


class _Nodes(NamedTuple):
    concepts: np.ndarray  # [nodes]; 0 for a context node
    types: np.ndarray  # [nodes]
    graph_of: np.ndarray  # [nodes]
    starts: np.ndarray  # [graphs + 1]


class _Edges(NamedTuple):
    sender: np.ndarray
    receiver: np.ndarray
    types: np.ndarray


def collate_graphs(graphs: Sequence[ElementGraph], tables: GraphTables) -> GraphBatch:
    """Join `graphs` into one, in which no edge runs between two of them."""
    nodes = _number_nodes(graphs)
    edges = _list_edges(graphs, nodes, tables)
    kinds, edge_kind = _distinct_kinds(edges, nodes.types, tables.num_relations)
    receiver, edge_kind, sender = _sort_rows(edges.receiver, edge_kind, edges.sender)
    arrays = {
        "node_types": nodes.types,
        "graph_of": nodes.graph_of,
        "node_starts": nodes.starts,
        "context": np.stack([graph.context for graph in graphs]),
        "sender": sender,
        "receiver": receiver,
        "edge_starts": _starts(np.bincount(receiver)),
        "edge_kind": edge_kind,
        "kinds": kinds,
        "edge_counts": _count_edges(receiver, edge_kind),
    }
    vectors = tables.vectors.index_select(0, torch.from_numpy(nodes.concepts))
    return GraphBatch(vectors=vectors, **{name: torch.from_numpy(array) for name, array in arrays.items()})


def _number_nodes(graphs: Sequence[ElementGraph]) -> _Nodes:
    """Put a context node before each graph's concepts."""
    sizes = np.array([len(graph.concepts) + 1 for graph in graphs])
    starts, graph_of = _starts(sizes), np.repeat(np.arange(len(graphs)), sizes)
    is_concept = np.ones(len(graph_of), bool)
    is_concept[starts[:-1]] = False
    concepts, types = np.zeros_like(graph_of), np.full_like(graph_of, CONTEXT)
    concepts[is_concept] = np.concatenate([graph.concepts for graph in graphs])
    types[is_concept] = np.concatenate([graph.node_types for graph in graphs])
    return _Nodes(concepts, types, graph_of, starts)


def _list_edges(graphs: Sequence[ElementGraph], nodes: _Nodes, tables: GraphTables) -> _Edges:
    """The triples and the context node's links, the inverse of each, and a loop on every node."""
    head, triple, tail = np.concatenate([graph.edges for graph in graphs]).T
    first_concept = np.repeat(nodes.starts[:-1] + 1, [len(graph.edges) for graph in graphs])
    is_flipped = tables.flipped[triple]
    triples = _Edges(
        sender=first_concept + np.where(is_flipped, tail, head),
        receiver=first_concept + np.where(is_flipped, head, tail),
        types=tables.relation[triple],
    )
    mentioned = np.flatnonzero(np.isin(nodes.types, (QUESTION, ANSWER)))
    links = _Edges(
        sender=nodes.starts[nodes.graph_of[mentioned]],
        receiver=mentioned,
        types=tables.num_relations + nodes.types[mentioned],  # QUESTION is 0 and ANSWER is 1
    )
    forward, edge_types = _joined(triples, links), num_edge_types(tables.num_relations)
    inverse = _Edges(forward.receiver, forward.sender, forward.types + edge_types // 2)
    every_node = np.arange(len(nodes.types))
    loops = _Edges(every_node, every_node, np.full_like(every_node, edge_types - 1))
    return _joined(forward, inverse, loops)


def _distinct_kinds(
    edges: _Edges, node_types: np.ndarray, num_relations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of (edge type, sender's type, receiver's type) that occur, and each edge's row among them."""
    shape = num_edge_types(num_relations), NUM_NODE_TYPES, NUM_NODE_TYPES
    codes = np.ravel_multi_index((edges.types, node_types[edges.sender], node_types[edges.receiver]), shape)
    is_used = np.bincount(codes) > 0
    kinds = np.stack(np.unravel_index(np.flatnonzero(is_used), shape), axis=1)
    row_of_code = is_used.cumsum() - 1
    return kinds, row_of_code[codes]


def _sort_rows(*columns: np.ndarray) -> list[np.ndarray]:
    """By the first column, then the second, and so on. Packed into one number, rows sort much faster."""
    shape = [column.max() + 1 for column in columns]
    packed = np.sort(np.ravel_multi_index(columns, shape))
    return [np.ascontiguousarray(column) for column in np.unravel_index(packed, shape)]


def _count_edges(receiver: np.ndarray, edge_kind: np.ndarray) -> np.ndarray:
    """Rows of (receiver, kind, count). The edges are sorted, so those alike are side by side."""
    is_first = (np.diff(receiver, prepend=-1) != 0) | (np.diff(edge_kind, prepend=-1) != 0)
    firsts = np.flatnonzero(is_first)
    return np.stack([receiver[firsts], edge_kind[firsts], np.diff(firsts, append=len(receiver))], axis=1)


def _joined(*parts: _Edges) -> _Edges:
    return _Edges(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], sizes.cumsum()])
