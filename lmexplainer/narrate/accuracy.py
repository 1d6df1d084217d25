"""Accuracies as HTML: a few sentences, a picture, and lists of questions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..intervals import wilson
from .display import counted, escape, first_rows, folded, html_block, image
from .picture import CHOSEN, RIVAL


def report_html(
    lines: Sequence[str], marks: Mapping[str, np.ndarray], chance: float, lists: Mapping[str, pd.DataFrame]
) -> str:
    """`marks` has a row of the picture for each model: what it earned on each question."""
    figure = Figure(figsize=(7, 0.9 + 0.35 * len(marks)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    for row, earned in enumerate(marks.values()):
        axes.plot(wilson(earned.sum(), len(earned)), [row, row], color=CHOSEN, clip_on=False)
        axes.plot(earned.mean(), row, "o", color=CHOSEN, clip_on=False)
    axes.axvline(chance, color=RIVAL, linestyle="--")
    axes.set_yticks(range(len(marks)), list(marks))
    axes.set(xlim=(0, 1), ylim=(len(marks) - 0.5, -0.5))
    axes.set_xlabel("right, with the 95% interval; the dashed line is guessing")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)

    parts = [f"<p>{'<br>'.join(map(escape, lines))}</p>", image(figure, "The accuracies above")]
    parts += [folded(counted(title, rows), first_rows(rows)) for title, rows in lists.items() if len(rows)]
    return html_block("".join(parts))
