"""Accuracy over several seeds, as a paper reports it."""

from collections import defaultdict
from collections.abc import Iterable
from os import PathLike
from typing import Any

import pandas as pd

from ..migrations import ADDED_SETTINGS, DROPPED_SETTINGS
from .record import Run


def summarize(runs: Iterable[Run | str | PathLike[str]]) -> pd.DataFrame:
    """The mean and the standard deviation of accuracy over seeds, with a row for each distinct setting.

    Args:
        runs: what `lx.train` gave, or those runs' folders.

    Returns:
        `dataset`, `model`, `encoder` and any other setting in which the rows differ; the list of `seeds`;
        and `dev_mean`, `dev_std`, `test_mean` and `test_std`, as fractions. One seed has no deviation (NaN).
    """
    given = [runs] if isinstance(runs, Run | str | PathLike) else runs
    loaded = [run if isinstance(run, Run) else Run.load(run) for run in given]
    if not loaded:
        raise ValueError("There is no run to summarize. Give the runs of lx.train, or their folders.")

    groups: dict[frozenset[Any], dict[int, Run]] = defaultdict(dict)
    for run in loaded:
        seeds = groups[frozenset(_setting(run).items())]
        first = seeds.setdefault(run.config.seed, run)  # a run that is given twice counts once
        if first.metrics != run.metrics:
            raise ValueError(f"{first.path} and {run.path} have one setting and one seed. Leave one out.")

    settings = pd.DataFrame([_setting(next(iter(seeds.values()))) for seeds in groups.values()])
    always = ["dataset", "model", "encoder"]
    differing = [name for name in settings.drop(columns=always) if settings[name].nunique(dropna=False) > 1]
    scores = pd.DataFrame([_scores(seeds) for seeds in groups.values()])
    return settings[always + differing].join(scores)


def _setting(run: Run) -> dict[str, Any]:
    """All that makes the run what it is, but for its seed."""
    graph = run.record["graph"]
    setting = ADDED_SETTINGS | DROPPED_SETTINGS | run.identity()  # which leaves out their old values
    del setting["seed"]
    return setting | {
        "graph_hash": graph and graph["hash"],
        "questions": sum(run.record["questions"].values()),
    }


def _scores(seeds: dict[int, Run]) -> dict[str, Any]:
    scores: dict[str, Any] = {"seeds": sorted(seeds)}
    for split in ("dev", "test"):
        accuracies = pd.Series([run.metrics[f"{split}_accuracy"] for run in seeds.values()])
        scores[f"{split}_mean"] = accuracies.mean()
        scores[f"{split}_std"] = accuracies.std()  # the sample's: it divides by n - 1
    return scores
