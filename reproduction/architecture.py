"""The whole method in one picture: our counterpart of the paper's Figure 1."""

from matplotlib.figure import Figure

from lmexplainer.narrate.picture import INK

from .figures import ANSWER_COLOUR, BRIDGE_COLOUR, LINE_COLOUR, QUESTION_COLOUR

_FIXED, _TRAINED, _GIVEN = "#f0f0f0", BRIDGE_COLOUR, QUESTION_COLOUR
# Each box's place in inches, its text and its colour.
_BOXES = {
    "text": (0.9, 3.3, "question\nand one choice", _GIVEN),
    "graph": (0.9, 1.9, "knowledge\ngraph", _GIVEN),
    "retrieve": (2.9, 1.9, "ground, search,\nscore and prune\n(Eq. 2 and 3)", _FIXED),
    "lm": (5.9, 3.3, "language\nmodel", _TRAINED),
    "gat": (5.9, 1.9, "graph attention\nnetwork\n(Eq. 4 to 9)", _TRAINED),
    "head": (8.0, 2.6, "MLP, then softmax\nover the choices", _TRAINED),
    "answer": (9.9, 2.6, "answer", ANSWER_COLOUR),
    "attention": (5.9, 0.6, "the paper: concepts\nby attention", _FIXED),
    "facts": (8.0, 1.3, "ours: facts,\nby deleting each", _FIXED),
    "words": (9.9, 0.6, "why, and\nwhy not", ANSWER_COLOUR),
}
_ARROWS = [
    ("text", "lm", ""),
    ("text", "retrieve", ""),
    ("graph", "retrieve", ""),
    ("retrieve", "gat", "element-graph"),
    ("lm", "head", "$H^{LM}$"),
    ("gat", "head", "$H^{itp}$"),
    ("head", "answer", ""),
    ("gat", "attention", ""),
    ("head", "facts", ""),
    ("attention", "words", ""),
    ("facts", "words", ""),
]
_KEY = {"given": _GIVEN, "trained": _TRAINED, "a procedure": _FIXED, "results": ANSWER_COLOUR}


def architecture() -> Figure:
    figure = Figure(figsize=(10.7, 3.9), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10.7), ylim=(0, 3.9))
    axes.set_axis_off()

    def box(x: float, y: float, words: str, colour: str, size: int = 10) -> object:
        style = {"boxstyle": "round,pad=0.5", "fc": colour, "ec": LINE_COLOUR}
        return axes.text(
            x, y, words, ha="center", va="center", size=size, color=INK, bbox=style
        ).get_bbox_patch()

    patches = {name: box(*parts) for name, parts in _BOXES.items()}
    for start, stop, label in _ARROWS:
        (x0, y0), (x1, y1) = _BOXES[start][:2], _BOXES[stop][:2]
        ends = {"patchA": patches[start], "patchB": patches[stop]}
        axes.annotate("", (x1, y1), (x0, y0), arrowprops={"arrowstyle": "-|>", "color": INK, **ends})
        axes.text((x0 + x1) / 2 - 0.05, (y0 + y1) / 2 + 0.07, label, ha="center", va="bottom", color=INK)
    for place, (meaning, colour) in enumerate(_KEY.items()):
        box(0.55 + 0.95 * place, 0.35, meaning, colour, size=8)
    return figure
