"""Any text in a matplotlib figure, and a figure as bytes."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress

import regex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font
from matplotlib.textpath import text_to_path

INK = "#1b1b1b"
_USUAL_FONT = "DejaVu Sans"  # it comes with matplotlib
_MOST_LINES = 60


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
