"""Paths of true triples from a question's concepts to a choice's, inside its element-graph."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .element_graph import ANSWER, QUESTION, ElementGraph
from .graph import KnowledgeGraph, Triple

Route = tuple[int, ...]  # indices of nodes, from a question concept to an answer concept
_MAX_EDGES = 3


class ConceptPath(NamedTuple):
    stops: list[str]  # the concepts, from the question's to the choice's
    triples: list[Triple]  # in that order, but each as the graph has it, which may be against the walk


class PathFinder:
    """Every route of up to three triples through one element-graph."""

    def __init__(self, kg: KnowledgeGraph, graph: ElementGraph) -> None:
        self._kg, self._concepts, self._types = kg, graph.concepts, graph.node_types.tolist()
        triples = graph.edges[:, 1]
        self._vague = kg.relations.index("RelatedTo") if "RelatedTo" in kg.relations else -1
        # Of several triples between two concepts, show one that says how they relate; then the heaviest.
        self._links: dict[int, dict[int, int]] = defaultdict(dict)
        best_last = np.lexsort((kg.weight[triples], kg.relation[triples] != self._vague))
        for head, triple, tail in graph.edges[best_last].tolist():
            self._links[head][tail] = self._links[tail][head] = triple
        starts = [node for node, kind in enumerate(self._types) if kind == QUESTION]
        self.routes = [route for start in starts for route in self._extend((start,))]

    @property
    def nodes(self) -> list[int]:
        """Those on some route. Only they can be shown with a path."""
        return sorted({node for route in self.routes for node in route})

    def through(self, node: int, scores: np.ndarray) -> ConceptPath:
        """A path through `node`: by the fewest other question concepts, then short, precise, high-scoring."""

        def cost(route: Route) -> tuple[int, int, int, float]:
            detours = sum(self._types[other] == QUESTION for other in route[1:])
            vague = sum(self._kg.relation[self._links[a][b]] == self._vague for a, b in pairwise(route))
            return detours, len(route), vague, -scores[list(route)].sum()

        return self.named(min((route for route in self.routes if node in route), key=cost))

    def named(self, route: Route) -> ConceptPath:
        stops = [self._kg.concept(self._concepts[node]) for node in route]
        return ConceptPath(stops, [self._kg.triple(self._links[a][b]) for a, b in pairwise(route)])

    def _extend(self, route: Route) -> Iterator[Route]:
        for node in self._links[route[-1]]:
            if self._types[node] == ANSWER:
                yield (*route, node)
            elif len(route) < _MAX_EDGES and node not in route:
                yield from self._extend((*route, node))
