"""A model's accuracy on a user's questions, and the comparison of two models on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from .data.questions import Question, leaders
from .intervals import Difference, paired_gain, wilson
from .narrate.accuracy import report_html

_LUCK = 0.05  # a result that luck gives more often than this is not called real
_COLUMNS = [
    *("id", "question", "choices", "probabilities", "predicted", "predicted_text", "answer", "answer_text"),
    *("right", "without_graph", "right_without_graph", "credit", "credit_without_graph"),
]


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """What `Explainer.evaluate` gives. Shares are fractions of the questions that have an answer."""

    model: str
    rows: pd.DataFrame  # one for each question; docs/reference.md lists the columns
    has_graph: bool

    @property
    def accuracy(self) -> float:
        return float(self.marks().mean())

    @property
    def interval(self) -> tuple[float, float]:
        """95%, for the luck of the questions."""
        return wilson(self.marks().sum(), len(self.scored))

    @property
    def chance(self) -> float:
        """What guessing gets."""
        return float((1 / self.scored["choices"].map(len)).mean())

    @property
    def accuracy_without_graph(self) -> float:
        """That of the same model with no facts."""
        return float(self.marks("credit_without_graph").mean())

    @property
    def graph_gain(self) -> Difference:
        return paired_gain(self.marks("credit_without_graph"), self.marks())

    @property
    def scored(self) -> pd.DataFrame:
        """The rows that have an answer."""
        return self.rows[self.rows["right"].notna()]

    def marks(self, column: str = "credit") -> np.ndarray:
        return self.scored[column].to_numpy(float)

    def concerns(self) -> list[str]:
        """What `evaluate` warns of."""
        found, marks = [], self.marks()
        luck = binomtest(round(marks.sum()), len(marks), self.chance, alternative="greater").pvalue
        if luck > _LUCK and self.accuracy < 1:  # on a very short quiz, even 100% is within luck
            found.append(
                f"On these {len(marks)} questions the model is not significantly above chance: "
                f"{self.accuracy:.1%}, where guessing gets {self.chance:.1%}. Check the answer key, or "
                "give it facts on their subject."
            )
        if (gain := self.graph_gain).value < 0 and gain.p / 2 < _LUCK:  # one-sided
            found.append(
                f"The facts are hurting: {self.accuracy:.1%} with them, and "
                f"{self.accuracy_without_graph:.1%} without. explainer.audit(questions) shows which mislead."
            )
        return found

    def _lines(self) -> list[str]:
        marks, (low, high) = self.marks(), self.interval
        lines = [
            f"{self.model[0].upper()}{self.model[1:]}: {round(marks.sum(), 2):g} right of {len(marks)}, "
            f"or {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}). Guessing gets {self.chance:.1%}."
        ]
        if self.has_graph:
            bare, worth = self.accuracy_without_graph, _points(self.graph_gain)
            lines.append(f"With no facts it gets {bare:.1%}, so the facts are worth {worth}.")
        if unanswered := len(self.rows) - len(marks):
            lines.append(f"{unanswered} more questions have no answer, and are not scored.")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        marks = {"the model": self.marks()}
        if self.has_graph:
            marks["with no facts"] = self.marks("credit_without_graph")
        wrong = self.scored.loc[self.marks() < 1, ["id", "question", "predicted_text", "answer_text"]]
        wrong = wrong.set_axis(["Id", "Question", "The model's answer", "The right answer"], axis=1)
        return report_html(self._lines() + self.concerns(), marks, self.chance, {"Wrong": wrong})


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` gives: the change from a first model to a second."""

    first: Scores
    second: Scores
    difference: float  # the second's accuracy minus the first's
    interval: tuple[float, float]
    p: float
    mended: pd.DataFrame  # wrong in the first and right in the second
    broken: pd.DataFrame  # right in the first and wrong in the second

    def _lines(self) -> list[str]:
        change = _points(Difference(self.difference, *self.interval, self.p))
        verdict = "which is significant" if self.p < _LUCK else "which is not significant"
        return [
            f"First, {self.first.model}: {self.first.accuracy:.1%}.",
            f"Second, {self.second.model}: {self.second.accuracy:.1%}.",
            f"The second fixes {len(self.mended)} and breaks {len(self.broken)} of {len(self.first.scored)} "
            f"answers. That is {change}, {verdict}.",
        ]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        marks = {"first model": self.first.marks(), "second model": self.second.marks()}
        titles = ["Id", "Question", "The right answer", "First", "Second"]
        fixed, broken = self.mended.set_axis(titles, axis=1), self.broken.set_axis(titles, axis=1)
        return report_html(self._lines(), marks, self.first.chance, {"Fixed": fixed, "Broken": broken})


def score(model: str, questions: Sequence[Question], probabilities: Sequence[Any], has_graph: bool) -> Scores:
    """`probabilities` has two lists for each question: with its facts, and with none."""
    rows = []
    for question, (whole, bare) in zip(questions, probabilities, strict=True):
        row = {
            "id": question.id,
            "question": question.text,
            "choices": question.choices,
            "probabilities": whole,
            "predicted": "/".join(question.labels[choice] for choice in leaders(whole)),
            "predicted_text": " / ".join(dict.fromkeys(question.choices[c] for c in leaders(whole))),
            "without_graph": "/".join(question.labels[choice] for choice in leaders(bare)),
        }
        if question.answer is not None:
            row["answer"] = question.labels[question.answer]
            row["answer_text"] = question.choices[question.answer]
            row |= {"credit": question.credit(whole), "credit_without_graph": question.credit(bare)}
            row |= {"right": row["credit"] == 1, "right_without_graph": row["credit_without_graph"] == 1}
        rows.append(row)
    with_gaps = {"right": "boolean", "right_without_graph": "boolean"}  # a question may have no answer
    return Scores(model, pd.DataFrame(rows, columns=_COLUMNS).astype(with_gaps), has_graph)


def compare(scores: Scores, other: Scores) -> Comparison:
    """The change from one model to another, question by question.

    Args:
        scores: the first model's result of `Explainer.evaluate`, such as that before an edit.
        other: the second model's, on the same questions in any order.
    """
    if not isinstance(scores, Scores) or not isinstance(other, Scores):
        raise ValueError("compare takes two results of explainer.evaluate(questions).")
    first, second = _in_order(scores), _in_order(other)
    if first["asked"].tolist() != second["asked"].tolist():
        raise ValueError("These scores are of different questions, choices or answers. Use the same ones.")
    second = second.set_axis(first.index).sort_index()
    before, after = scores.marks(), second["credit"].to_numpy(float)
    both = scores.scored[["id", "question", "answer_text"]]
    both = both.assign(first=scores.scored["predicted_text"], second=second["predicted_text"])
    gain = paired_gain(before, after)
    mended, broken = both[after > before], both[after < before]
    return Comparison(scores, other, gain.value, (gain.low, gain.high), gain.p, mended, broken)


def _in_order(scores: Scores) -> pd.DataFrame:
    rows = scores.scored
    asked = [(str(row.id), row.question, sorted(row.choices), row.answer_text) for row in rows.itertuples()]
    return rows.assign(asked=list(map(repr, asked))).sort_values("asked", kind="stable")


def _points(gain: Difference) -> str:
    return f"{100 * gain.value:+.1f} points ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
