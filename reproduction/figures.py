"""The notebooks' charts, in one style."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmexplainer.training.record import Run

from .claims import paired_difference
from .controls import ALONE, FULL
from .tables import SPLITS, accuracy_interval, reported, row_key, row_name, seed_groups

QUESTION_COLOUR, BRIDGE_COLOUR, ANSWER_COLOUR = "#cfe3f7", "#fdebc4", "#cdeccf"
LINE_COLOUR = "#8a8f98"
_PALETTE = sns.color_palette("colorblind")
_RANKING_COLOURS = [_PALETTE[index] for index in (0, 1, 2, 4, 9, 7)]  # its first six have three oranges


def panels(count: int, height: float = 3.2) -> tuple[Figure, Any]:
    """A figure and a row of axes."""
    figure = Figure(
        figsize=(4.6 * count if count > 1 else 7, height), layout="constrained", facecolor="white"
    )
    with sns.axes_style("whitegrid"):
        axes = figure.subplots(1, count)
    for one in np.atleast_1d(axes):
        one.set_prop_cycle(color=_PALETTE)
    sns.despine(figure)
    return figure, axes


def learning_curves(runs: Sequence[Run]) -> Figure:
    figure, (loss, accuracy) = panels(2)
    for run in runs:
        curves = run.record["curves"]
        steps, epochs = pd.Series(curves["step_loss"]), np.arange(1, len(curves["dev_accuracy"]) + 1)
        smoothed = steps.rolling(max(len(steps) // 15, 1), min_periods=1, center=True).mean()
        loss.plot(np.linspace(0, epochs[-1], len(steps)), smoothed)
        accuracy.plot(epochs, 100 * np.array(curves["dev_accuracy"]), "o-", label=_label(run))
    loss.set(xlabel="epoch", ylabel="training loss, smoothed")
    accuracy.set(xlabel="epoch", ylabel=f"dev accuracy (%)\non {_datasets(runs)}")
    accuracy.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def accuracy_intervals(runs: Sequence[Run], split: str = "dev") -> Figure:
    figure, axes = panels(1, height=0.9 + 0.4 * len(runs))
    models = list(dict.fromkeys(run.config.model for run in runs))
    for row, run in enumerate(runs):
        value, low, high = accuracy_interval([run], split)
        colour = _PALETTE[models.index(run.config.model) % len(_PALETTE)]
        axes.plot([low, high], [row, row], color=colour)
        axes.plot(value, row, "o", color=colour)
    axes.set_yticks(range(len(runs)), [_label(run) for run in runs])
    axes.set(
        xlabel=f"{split} accuracy on {_datasets(runs)} (%), with 95% interval", ylim=(len(runs) - 0.5, -0.5)
    )
    return figure


def against_reported(runs: Sequence[Run]) -> Figure:
    """The paper's own rows. Ours are means over seeds, with 95% intervals."""
    rows = reported().query("table > 2 or model == 'lmexplainer'")
    rows = rows.drop_duplicates(["dataset", "model", "encoder"]).sort_values(["dataset", "encoder", "model"])
    lines = [
        (row, seeds)
        for row in rows.itertuples()
        for seeds in seed_groups(runs, (row.dataset, row.model, row.encoder)) or [[]]
    ]
    figure, both = panels(2, height=1.4 + 0.36 * len(lines))
    names = []
    for place, (row, seeds) in enumerate(lines):
        names.append(row_name(f"{row.dataset}, {row.model}, {row.encoder}", seeds))
        names[-1] += "" if seeds else " (not run)"
        for axes, split in zip(both, SPLITS, strict=True):
            theirs = getattr(row, split)  # drawn on top, or an equal score of ours would hide it
            axes.plot(theirs, place, "x", color=_PALETTE[3], label="reported in the paper", zorder=3)
            if seeds:
                value, low, high = accuracy_interval(seeds, split)
                axes.plot([low, high], [place, place], color=_PALETTE[0])
                axes.plot(value, place, "o", color=_PALETTE[0], label="ours, with 95% interval")
    both[1].sharex(both[0])
    for axes, split, labels in zip(both, SPLITS, (names, []), strict=True):
        axes.set_yticks(range(len(lines)), labels)
        axes.set(xlabel=f"{split} accuracy (%)", ylim=(len(lines) - 0.5, -0.5))
    legend = {label: handle for handle, label in zip(*both[0].get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def control_gains(rows: dict[str, list[Run]]) -> Figure:
    """What each control gains over the language model alone, paired question by question."""
    shown = {name: runs for name, runs in rows.items() if runs and name != ALONE}
    figure, both = panels(2, height=1.1 + 0.45 * len(shown))
    both[1].sharex(both[0])
    for axes, split, labels in zip(both, SPLITS, (list(shown), []), strict=True):
        axes.axvline(0, color="black", linewidth=0.8)
        for place, (name, runs) in enumerate(shown.items()):
            gain, low, high, _ = paired_difference(runs, rows[ALONE], split)
            colour = _PALETTE[3 if name == FULL else 0]
            axes.plot([low, high], [place, place], color=colour)
            axes.plot(gain, place, "o", color=colour)
        axes.set_yticks(range(len(shown)), labels)
        axes.set(title=split, ylim=(len(shown) - 0.5, -0.5))
    figure.supxlabel("points of accuracy over the language model alone, with 95% intervals", size="medium")
    return figure


def relation_bars(counts: Mapping[str, int], title: str) -> Figure:
    """The twelve commonest relations of a graph."""
    commonest = pd.Series(counts).nlargest(12)[::-1]
    figure, axes = panels(1)
    axes.barh([name.replace("$", r"\$") for name in commonest.index], commonest)
    axes.set(xlabel="triples", title=title)
    axes.grid(False, axis="y")
    return figure


def deletion_curves(study: pd.DataFrame) -> Figure:
    titles = {
        "comprehensiveness": "Top concepts deleted (higher is better)",
        "sufficiency": "Only the top concepts kept (lower is better)",
    }
    figure, both = panels(2, height=3.9)
    for axes, (check, title) in zip(both, titles.items(), strict=True):
        axes.set_prop_cycle(color=_RANKING_COLOURS, marker=list("os^vDx"))
        for ranking, rows in study[study["check"] == check].groupby("variant", sort=False):
            axes.plot(rows["concepts"], rows["value"], label=ranking)
            axes.fill_between(
                rows["concepts"], rows["low"], rows["high"], alpha=0.15, color=axes.lines[-1].get_color()
            )
        axes.set(
            title=title, xlabel="concepts", ylabel="drop in the answer's log-odds", xticks=rows["concepts"]
        )
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _label(run: Run) -> str:
    seed = f", seed {run.config.seed}" if run.config.seed else ""
    name = f"{row_key(run.config)[1]}, {Path(run.config.encoder).name}{seed}"
    return row_name(name, [run]).replace("$", r"\$")


def _datasets(runs: Sequence[Run]) -> str:
    names = {"sample": "the sample", "csqa": "CommonsenseQA", "obqa": "OpenBookQA"}
    return " and ".join(dict.fromkeys(names.get(run.config.dataset, "your questions") for run in runs))
