"""Draw paths from a question to a choice as one small graph, read left to right."""

import io
import textwrap
import warnings
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Curve

from ..knowledge.paths import ConceptPath
from .phrases import relation_words

QUESTION_COLOUR, BRIDGE_COLOUR, ANSWER_COLOUR, _LABEL = "#cfe3f7", "#fdebc4", "#cdeccf", "#f4f4f4"
LINE_COLOUR, INK, _MARK = "#8a8f98", "#1b1b1b", "#d95f02"
_COLUMN, _ROW, _BOX = 2.75, 0.62, 1.25  # inches

Node = tuple[str, int]  # a concept and its column


def draw_paths(paths: Sequence[ConceptPath], marked: Collection[str] = ()) -> Figure:
    """Question concepts are blue, the choice's green, those between yellow; `marked` ones are outlined."""
    last = max((len(path.triples) for path in paths), default=1)
    rows: list[list[tuple[Node, Node, str, bool]]] = []  # each path's edges that no earlier path has drawn
    for stops, triples in paths:
        nodes = [*((name, column) for column, name in enumerate(stops[:-1])), (stops[-1], last)]
        edges = [(a, b, t[1], t[2] == b[0]) for (a, b), t in zip(pairwise(nodes), triples, strict=True)]
        if new := [edge for edge in edges if not any(edge in row for row in rows)]:
            rows.append(new)
    # An edge runs along its own row, and a node sits in the first row that needs it, so nothing is hidden.
    row_of: dict[Node, float] = {}
    for row, edges in enumerate(rows):
        for node in (node for edge in edges for node in edge[:2]):
            row_of.setdefault(node, row)
    if len(answers := [node for node in row_of if node[1] == last]) == 1:
        row_of[answers[0]] = (len(rows) - 1) / 2

    width, height = last * _COLUMN + _BOX + 0.3, (max(len(rows), 1) + 0.3) * _ROW
    figure = Figure(figsize=(width, height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-_BOX / 2 - 0.15, width - _BOX / 2 - 0.15))
    axes.set_ylim(height / _ROW - 0.65, -0.65)
    axes.set_axis_off()
    boxes = {}
    for (name, column), row_at in row_of.items():
        colour = QUESTION_COLOUR if column == 0 else ANSWER_COLOUR if column == last else BRIDGE_COLOUR
        outline: dict[str, Any] = {"ec": _MARK, "lw": 2} if name in marked else {"ec": LINE_COLOUR, "lw": 0.8}
        boxes[name, column] = boxed_text(axes, column * _COLUMN, row_at, name, 10, fc=colour, **outline)
    for row, edges in enumerate(rows):
        for a, b, relation, is_forward in edges:
            start, stop = a[1] * _COLUMN + boxes[a], b[1] * _COLUMN - boxes[b]
            _edge(axes, (start, row_of[a]), (stop, row_of[b]), row, is_forward)
            boxed_text(
                axes, (a[1] + b[1]) * _COLUMN / 2, row, relation_words(relation), 8.5, fc=_LABEL, ec="none"
            )
    return figure


def as_bytes(figure: Figure, form: str = "png") -> bytes:
    with warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph")  # the text beside the picture shows every script
        figure.savefig(file, format=form, dpi=130, metadata={"Software": None} if form == "png" else None)
        return file.getvalue()


def boxed_text(
    axes: Axes, x: float, y: float, words: str, size: float, lines: int = 3, **box: object
) -> float:
    """Draw text in a box, and return half its width in inches."""
    words = textwrap.fill(words, 16, max_lines=lines, placeholder="…")
    style = {"boxstyle": "round,pad=0.3", **box}
    text = axes.text(
        x, y, words, size=size, color=INK, ha="center", va="center", bbox=style, parse_math=False
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        return text.get_window_extent().width / axes.figure.dpi / 2 + 0.06


def _edge(
    axes: Axes, start: tuple[float, float], stop: tuple[float, float], row: int, is_forward: bool
) -> None:
    """Bend into `row`, run along it, and bend out again."""
    (x0, y0), (x1, y1), bend = start, stop, 0.3
    points = [(x0, y0), (x0 + bend, y0), (x0 + bend / 2, row), (x0 + 1.6 * bend, row), (x1 - 1.6 * bend, row)]
    points += [(x1 - bend / 2, row), (x1 - bend, y1), (x1, y1)]
    codes = [Curve.MOVETO, *[Curve.CURVE4] * 3, Curve.LINETO, *[Curve.CURVE4] * 3]
    style = "-|>" if is_forward else "<|-"
    axes.add_patch(
        FancyArrowPatch(path=Curve(points, codes), arrowstyle=style, mutation_scale=12, color=LINE_COLOUR)
    )
