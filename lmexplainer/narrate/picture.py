"""One picture of an explanation: each choice with its probability, and under it the facts that were told."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress

import regex
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font
from matplotlib.textpath import text_to_path

from ..explain.findings import Findings
from .phrases import cited, percent
from .selection import effect_on, told_facts, told_objection

FOR, AGAINST, CHOSEN, RIVAL = "#2e8540", "#d0453a", "#2f6fb0", "#8fa0b3"
INK = "#1b1b1b"
_USUAL_FONT = "DejaVu Sans"  # it comes with matplotlib
_MOST_CHOICES, _MOST_LINES = 10, 60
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


def as_bytes(figure: Figure, form: str = "png") -> bytes:
    with io.BytesIO() as file:
        figure.savefig(file, format=form, dpi=130, metadata={"Software": None} if form == "png" else None)
        return file.getvalue()


def drawable(text: str) -> tuple[str, list[str]]:
    """`text` as it can be drawn, and the installed fonts that have its characters."""
    text = regex.sub(r"[\p{Cc}\p{Cs}\s]+", " ", text)  # XML, and so SVG, allows no control character
    missing, families = set(text), [_USUAL_FONT]
    for family, path in _installed_fonts():
        font = get_font(path)
        if found := {character for character in missing if font.get_char_index(ord(character))}:
            families.append(family)
            missing -= found
        if not missing:
            return text, families
    warnings.warn(
        f"No installed font has {''.join(sorted(missing))!r:.30}, so the picture shows code points. "
        "Install one that has, such as Noto Sans CJK, or save the explanation as .html.",
        stacklevel=2,
    )
    return text.translate({ord(one): f"[U+{ord(one):04X}]" for one in missing}), families


def _installed_fonts() -> Iterator[tuple[str, str]]:
    yield _USUAL_FONT, fontManager.findfont(_USUAL_FONT)
    # matplotlib lists the fonts once and for all, and so misses those that were installed later.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # a kind that it cannot draw, such as coloured emoji
            fontManager.addfont(path)
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        if (font.weight, font.style) == (400, "normal") and "Last Resort" not in font.name:  # it draws boxes
            yield font.name, font.fname


def wrapped(text: str, font: FontProperties, inches: float) -> list[str]:
    """Letters differ in width, and Chinese has no spaces, so shorten the lines until the widest fits."""
    characters = 130
    while True:
        lines = textwrap.wrap(text, characters, max_lines=_MOST_LINES, placeholder="…")
        points = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
        if (widest := max(points, default=0) / 72) <= inches:
            return lines
        characters = int(min(characters, max(map(len, lines))) * inches / widest)
