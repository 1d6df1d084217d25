"""The walkthrough's pictures: one question at each step of the method."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import base_words, split_words
from ..narrate.drawing import ANSWER_COLOUR, BRIDGE_COLOUR, LINE_COLOUR, QUESTION_COLOUR, boxed_text
from .figures import panels

_COLOURS = {QUESTION: QUESTION_COLOUR, OTHER: BRIDGE_COLOUR, ANSWER: ANSWER_COLOUR}


def draw_grounding(text: str, concepts: Sequence[str]) -> Figure:
    """The words of `text` above, and below them the concepts that they name."""
    words = split_words(text)
    widths = np.array([len(word) + 2 for word in words])
    centres = (widths.cumsum() - widths / 2) / widths.sum()
    bases = [set(base_words(word)) for word in words]
    sources = {name: [i for i, base in enumerate(bases) if base & set(base_words(name))] for name in concepts}
    in_order = sorted(concepts, key=lambda name: np.mean(sources[name] or [0]))
    figure, axes = _canvas(height=1.6)
    for centre, word in zip(centres, words, strict=True):
        axes.text(centre, 0.15, word, size=11, ha="center", va="center", parse_math=False)
    for x, name in zip(_spread(len(in_order)), in_order, strict=True):
        for source in sources[name]:
            axes.plot([centres[source], x], [0.27, 0.8], color=LINE_COLOUR, lw=0.8)
        boxed_text(axes, x, 0.8, name, 10, fc=QUESTION_COLOUR, ec=LINE_COLOUR)
    return figure


def draw_element_graph(kg: KnowledgeGraph, graph: ElementGraph, shades: np.ndarray | None = None) -> Figure:
    """Question concepts, the bridges next to them, the other bridges, and the choice, from left to right.

    Boxes are coloured by type or, if `shades` has a value for each concept, by that value.
    """
    links = np.r_[graph.edges[:, ::2], graph.edges[:, ::-2]]
    column = np.select([graph.node_types == QUESTION, graph.node_types == ANSWER], [0, 3], 2)
    column[np.intersect1d(links[column[links[:, 0]] == 0, 1], np.flatnonzero(column == 2))] = 1
    x, y = 0.08 + 0.28 * column, np.zeros(len(column))
    for place in range(4):  # each concept goes near its neighbours to the left, so that few lines cross
        nodes = np.flatnonzero(column == place)
        to_the_left = links[column[links[:, 1]] < place]
        heights = pd.Series(y[to_the_left[:, 1]]).groupby(to_the_left[:, 0]).mean().reindex(nodes)
        y[nodes[np.argsort(heights.to_numpy(), kind="stable")]] = _spread(len(nodes))

    figure, axes = _canvas(height=max(2, 0.45 * np.bincount(column, minlength=1).max()))
    for head, _, tail in graph.edges:
        span = column[tail] - column[head]  # straight lines past a column would seem to stop at its boxes
        bend = 0.25 if span == 0 else -0.035 * span * (abs(span) > 1) * np.sign(0.5 - y[[head, tail]].mean())
        line = {"arrowstyle": "-", "connectionstyle": f"arc3,rad={bend}", "color": LINE_COLOUR, "lw": 0.6}
        axes.annotate("", (x[head], y[head]), (x[tail], y[tail]), arrowprops=line, zorder=1)
    for node, concept in enumerate(graph.concepts):
        name, colour = kg.concept(concept), _COLOURS[graph.node_types[node]]
        if shades is not None:  # the darker half of the scale would hide the text
            colour = colormaps["Oranges"](Normalize(0, 1.7 * shades.max())(shades[node]))
            name = f"{name} {shades[node]:.2f}"
        boxed_text(axes, x[node], y[node], name, 9, fc=colour, ec=LINE_COLOUR)
    return figure


def draw_bars(series: Mapping[str, Sequence[float]], names: Sequence[str], one_scale: bool = True) -> Figure:
    """A panel for each of `series`, with a bar for each of `names`."""
    figure, all_axes = panels(len(series), height=0.8 + 0.27 * len(names))
    for index, (axes, label) in enumerate(zip(np.atleast_1d(all_axes), series, strict=True)):
        if one_scale and index:
            axes.sharex(all_axes[0])
        axes.barh(range(len(names)), series[label])
        axes.set_yticks(range(len(names)), [] if index else names, parse_math=False)
        axes.set(xlabel=label, ylim=(max(len(names), 1) - 0.5, -0.5))
        axes.grid(False, axis="y")
    return figure


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9.2, height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(1, 0))
    axes.set_axis_off()
    return figure, axes


def _spread(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count
