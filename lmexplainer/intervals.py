"""95% intervals for shares of questions."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest


class Difference(NamedTuple):
    """Between two shares of the same questions, as a fraction."""

    value: float
    low: float
    high: float
    p: float  # the chance of so large a difference by luck


def wilson(successes: float, count: int) -> tuple[float, float]:
    """Unlike a resampled interval, it keeps a width at 0% and at 100%."""
    low, high = binomtest(round(successes), count).proportion_ci(method="wilson")
    return float(low), float(high)


def paired_gain(before: np.ndarray, after: np.ndarray) -> Difference:
    """From one set of marks, each from 0 to 1, to another.

    The interval is Agresti and Min's (2005), which adds half a question of each kind, and so holds up on a
    short quiz. The p-value is McNemar's, exact.
    """
    change, count = after.astype(float) - before, len(before)
    gained, lost = float(change[change > 0].sum()), float(-change[change < 0].sum())
    centre = (gained - lost) / (count + 2)
    spread = 1.96 * np.sqrt(gained + lost + 1 - (gained - lost) ** 2 / (count + 2)) / (count + 2)
    p = binomtest(round(gained), round(gained) + round(lost)).pvalue if max(gained, lost) > 0.5 else 1.0
    low, high = np.clip([centre - spread, centre + spread], -1, 1).tolist()
    return Difference((gained - lost) / count, low, high, float(p))
