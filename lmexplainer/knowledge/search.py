"""Find the paths between question concepts and answer concepts, and prune them to the most relevant.

These loops run once for each choice, over neighbour lists of up to tens of thousands, so numba
compiles them. Their cost follows the neighbourhood that they visit, not the size of the graph.
"""

import threading

import numpy as np
from numba import njit

from .graph import KnowledgeGraph

_END, _NEAR_QUESTION, _NEAR_ANSWER, _TAKEN = 1, 2, 4, 8  # the bits of a concept's mark
_HEAD_START = 3.0  # more than two cosines can differ by


class PathSearch(threading.local):
    """Each thread that uses it gets its own scratch space."""

    def __init__(self, kg: KnowledgeGraph) -> None:
        self._kg = kg
        self._marks = np.zeros(kg.num_nodes, np.int32)  # scratch space; each loop leaves it zeroed

    def between(self, question: np.ndarray, answer: np.ndarray, hops: int) -> tuple[np.ndarray, np.ndarray]:
        """The concepts inside paths of at most `hops` edges from `question` to `answer`, ascending.

        Also each path's inside, as a row of two indices into those concepts: the one next to the question,
        then the one next to the answer. On a path of two edges they are the same.
        """
        return _between(self._kg.neighbour_starts, self._kg.neighbours, self._marks, question, answer, hops)

    def triples_among(self, concepts: np.ndarray) -> np.ndarray:
        """Every triple with both ends in `concepts`: [triples, 3] of head's index, triple, tail's index."""
        return _triples_among(self._kg.triple_starts, self._kg.tail, self._marks, concepts)


@njit(cache=True)
def _mark_neighbours(
    starts: np.ndarray, neighbours: np.ndarray, marks: np.ndarray, ends: np.ndarray, flag: int
) -> tuple[np.ndarray, int]:
    """Flag and return the neighbours of `ends`, with the sum of their degrees."""
    found = np.empty((starts[ends + 1] - starts[ends]).sum(), np.int32)
    count = degrees = 0
    for end in ends:
        for node in neighbours[starts[end] : starts[end + 1]]:
            if not marks[node] & (_END | flag):
                marks[node] |= flag
                found[count] = node
                count += 1
                degrees += starts[node + 1] - starts[node]
    return found[:count], degrees


@njit(cache=True)
def _between(
    starts: np.ndarray,
    neighbours: np.ndarray,
    marks: np.ndarray,
    question: np.ndarray,
    answer: np.ndarray,
    hops: int,
) -> tuple[np.ndarray, np.ndarray]:
    marks[question] = _END
    marks[answer] = _END
    near_question, question_degrees = _mark_neighbours(starts, neighbours, marks, question, _NEAR_QUESTION)
    near_answer, answer_degrees = _mark_neighbours(starts, neighbours, marks, answer, _NEAR_ANSWER)

    # Meet in the middle, from the side with fewer edges to look at.
    from_question = question_degrees < answer_degrees
    frontier, far_flag = (near_question, _NEAR_ANSWER) if from_question else (near_answer, _NEAR_QUESTION)
    here, there = (0, 1) if from_question else (1, 0)
    # Each path's inside: the concept next to the question, and the one next to the answer.
    paths = np.empty((min(question_degrees, answer_degrees) + len(frontier), 2), np.int32)
    count = 0
    for node in frontier:
        if hops >= 2 and marks[node] & far_flag:
            paths[count] = node
            count += 1
        if hops >= 3:
            for other in neighbours[starts[node] : starts[node + 1]]:
                if marks[other] & far_flag:
                    paths[count, here], paths[count, there] = node, other
                    count += 1

    # List the distinct concepts inside the paths, and renumber the paths by that list.
    inside = paths[:count].ravel()
    concepts = np.empty(len(near_question) + len(near_answer), np.int32)
    size = 0
    for node in inside:
        if not marks[node] & _TAKEN:
            marks[node] |= _TAKEN
            concepts[size] = node
            size += 1
    concepts = np.sort(concepts[:size])
    marks[concepts] = np.arange(size)
    indices = marks[inside].reshape(count, 2)
    marks[question] = marks[answer] = marks[near_question] = marks[near_answer] = 0
    return concepts, indices


@njit(cache=True)
def _triples_among(
    starts: np.ndarray, tails: np.ndarray, marks: np.ndarray, concepts: np.ndarray
) -> np.ndarray:
    marks[concepts] = np.arange(1, len(concepts) + 1)  # each one's index plus 1, so that 0 is none of them
    found = np.empty(((starts[concepts + 1] - starts[concepts]).sum(), 3), np.int32)
    count = 0
    for head, concept in enumerate(concepts):
        for triple in range(starts[concept], starts[concept + 1]):
            if marks[tails[triple]]:
                found[count, 0], found[count, 1], found[count, 2] = head, triple, marks[tails[triple]] - 1
                count += 1
    marks[concepts] = 0
    return found[:count].copy()


@njit(cache=True)
def prune(paths: np.ndarray, scores: np.ndarray, room: int, short_first: bool = False) -> np.ndarray:
    """Indices of at most `room` concepts, each on a path whose other concept is kept too.

    `paths` is [paths, 2], indices into `scores`. A path is as relevant as its weaker concept. Pruning
    by each concept's own score would leave strays that connect the question to nothing.

    A two-hop path has one concept, listed twice. With `short_first`, those paths come before all others.
    """
    best = np.full(len(scores), -np.inf)
    partner = np.arange(len(scores))
    for first, second in paths:
        score = min(scores[first], scores[second])
        if short_first and first == second:
            score += _HEAD_START
        for node, other in ((first, second), (second, first)):
            if score > best[node] or (score == best[node] and node == other):  # on a tie, the shorter path
                best[node], partner[node] = score, other

    kept = np.zeros(len(scores), np.bool_)
    for node in np.argsort(-best, kind="mergesort"):
        needed = int(not kept[node]) + int(partner[node] != node and not kept[partner[node]])
        if needed <= room:
            kept[node] = kept[partner[node]] = True
            room -= needed
    return np.flatnonzero(kept)
