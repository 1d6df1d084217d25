"""The claims of the paper's ablations, each put to a paired test between two rows."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from lmexplainer.training.record import Run
from reproduction.tables import ENCODER_PAIRS

from .tables import NOT_RUN, SPLITS, can_be_paired, seed_groups, share_right


def claims_table(runs: Sequence[Run], profile: str = "cpu", dataset: str = "csqa") -> pd.DataFrame:
    """What LMExplainer gains, in points, over a version that lacks one thing. The verdict is test's.

    Dev has picked each run's epoch, so it is shown but does not decide.
    """
    small, large = (Path(encoder).name for encoder in ENCODER_PAIRS[profile])
    contrasts = [("A larger LM helps", large, "lmexplainer", small)]
    for claim, reduced in (("Knowledge helps", "lm_only"), ("Interpreting helps", "no_itp")):
        contrasts += [(claim, encoder, reduced, encoder) for encoder in (large, small)]
    of_profile = [run for run in runs if run.config.profile == profile]
    rows = []
    for claim, encoder, *other in contrasts:
        names = {"claim": claim, "lmexplainer with": encoder, "against": ", ".join(other)}
        keys = (dataset, "lmexplainer", encoder), (dataset, other[0], other[1])
        all_pairs = product(*(seed_groups(of_profile, key) for key in keys))
        pairs = [(first, second) for first, second in all_pairs if can_be_paired(first[0], second[0])]
        missing = {"dev": "", "test": "", "verdict": NOT_RUN}
        rows += [names | _compared(*pair) for pair in pairs] or [names | missing]
    return pd.DataFrame(rows).set_index("claim")


def verdicts(claims: pd.DataFrame) -> pd.DataFrame:
    """The claims that were tested, with only the columns that decide them."""
    tested = claims[claims["verdict"] != NOT_RUN].drop(columns="dev").rename(columns={"test": "gain on test"})
    return tested.replace("cannot be told", "not significant")


def paired_difference(first: Sequence[Run], second: Sequence[Run], split: str) -> tuple[float, ...]:
    """In points: the mean difference over questions, and its 95% interval; then the p-value.

    A paired t-test. With one seed each it is all but McNemar's test, and it also takes means over seeds.
    """
    ours, theirs = (100 * share_right(seeds, split) for seeds in (first, second))
    if np.array_equal(ours, theirs):
        return 0.0, 0.0, 0.0, 1.0
    test = ttest_rel(ours, theirs)
    return float((ours - theirs).mean()), *test.confidence_interval(), test.pvalue


def _compared(first: Sequence[Run], second: Sequence[Run]) -> dict[str, str]:
    figures = {split: paired_difference(first, second, split) for split in SPLITS}
    _, low, high, _ = figures["test"]
    return {
        **{split: "{:+.1f} ({:+.1f} to {:+.1f}), p = {:.2g}".format(*row) for split, row in figures.items()},
        "verdict": "held" if low > 0 else "did not hold" if high < 0 else "cannot be told",
    }
