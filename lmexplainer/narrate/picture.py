"""One picture of an explanation: a band for each choice, with its facts and its probability.

Each fact has a row of its own, so no line can pass behind a box.
"""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from ..explain.findings import Fact, Findings
from ..knowledge.relations import VERBS
from ..knowledge.words import base_words
from .drawing import ANSWER_COLOUR, BRIDGE_COLOUR, INK, LINE_COLOUR, QUESTION_COLOUR, boxed_text
from .phrases import percent, relation_words
from .selection import told_facts, told_objection

_FOR, _AGAINST, _CHOSEN, _RIVAL, _BAND = "#2e8540", "#c0392b", "#2f6fb0", "#a9b7c6", "#f3f5f7"
# Where things are across the page, and how high they are, in inches.
_WIDTH, _HEAD, _TAIL, _ARROW_END, _NAME, _BAR, _BAR_LENGTH = 9.6, 0.85, 3.75, 5.3, 5.4, 7.2, 1.45
_ROW, _KEY, _LINE = 0.58, 0.65, 0.21


def draw_explanation(e: Findings, with_words: bool = False) -> Figure:
    """`with_words` puts the question and the sentences above, for a picture that stands alone."""
    order = sorted(range(len(e.choices)), key=lambda choice: -e.probabilities[choice])
    facts = {choice: _shown(e, choice) for choice in order}
    lines = _wrapped_words(e) if with_words else []
    top = (len(lines) + 1.5) * _LINE if lines else 0.05
    height = top + _ROW * sum(max(len(rows), 1) for rows in facts.values()) + _KEY

    figure = Figure(figsize=(_WIDTH, height), facecolor="white")  # opaque, to read on a dark page too
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    for number, (line, weight) in enumerate(lines, 1):
        _text(axes, 0.15, number * _LINE, line, weight=weight)
    for place, choice in enumerate(order):
        band = _ROW * max(len(facts[choice]), 1)
        if place % 2 == 0:
            axes.add_patch(Rectangle((0, top), _WIDTH, band, color=_BAND, lw=0, zorder=0))
        for row, (fact, is_for) in enumerate(facts[choice]):
            _draw_fact(axes, e, choice, fact, is_for, top + (row + 0.5) * _ROW, top + band / 2)
        if not facts[choice] and e.graph and e.margins:
            _text(
                axes,
                (_HEAD + _TAIL) / 2,
                top + band / 2,
                "no fact matters much",
                ha="center",
                color="#6b717a",
            )
        _draw_choice(axes, e, choice, top + band / 2)
        top += band
    _draw_key(figure, e, [is_for for rows in facts.values() for _, is_for in rows])
    return figure


def _shown(e: Findings, choice: int) -> list[tuple[Fact, bool]]:
    """A choice's facts, each with whether it counts for the choice."""
    objection = told_objection(e, choice)
    return [(fact, True) for fact in told_facts(e, choice)] + ([(objection, False)] if objection else [])


def _wrapped_words(e: Findings) -> list[tuple[str, str]]:
    lines = [(line, "bold") for line in textwrap.wrap(e.question, 100)]
    paragraphs = [*e.why.splitlines(), *e.why_not.splitlines()]
    return lines + [(line, "normal") for text in paragraphs for line in textwrap.wrap(text, 118)]


def _draw_fact(axes: Axes, e: Findings, choice: int, fact: Fact, is_for: bool, y: float, to: float) -> None:
    head, relation, tail = fact.triple
    half_head, half_tail = (
        boxed_text(axes, x, y, name, 9.5, lines=2, fc=_colour(e, choice, name), ec=LINE_COLOUR)
        for x, name in ((_HEAD, head), (_TAIL, tail))
    )
    _arrow(axes, (_HEAD + half_head, y), (_TAIL - half_tail, y), color=LINE_COLOUR, lw=1)
    words = textwrap.fill(VERBS.get(relation) or relation_words(relation), 19, max_lines=2, placeholder="…")
    _text(axes, (_HEAD + _TAIL) / 2, y - 0.02, words, size=8.5, ha="center", va="bottom", linespacing=0.9)
    style = {"color": _FOR} if is_for else {"color": _AGAINST, "linestyle": (0, (2, 1))}
    _arrow(
        axes, (_TAIL + 0.8, y), (_ARROW_END, (y + 3 * to) / 4), lw=min(0.8 + abs(fact.effect) / 2, 4), **style
    )


def _draw_choice(axes: Axes, e: Findings, choice: int, y: float) -> None:
    is_answer, probability = choice == e.answer, e.probabilities[choice]
    name = textwrap.fill(e.choices[choice], 20, max_lines=3, placeholder="…")
    _text(axes, _NAME, y, name, weight="bold" if is_answer else "normal", linespacing=1.0)
    axes.add_patch(Rectangle((_BAR, y - 0.1), _BAR_LENGTH, 0.2, fc="white", ec="#d5dae0", lw=0.6))
    colour = _CHOSEN if is_answer else _RIVAL
    axes.add_patch(Rectangle((_BAR, y - 0.1), _BAR_LENGTH * probability, 0.2, color=colour, lw=0))
    if e.graph:
        axes.plot(_BAR + _BAR_LENGTH * e.probabilities_without_graph[choice], y + 0.16, "^", color=INK, ms=5)
    _text(axes, _BAR + _BAR_LENGTH + 0.1, y, percent(probability))


def _draw_key(figure: Figure, e: Findings, sides: list[bool]) -> None:
    key: dict[str, Patch | Line2D] = {"probability": Patch(color=_CHOSEN)}
    if e.graph:
        key["probability with no facts"] = Line2D([], [], marker="^", color=INK, ms=5, lw=0)
    if True in sides:
        key["supports the choice (thicker is more)"] = Line2D([], [], color=_FOR, lw=2.5)
    if False in sides:
        key["counts against it"] = Line2D([], [], color=_AGAINST, lw=2, linestyle=(0, (2, 1)))
    if sides:
        kinds = {
            "in the question": QUESTION_COLOUR,
            "in the choice": ANSWER_COLOUR,
            "in neither": BRIDGE_COLOUR,
        }
        key |= {label: Patch(fc=colour, ec=LINE_COLOUR) for label, colour in kinds.items()}
    figure.legend(key.values(), key, loc="lower center", ncols=4, frameon=False, fontsize=8.5, labelcolor=INK)


def _colour(e: Findings, choice: int, concept: str) -> str:
    words = set(base_words(concept))
    if words <= set(base_words(e.choices[choice])):
        return ANSWER_COLOUR
    return QUESTION_COLOUR if words <= set(base_words(e.question)) else BRIDGE_COLOUR


def _arrow(axes: Axes, start: tuple[float, float], stop: tuple[float, float], **line: object) -> None:
    axes.annotate("", stop, start, arrowprops={"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, **line})


def _text(axes: Axes, x: float, y: float, words: str, **style: Any) -> None:
    usual: dict[str, Any] = {"size": 10, "color": INK, "va": "center", "parse_math": False}
    axes.text(x, y, words, **usual | style)
