"""Any text in a matplotlib figure, and a figure as bytes."""

import io
import textwrap
import warnings

import regex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager, get_font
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
    missing, families = set(text), []
    installed = {font.name for font in fontManager.ttflist if font.weight == 400}
    for family in sorted(installed, key=lambda name: (name != _USUAL_FONT, "Sans" not in name, name)):
        if missing and not family.startswith("Last Resort"):  # which has a box for every character
            font = get_font(fontManager.findfont(FontProperties(family=[family])))
            if found := {character for character in missing if font.get_char_index(ord(character))}:
                families.append(family)
                missing -= found
    if missing:
        warnings.warn(
            f"No installed font has {''.join(sorted(missing))!r:.30}, so the picture shows code points. "
            "Install one that has, such as Noto Sans CJK, or save the explanation as .html.",
            stacklevel=2,
        )
    return text.translate({ord(one): f"[U+{ord(one):04X}]" for one in missing}), [_USUAL_FONT, *families]


def wrapped(text: str, font: FontProperties, inches: float) -> list[str]:
    """Letters differ in width, and Chinese has no spaces, so shorten the lines until the widest fits."""
    characters = 130
    while True:
        lines = textwrap.wrap(text, characters, max_lines=_MOST_LINES, placeholder="…")
        points = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
        if (widest := max(points, default=0) / 72) <= inches:
            return lines
        characters = int(min(characters, max(map(len, lines))) * inches / widest)
