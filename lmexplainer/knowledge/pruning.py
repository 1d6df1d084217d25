"""Cut the retrieved concepts down to the most relevant ones, whole paths at a time."""

import numpy as np
from numba import njit

_HEAD_START = 3.0  # more than two cosines can differ by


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
