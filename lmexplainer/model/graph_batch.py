"""Element-graphs joined into the flat tensors that the graph attention network reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..element_graph import CONTEXT, NUM_NODE_TYPES, OTHER, ElementGraph


def num_edge_types(num_relations: int) -> int:
    """The relations and two links from the context node, the inverses of all those, and the self-loop."""
    return 2 * (num_relations + 2) + 1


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
    tallies: Tensor  # [tallies, 3]: a receiver, a row of `kinds`, and how many such edges it has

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


def collate_graphs(graphs: Sequence[ElementGraph], tables: GraphTables) -> GraphBatch:
    sizes = np.array([len(graph.concepts) + 1 for graph in graphs])
    node_starts = np.r_[0, sizes.cumsum()]
    graph_of = np.repeat(np.arange(len(graphs)), sizes)
    nodes = np.arange(len(graph_of))
    is_concept = nodes != node_starts[graph_of]
    concepts, node_types = np.zeros_like(nodes), np.full_like(nodes, CONTEXT)
    concepts[is_concept] = np.concatenate([graph.concepts for graph in graphs])
    node_types[is_concept] = np.concatenate([graph.node_types for graph in graphs])

    head, triple, tail = np.concatenate([graph.edges for graph in graphs]).T
    offset = np.repeat(node_starts[:-1] + 1, [len(graph.edges) for graph in graphs])
    head, tail = np.where(tables.flipped[triple], (tail, head), (head, tail)) + offset
    mentioned = np.flatnonzero(node_types < OTHER)  # QUESTION and ANSWER also number the two context links
    head, tail = np.r_[head, node_starts[graph_of[mentioned]]], np.r_[tail, mentioned]
    forward = np.r_[tables.relation[triple], tables.num_relations + node_types[mentioned]]

    edge_types = num_edge_types(tables.num_relations)
    sender, receiver = np.r_[head, tail, nodes], np.r_[tail, head, nodes]
    edge_type = np.r_[forward, forward + edge_types // 2, np.full_like(nodes, edge_types - 1)]
    code = (edge_type * NUM_NODE_TYPES + node_types[sender]) * NUM_NODE_TYPES + node_types[receiver]
    is_used = np.bincount(code) > 0
    kinds = np.unravel_index(np.flatnonzero(is_used), (edge_types, NUM_NODE_TYPES, NUM_NODE_TYPES))
    edge_kind = (is_used.cumsum() - 1)[code]

    # Sorting one packed number by value is several times quicker than sorting indices by three keys.
    shape = (len(nodes), len(kinds[0]), len(nodes))
    packed = np.sort(np.ravel_multi_index((receiver, edge_kind, sender), shape))
    receiver, edge_kind, sender = map(np.ascontiguousarray, np.unravel_index(packed, shape))
    firsts = np.flatnonzero(np.diff(packed // len(nodes), prepend=-1))
    arrays = {
        "node_types": node_types,
        "graph_of": graph_of,
        "node_starts": node_starts,
        "context": np.stack([graph.context for graph in graphs]),
        "sender": sender,
        "receiver": receiver,
        "edge_starts": np.r_[0, np.bincount(receiver).cumsum()],
        "edge_kind": edge_kind,
        "kinds": np.stack(kinds, axis=1),
        "tallies": np.stack(
            [receiver[firsts], edge_kind[firsts], np.diff(firsts, append=len(packed))], axis=1
        ),
    }
    vectors = tables.vectors.index_select(0, torch.from_numpy(concepts))
    return GraphBatch(vectors=vectors, **{name: torch.from_numpy(array) for name, array in arrays.items()})
