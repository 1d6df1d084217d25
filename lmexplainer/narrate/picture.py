"""One picture of an explanation: each choice with its probability, and under it the facts that were told."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from ..explain.findings import Findings
from .drawing import INK, drawable, wrapped
from .phrases import cited, percent
from .selection import effect_on, told_facts, told_objection

FOR, AGAINST, CHOSEN, RIVAL = "#2e8540", "#d0453a", "#2f6fb0", "#8fa0b3"
_MOST_CHOICES = 10
_WIDTH, _MARGIN, _BAR, _BAR_LENGTH, _LINE = 8.0, 0.2, 5.6, 1.6, 0.21  # inches

Band = tuple[int, list[tuple[str, str]]]  # a choice, and each of its facts with a colour


def bands(e: Findings) -> tuple[list[Band], str]:
    """What is drawn, here and in HTML: the likeliest choices, and a line for the rest."""
    order = sorted(range(len(e.choices)), key=lambda choice: -e.probabilities[choice])
    shown, rest = order[:_MOST_CHOICES], order[_MOST_CHOICES:]
    drawn = []
    for choice in shown:
        facts = []
        for fact in filter(None, [*told_facts(e, choice), told_objection(e, choice)]):
            effect = effect_on(e, fact, choice)
            side, colour = ("for", FOR) if effect > 0 else ("against", AGAINST)
            facts.append((f"{side} ({effect:+.2f}): {cited(fact)}", colour))
        drawn.append((choice, facts))
    share = percent(sum(e.probabilities[choice] for choice in rest))
    return drawn, f"and {len(rest)} more ({share} together)" if rest else ""


def draw_explanation(e: Findings, notes: list[str] | None = None) -> Figure:
    """The question, the sentences, any `notes`, and the bands. y runs down the page, in inches."""
    figure = Figure(facecolor="white")  # opaque, to read on a dark page too
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    y = _write(axes, e.question, _MARGIN, _MARGIN, weight="bold")
    for paragraph in [*e.why.splitlines(), *e.why_not.splitlines(), *(notes or [])]:
        y = _write(axes, paragraph, _MARGIN, y + 0.06)

    drawn, rest = bands(e)
    for choice, facts in drawn:
        axes.axhline(y + 0.1, color="#dfe3e8", linewidth=0.8)
        y += 0.18
        middle, probability, is_answer = y + _LINE / 2, e.probabilities[choice], choice == e.answer
        axes.barh(middle, _BAR_LENGTH, 0.16, _BAR, color="#eef1f4")
        axes.barh(middle, _BAR_LENGTH * probability, 0.16, _BAR, color=CHOSEN if is_answer else RIVAL)
        axes.plot(_BAR + _BAR_LENGTH * e.probabilities_without_graph[choice], middle + 0.13, "^k", ms=4)
        _write(axes, percent(probability), _BAR + _BAR_LENGTH + 0.1, y, right=_WIDTH)
        y = _write(axes, e.choices[choice], _MARGIN, y, _BAR - 0.1, weight="bold" if is_answer else "normal")
        for text, colour in facts:
            y = _write(axes, text, 2 * _MARGIN, y, _BAR - 0.1, colour)
    if rest:
        y = _write(axes, rest, _MARGIN, y + 0.18)
    key = "▲ the probability with no facts. A fact's number is its effect on that choice, in log-odds."
    height = _write(axes, key, _MARGIN, y + 0.2, colour="#6b717a") + _MARGIN
    figure.set_size_inches(_WIDTH, height)
    axes.set(xlim=(0, _WIDTH), ylim=(height, 0))
    return figure


def _write(
    axes: Axes,
    text: str,
    x: float,
    y: float,
    right: float = _WIDTH - _MARGIN,
    colour: str = INK,
    weight: str = "normal",
) -> float:
    """Write a paragraph between `x` and `right`, and return the y below it."""
    text, families = drawable(text)
    font = FontProperties(family=families, size=10, weight=weight)
    for line in wrapped(text, font, right - x):
        y += _LINE
        axes.text(x, y - 0.055, line, fontproperties=font, color=colour, parse_math=False, usetex=False)
    return y
