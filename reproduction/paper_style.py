"""Tables as a paper sets them: a caption, one line a row, and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from string import ascii_lowercase

import pandas as pd
from tabulate import tabulate

from lmexplainer.training.record import Run

from .tables import SPLITS, accuracy_text, reported, seed_groups, setting_parts

_CSQA = "on CommonsenseQA's in-house split"
_CAPTIONS = {
    1: f"Accuracy {_CSQA}, with RoBERTa-large",
    2: "Accuracy on OpenBookQA without the book's facts, with RoBERTa-large",
    4: f"The size of the language model: LMExplainer's accuracy {_CSQA}",
    5: f"With and without the knowledge graph: accuracy {_CSQA}",
    6: f"With and without the interpreting component (itp): accuracy {_CSQA}",
}
_MARK = "The best score of each column is in bold, however small its lead."


@dataclass(frozen=True, repr=False, eq=False)
class CaptionedTable:
    caption: str
    cells: pd.DataFrame  # of text
    notes: list[str]

    def markdown(self) -> str:
        body = tabulate(self._marked("**{}**"), "keys", "github", showindex=False, disable_numparse=True)
        return "\n\n".join([self.caption, body, *self.notes])

    def latex(self) -> str:
        body = tabulate(
            self._marked("<{}>"), "keys", "latex_booktabs", showindex=False, disable_numparse=True
        )
        body = body.replace(r"\ensuremath{<}", r"\textbf{").replace(r"\ensuremath{>}", "}")
        return "\n".join([*(f"% {line}" for line in (self.caption, *self.notes)), body])

    def __repr__(self) -> str:
        return self.markdown()

    def _repr_html_(self) -> str:
        body = self._marked("<b>{}</b>", self.cells.map(escape)).to_html(escape=False, index=False, border=0)
        notes = "<br>".join(map(escape, self.notes))
        return (
            f"<p><i>{escape(self.caption)}</i></p>"
            f'<div style="white-space:nowrap;overflow-x:auto">{body}</div>'
            f'<p style="font-size:85%">{notes}</p>'
        )

    def _marked(self, form: str, cells: pd.DataFrame | None = None) -> pd.DataFrame:
        cells = (self.cells if cells is None else cells).copy()
        for column in (name for name in cells if name.endswith(SPLITS)):
            scores = pd.to_numeric(cells[column].str.split().str[0], errors="coerce")
            if scores.count() > 1:
                is_best = scores == scores.max()
                cells.loc[is_best, column] = cells.loc[is_best, column].map(form.format)
        return cells


@dataclass(frozen=True, repr=False, eq=False)
class Unwrapped:
    """Shows a wide table in a notebook with each figure and its interval on one line. Other cells wrap."""

    table: pd.DataFrame

    def __repr__(self) -> str:
        return self.table.to_string()

    def _repr_html_(self) -> str:
        before_a_figure = r"<td>(?=[+-]?[\d.]+ \()"
        return re.sub(before_a_figure, '<td style="white-space:nowrap">', self.table.to_html(border=0))


def captioned_table(number: int, runs: Sequence[Run], whose: str = "our") -> CaptionedTable:
    """One of the paper's tables, with those of `runs` that have a row's dataset, model and encoder."""
    rows = [
        (row, seeds)
        for row in reported().query(f"table == {number}").itertuples()
        for seeds in seed_groups(runs, (row.dataset, row.model, row.encoder)) or [[]]
    ]
    settings = [setting_parts(seeds[0]) for _, seeds in rows if seeds]
    shared = [part for part in next(iter(settings), []) if all(part in other for other in settings)]
    letters: dict[str, str] = {}  # for each way in which some rows' setting goes beyond the shared one
    cells = []
    for row, seeds in rows:
        name = row.row
        if seeds and (own := ", ".join(part for part in setting_parts(seeds[0]) if part not in shared)):
            name += f" ({letters.setdefault(own, ascii_lowercase[len(letters) % 26])})"
        cells.append(
            {
                "model": name,
                **{f"reported {split}": f"{getattr(row, split):.2f}" for split in SPLITS},
                **{f"{whose} {split}": accuracy_text(seeds, split) for split in SPLITS},
                "seeds": str(len(seeds) or ""),
            }
        )
    notes = [f"In percent, with 95% intervals over the questions. {_MARK}"]
    notes += [f"{whose.capitalize()} setting: {', '.join(shared)}."] if shared else []
    notes += [f"({letter}) Also: {own}." for own, letter in letters.items()]
    return CaptionedTable(f"Table {number}. {_CAPTIONS[number]}.", pd.DataFrame(cells), notes)
