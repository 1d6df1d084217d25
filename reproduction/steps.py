"""The walkthrough's pictures: one question at each step of the method."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.knowledge.graph import KnowledgeGraph
from lmexplainer.knowledge.words import base_words, split_words
from lmexplainer.narrate.picture import INK

from .figures import ANSWER_COLOUR, BRIDGE_COLOUR, LINE_COLOUR, QUESTION_COLOUR, panels

_COLOURS = {QUESTION: QUESTION_COLOUR, OTHER: BRIDGE_COLOUR, ANSWER: ANSWER_COLOUR}
_KEY = {"in the question": QUESTION_COLOUR, "bridge": BRIDGE_COLOUR, "in the choice": ANSWER_COLOUR}
# In inches.
_WIDTH, _BOX_WIDTH, _BOX_HEIGHT, _SLOT, _LETTER = 9.2, 1.4, 0.32, 0.4, 0.085
_LANE = 0.07
_COLUMN_X = np.linspace(0.8, _WIDTH - 0.8, 4)

Slot = tuple[int, ...]  # a box is a column and its concept; a lane is a column and the two ends of its link


def draw_grounding(text: str, concepts: Sequence[str]) -> Figure:
    """The words of `text`, in as many lines as they need. Those that are part of a concept are boxed."""
    grounded = {word for name in concepts for word in base_words(name)}
    places, x, y = [], 0.15, 0.3
    for word in split_words(text):
        width = _LETTER * (len(word) + 2.5)
        if x + width > _WIDTH:
            x, y = 0.15, y + _SLOT
        places.append((x + width / 2, y, word))
        x += width
    figure, axes = _canvas(height=y + 0.3)
    box = {"boxstyle": "round,pad=0.25", "fc": QUESTION_COLOUR, "ec": LINE_COLOUR}
    for x, y, word in places:
        _label(
            axes,
            x,
            y,
            word,
            size=10,
            family="monospace",
            bbox=box if grounded & set(base_words(word)) else None,
        )
    return figure


def draw_element_graph(kg: KnowledgeGraph, graph: ElementGraph, shades: np.ndarray | None = None) -> Figure:
    """Question concepts, the bridges next to them, the other bridges, and the choice, from left to right.

    Boxes are coloured by type or, if `shades` has a value for each concept, by that value.
    Lines keep to the gaps between columns. One that must cross a column gets a lane of its own there.
    """
    column = _columns(graph)
    links = {
        tuple(sorted(pair, key=lambda node: (column[node], node))) for pair in graph.edges[:, ::2].tolist()
    }
    routes = [
        [(column[a], a), *((between, a, b) for between in range(column[a] + 1, column[b])), (column[b], b)]
        for a, b in sorted(links)
    ]
    heights, tallest = _stack({(place, node) for node, place in enumerate(column)}, routes)
    figure, axes = _canvas(height=tallest + (0.4 if shades is None else 0))
    for route in routes:
        axes.plot(*_line(route, heights), color=LINE_COLOUR, lw=0.6)
    for node, concept in enumerate(graph.concepts):
        name, colour = kg.concept(concept), _COLOURS[graph.node_types[node]]
        name = textwrap.fill(name, 16, max_lines=2, placeholder="…")
        if shades is not None:  # the darker half of the scale would hide the text
            colour = colormaps["Oranges"](Normalize(0, 1.7 * shades.max())(shades[node]))
            name = f"{name} {shades[node]:.2f}"
        x, y = _COLUMN_X[column[node]], heights[column[node], node]
        corner = x - _BOX_WIDTH / 2, y - _BOX_HEIGHT / 2
        axes.add_patch(Rectangle(corner, _BOX_WIDTH, _BOX_HEIGHT, fc=colour, ec=LINE_COLOUR, lw=0.8))
        _label(axes, x, y, name, size=8.5, linespacing=0.95)
    if shades is None:
        handles = [Patch(fc=colour, ec=LINE_COLOUR, label=label) for label, colour in _KEY.items()]
        figure.legend(handles=handles, loc="lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _columns(graph: ElementGraph) -> list[int]:
    column = np.select([graph.node_types == QUESTION, graph.node_types == ANSWER], [0, 3], 2)
    for head, _, tail in graph.edges:
        for one, other in ((head, tail), (tail, head)):
            if column[one] == 0 and column[other] == 2:
                column[other] = 1
    return column.tolist()


def _stack(boxes: set[Slot], routes: list[list[Slot]]) -> tuple[dict[Slot, float], float]:
    """Each slot's height, and that of the tallest column. A slot goes near those that lead to it."""
    slots = sorted(boxes.union(*routes))
    columns = [[slot for slot in slots if slot[0] == place] for place in range(4)]
    size = {slot: _SLOT if slot in boxes else _LANE for slot in slots}
    tallest = max(2 * _SLOT, *(sum(size[slot] for slot in column) for column in columns))
    steps = [(a, b) for route in routes for a, b in pairwise(route) if a[0] < b[0]]
    heights: dict[Slot, float] = {}
    for column in filter(None, columns):
        column.sort(key=lambda slot: np.mean([heights[a] for a, b in steps if b == slot] or [tallest]))
        sizes = np.array([size[slot] for slot in column])
        heights |= dict(zip(column, (sizes.cumsum() - sizes / 2) * tallest / sizes.sum(), strict=True))
    return heights, tallest


def _line(route: list[Slot], heights: Mapping[Slot, float]) -> tuple[Any, Any]:
    """The x and the y of a link's points."""
    first, last, half = route[0], route[-1], _BOX_WIDTH / 2
    if first[0] == last[0]:  # within a column: an arc in the gap beside it
        side, turn = (1 if first[0] < 3 else -1), np.linspace(0, np.pi, 20)
        bulge = min(0.1 + 0.1 * abs(heights[last] - heights[first]), 0.5)
        along = heights[first] + (heights[last] - heights[first]) * (1 - np.cos(turn)) / 2
        return _COLUMN_X[first[0]] + side * (half + bulge * np.sin(turn)), along
    points = [(_COLUMN_X[slot[0]] + side, heights[slot]) for slot in route for side in (-half, half)][1:-1]
    return [x for x, _ in points], [y for _, y in points]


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
    figure = Figure(figsize=(_WIDTH, height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def _label(axes: Axes, x: float, y: float, words: str, **style: Any) -> None:
    axes.text(x, y, words, color=INK, ha="center", va="center", parse_math=False, **style)
