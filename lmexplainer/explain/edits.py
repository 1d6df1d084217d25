"""Changes to a question's element-graphs. An edit returns each untouched graph as the same object."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..knowledge.element_graph import ElementGraph

Edit = Callable[[Sequence[ElementGraph]], Sequence[ElementGraph]]  # a graph for each choice, before and after


@dataclass(frozen=True)
class Deletion:
    """Concepts and triples, by their ids, taken out of every choice's graph."""

    concepts: Collection[int] = ()
    triples: Collection[int] = ()

    def __call__(self, graphs: Sequence[ElementGraph]) -> list[ElementGraph]:
        return [graph.without(self.concepts, self.triples) for graph in graphs]


def emptied(graphs: Sequence[ElementGraph]) -> list[ElementGraph]:
    """Every concept deleted. Only the context nodes are left."""
    return [graph.without(graph.concepts.tolist()) for graph in graphs]
