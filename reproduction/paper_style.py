"""Tables as a paper sets them: a caption, one line a row, and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import pandas as pd
from tabulate import tabulate

from lmexplainer.config import Config
from lmexplainer.narrate.display import escape, folded, html_block
from lmexplainer.training.record import Run

from .tables import SPLITS, accuracy_text, reported, row_name, seed_groups, setting_parts

_CSQA = "on CommonsenseQA's in-house split"
_CAPTIONS = {
    1: f"Accuracy {_CSQA}, with RoBERTa-large",
    2: "Accuracy on OpenBookQA without the book's facts, with RoBERTa-large",
    4: f"The size of the language model: LMExplainer's accuracy {_CSQA}",
    5: f"With and without the knowledge graph: accuracy {_CSQA}",
    6: f"With and without the interpreting component (itp): accuracy {_CSQA}",
}
_MARK = "The best score of each column is in bold, however small its lead."
# What the footnotes' words mean. A notebook shows these folded under the table.
_GLOSSARY = {
    "in-house split": "CommonsenseQA hides its test answers, so 1,241 training questions serve as test.",
    "cpu profile": "our settings for a laptop, with smaller graphs and fewer epochs than the paper's.",
    "paper profile": "the paper's own settings, and QA-GNN's where the paper is silent.",
    "one pass": "the language model reads the question once with all its choices, not once for each.",
    "per choice": "the language model reads the question once for each choice, as in the paper.",
    "LoRA": "only small low-rank additions to the language model's weights are trained.",
    "answer cue": "the word “Answer:” stands before each choice, in place of a separator token.",
    "extra graph loss": "in training, the graph network must also answer by itself.",
    "extra text loss": "in training, the language model must also answer by itself.",
    "no text vector in the graph": "the graph network is not given the language model's output.",
    "reimplementation": "our own code for that model, with LMExplainer's graphs and training.",
}
# What Markdown would act on. An underscore inside a word, or a star between spaces, is plain text already.
_MARKUP = re.compile(r"[\\`\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])|(?<! )\*|\*(?=\S)")
_FIGURE = re.compile(r"(<b>)?[+-]?[\d.]+%? \(")  # one with its interval


@dataclass(frozen=True, repr=False, eq=False)
class CaptionedTable:
    caption: str
    cells: pd.DataFrame  # of text
    notes: list[str]
    scores: Sequence[str] = ()  # the columns whose best figure is in bold

    def markdown(self) -> str:
        cells = self._marked("**{}**", self.cells.map(markdown_text)).rename(columns=markdown_text)
        body = tabulate(cells, "keys", "github", showindex=False, disable_numparse=True)
        return "\n\n".join([markdown_text(self.caption), body, *map(markdown_text, self.notes)])

    def latex(self) -> str:
        cells = self._marked("<{}>", self.cells)
        body = tabulate(cells, "keys", "latex_booktabs", showindex=False, disable_numparse=True)
        body = body.replace(r"\ensuremath{<}", r"\textbf{").replace(r"\ensuremath{>}", "}")
        return "\n".join([*(f"% {_one_line(line)}" for line in (self.caption, *self.notes)), body])

    def __repr__(self) -> str:
        return self.markdown()

    def _repr_html_(self) -> str:
        """Figures keep to one line and all else wraps, so that no column falls off a narrow window."""

        def cell(tag: str, text: str) -> str:
            wrapping = "nowrap" if _FIGURE.match(text) else "normal"
            return f'<{tag} style="text-align:left;white-space:{wrapping}">{text}</{tag}>'

        header = "".join(cell("th", escape(name)) for name in self.cells)
        rows = self._marked("<b>{}</b>", self.cells.map(escape)).to_numpy()
        body = "".join(f"<tr>{''.join(cell('td', text) for text in row)}</tr>" for row in rows)
        small_print = "<br>".join(map(escape, self.notes))
        terms = [term for term in _GLOSSARY if term in " ".join([self.caption, *self.notes])]
        if terms:
            meanings = "<br>".join(f"<i>{term}</i>: {escape(_GLOSSARY[term])}" for term in terms)
            small_print += folded("What these words mean", meanings)
        return html_block(
            f"<p><i>{escape(self.caption)}</i></p>"
            f'<table style="margin-left:0;table-layout:auto"><thead><tr>{header}</tr></thead>{body}</table>'
            f'<div style="font-size:85%">{small_print}</div>'
        )

    def _marked(self, form: str, cells: pd.DataFrame) -> pd.DataFrame:
        cells = cells.copy()
        for column in self.scores:
            scores = pd.to_numeric(cells[column].str.split().str[0], errors="coerce")
            if scores.count() > 1:
                is_best = scores == scores.max()
                cells.loc[is_best, column] = cells.loc[is_best, column].map(form.format)
        return cells


def captioned(caption: str, table: pd.DataFrame, *notes: str) -> CaptionedTable:
    """Any table, to show in a notebook. Its index is the first column, unless it only numbers the rows."""
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(names=table.index.name or "")
    return CaptionedTable(caption, table.astype(str), list(notes))


def live_label(config: Config) -> str:
    """How the caption of a notebook's own run begins. Scores on the sample are no benchmark results."""
    return "Toy run, on the model-written sample" if config.dataset == "sample" else "Your run"


def as_markdown(table: pd.DataFrame) -> str:
    plain = table.map(markdown_text).rename(index=markdown_text, columns=markdown_text)
    plain.index.name = table.index.name and markdown_text(table.index.name)
    return tabulate(plain, "keys", "github", disable_numparse=True)


def markdown_text(text: str) -> str:
    """The name of a user's graph or model stays text."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(text.split())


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
        name = row_name(row.row, seeds)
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
    scores = [f"{source} {split}" for source in ("reported", whose) for split in SPLITS]
    return CaptionedTable(f"Table {number}. {_CAPTIONS[number]}.", pd.DataFrame(cells), notes, scores)
