"""LMExplainer among the baselines, all with one encoder, graph and schedule."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lmexplainer.registry import MODELS
from lmexplainer.training.record import Run

from .claims import paired_difference
from .paper_style import CaptionedTable, captioned
from .tables import NOT_RUN, SPLITS, accuracy_text, can_be_paired, row_key, seed_groups, share_right, title_of

_RIVALS = {"lmexplainer": "test minus LMExplainer's", "counter": "test minus the counter's"}
BASELINE_NOTES = (
    "Accuracy in percent, and differences in points, paired question by question, with 95% intervals.",
    "A star marks a difference that survives Bonferroni's correction for a full column of them.",
    'The column "seeds" names the seeds that were run: "0" is one run.',
)


def baseline_table(runs: Sequence[Run], dataset: str, encoder: str) -> pd.DataFrame:
    """A row for each model, best on test first. A star marks a difference that survives the many tests.

    All rows share their settings and their graph: those with which the most models have been run.
    """
    seeds_of = _of_one_setting(runs, dataset, Path(encoder).name)
    order = sorted(
        seeds_of, key=lambda model: -share_right(seeds_of[model], "test").mean() if seeds_of[model] else 1
    )
    if not seeds_of["no_itp"]:  # an ablation, shown only where there is one
        order.remove("no_itp")
    # Bonferroni's bound for a full column, however many rows have been run.
    level = 0.05 / (len(seeds_of) - 1)
    rows = []
    for seeds in (seeds_of[model] for model in order):
        rows.append(
            {
                **{split: accuracy_text(seeds, split) for split in SPLITS},
                **{title: _difference(seeds, seeds_of[rival], level) for rival, title in _RIVALS.items()},
                "seeds": ", ".join(str(run.config.seed) for run in seeds),
                "trained parameters": _parameters(seeds, seeds_of["lm_only"]),
            }
        )
    titles = [title_of(model) for model in order]
    return pd.DataFrame(rows, index=pd.Index(titles, name=Path(encoder).name))


def captioned_baselines(title: str, runs: Sequence[Run], dataset: str, encoder: str) -> CaptionedTable:
    """For a notebook: the models that were run, in few enough columns to fit a window."""
    table = baseline_table(runs, dataset, encoder).drop(columns="trained parameters").rename_axis("model")
    table = table[table["test"] != NOT_RUN].rename(lambda name: name.removesuffix(", reimplemented"))
    table = table.loc[:, (table != "").any()]
    return captioned(f"{title}. LMExplainer beside our reimplemented baselines.", table, *BASELINE_NOTES)


def _of_one_setting(runs: Sequence[Run], dataset: str, encoder: str) -> dict[str, list[Run]]:
    models = dict.fromkeys(row_key(run.config)[1] for run in runs)
    groups = [seeds for model in models for seeds in seed_groups(runs, (dataset, model, encoder))]

    def are_alike(one: Run, other: Run) -> bool:
        settings = [run.identity() | {"model": None, "seed": None} for run in (one, other)]
        graphs = {run.record["graph"]["hash"] for run in (one, other) if run.record["graph"]}
        return settings[0] == settings[1] and len(graphs) < 2 and can_be_paired(one, other)

    # A run without a graph is like those on any graph, so it cannot stand for a setting if others can.
    leaders = [seeds[0] for seeds in groups if seeds[0].record["graph"]] or [seeds[0] for seeds in groups]
    sets = [{row_key(s[0].config)[1]: s for s in groups if are_alike(s[0], leader)} for leader in leaders]
    expected: dict[str, list[Run]] = {
        model: [] for model, entry in MODELS.items() if entry.role not in ("user", "extension")
    }
    return expected | max(sets, key=len, default={})


def _parameters(seeds: list[Run], alone: list[Run]) -> str:
    if not seeds:
        return ""
    count = seeds[0].record["trained_parameters"]
    beyond = count - alone[0].record["trained_parameters"] if alone else 0
    return f"{count / 1e6:.1f} M" + (f" ({beyond:,} for the graph)" if beyond else "")


def _difference(seeds: list[Run], rival: list[Run], level: float) -> str:
    if not seeds or not rival or seeds is rival:
        return ""
    mean, low, high, p = paired_difference(seeds, rival, "test")
    return f"{mean:+.1f} ({low:+.1f} to {high:+.1f}){' *' if p < level else ''}"
