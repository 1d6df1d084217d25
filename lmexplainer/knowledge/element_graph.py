"""The element-graph of one choice: what retrieval makes and the model reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

QUESTION, ANSWER, OTHER, CONTEXT = range(4)  # the node types of Eq. 5
NUM_NODE_TYPES = 4


@dataclass(frozen=True)
class ElementGraph:
    """Concepts and true triples. The context node is implied: it links to every mentioned concept."""

    concepts: np.ndarray  # [nodes]: ids in the knowledge graph
    node_types: np.ndarray  # [nodes]: QUESTION, ANSWER or OTHER
    similarity: np.ndarray  # [nodes]: cosine with the context, by which it was pruned
    edges: np.ndarray  # [edges, 3]: head's index, triple's id in the knowledge graph, tail's index
    context: np.ndarray  # [2, dim]: sentence vectors of the question and of the choice

    @property
    def bridges(self) -> np.ndarray:
        """The concepts that neither the question nor the choice mentions."""
        return self.concepts[self.node_types == OTHER]

    def keeping(self, mask: np.ndarray) -> "ElementGraph":
        """Only the nodes in `mask`, and the edges between them. Nothing is retrieved to fill the gap."""
        head, triple, tail = self.edges.T
        new_index = np.cumsum(mask, dtype=np.int32) - 1  # [nodes]: a kept node's place among the kept ones
        renumbered = np.stack([new_index[head], triple, new_index[tail]], axis=1)
        edges = renumbered[mask[head] & mask[tail]]
        return ElementGraph(
            self.concepts[mask], self.node_types[mask], self.similarity[mask], edges, self.context
        )

    def without(self, concepts: Collection[int] = (), triples: Collection[int] = ()) -> "ElementGraph":
        """With these ids deleted: this very graph, if it has none of them. A triple's concepts stay."""
        graph = self
        if not self.triple_ids.isdisjoint(triples):
            graph = replace(graph, edges=self.edges[~np.isin(self.edges[:, 1], list(triples))])
        if not self.concept_ids.isdisjoint(concepts):
            graph = graph.keeping(~np.isin(self.concepts, list(concepts)))
        return graph

    @cached_property
    def concept_ids(self) -> frozenset[int]:
        return frozenset(self.concepts.tolist())

    @cached_property
    def triple_ids(self) -> frozenset[int]:
        return frozenset(self.edges[:, 1].tolist())


def save_graphs(graphs: Sequence[ElementGraph], folder: Path) -> None:
    for field in fields(ElementGraph):
        arrays = [getattr(graph, field.name) for graph in graphs]
        np.save(folder / f"{field.name}.npy", np.concatenate(arrays))
        np.save(folder / f"{field.name}_starts.npy", np.cumsum([0, *map(len, arrays)]))


def load_graphs(folder: Path) -> list[ElementGraph]:
    """The graphs as views of memory-mapped files, so that opening them copies nothing."""
    columns = []
    for field in fields(ElementGraph):
        joined = np.asarray(np.load(folder / f"{field.name}.npy", mmap_mode="r"))
        starts = np.load(folder / f"{field.name}_starts.npy").tolist()
        columns.append([joined[start:stop] for start, stop in pairwise(starts)])
    return [ElementGraph(*arrays) for arrays in zip(*columns, strict=True)]
