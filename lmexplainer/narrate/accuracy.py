"""Accuracies as HTML: a few sentences, a picture, and lists of questions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .display import escape, folded, html_block, image, table

_MOST_LISTED = 50


class Bar(NamedTuple):
    label: str
    accuracy: float
    interval: tuple[float, float]


def report_html(
    lines: Sequence[str], bars: Sequence[Bar], chance: float, lists: Mapping[str, pd.DataFrame]
) -> str:
    parts = [f"<p>{'<br>'.join(map(escape, lines))}</p>", image(_draw(bars, chance), "The accuracies above")]
    for title, rows in lists.items():
        if len(rows):
            cells = [[escape(str(cell)) for cell in row] for row in rows.head(_MOST_LISTED).to_numpy()]
            cut = f", of which these are the first {_MOST_LISTED}" if len(rows) > _MOST_LISTED else ""
            parts.append(folded(f"{title}: {len(rows)}{cut}", table(list(rows.columns), cells)))
    return html_block("".join(parts))


def _draw(bars: Sequence[Bar], chance: float) -> Figure:
    figure = Figure(figsize=(7, 0.9 + 0.35 * len(bars)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    for row, bar in enumerate(bars):
        axes.plot(bar.interval, [row, row], color="#2f6fb0", clip_on=False)
        axes.plot(bar.accuracy, row, "o", color="#2f6fb0", clip_on=False)
    axes.axvline(chance, color="#8a8f98", linestyle="--")
    axes.set_yticks(range(len(bars)), [bar.label for bar in bars])
    axes.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
    axes.set_xlabel("right, with the 95% interval; the dashed line is guessing")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    return figure
