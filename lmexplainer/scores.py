"""A model's accuracy on a user's questions, and the comparison of two models on them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import binomtest

from .data.questions import Question
from .intervals import Difference, paired_gain, wilson
from .narrate.accuracy import Bar, report_html

_LUCK = 0.05  # a result that luck gives more often than this is not called real


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """What `Explainer.evaluate` gives. Shares are fractions of the questions that have an answer."""

    model: str
    rows: pd.DataFrame  # one for each question; docs/api.md lists the columns
    has_graph: bool

    @property
    def accuracy(self) -> float:
        return float(self.marks().mean())

    @property
    def interval(self) -> tuple[float, float]:
        """95%, for the luck of the questions."""
        return _bar("", self.marks()).interval

    @property
    def chance(self) -> float:
        """What guessing gets."""
        return float((1 / self.scored["choices"].map(len)).mean())

    @property
    def accuracy_without_graph(self) -> float:
        """That of the same model with every graph emptied."""
        return float(self.marks("right_without_graph").mean())

    @property
    def graph_gain(self) -> Difference:
        return paired_gain(self.marks("right_without_graph"), self.marks())

    @property
    def scored(self) -> pd.DataFrame:
        """The rows that have an answer."""
        return self.rows[self.rows["right"].notna()]

    def marks(self, column: str = "right") -> np.ndarray:
        return self.scored[column].to_numpy(bool)

    def concerns(self) -> list[str]:
        """What `evaluate` warns of."""
        found, marks = [], self.marks()
        if binomtest(int(marks.sum()), len(marks), self.chance, alternative="greater").pvalue > _LUCK:
            found.append(
                f"On these {len(marks)} questions the model cannot be told from chance: {self.accuracy:.1%}, "
                f"where guessing gets {self.chance:.1%}. Check the answer key, use more questions, or train "
                "on questions of this kind."
            )
        if (gain := self.graph_gain).value < 0 and gain.p / 2 < _LUCK:  # one-sided
            found.append(
                f"The graph is hurting: {self.accuracy:.1%} with it, and {self.accuracy_without_graph:.1%} "
                "without. Use a graph of these questions' subject, or train on questions of this kind."
            )
        return found

    def _lines(self) -> list[str]:
        marks, (low, high) = self.marks(), self.interval
        lines = [
            f"{self.model}: {marks.sum()} right of {len(marks)}, or {self.accuracy:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}). Guessing gets {self.chance:.1%}."
        ]
        if self.has_graph:
            bare, worth = self.accuracy_without_graph, _points(self.graph_gain)
            lines.append(f"Without its graph it gets {bare:.1%}, so the graph is worth {worth}.")
        if unanswered := len(self.rows) - len(marks):
            lines.append(f"{unanswered} more questions have no answer, and are not scored.")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        bars = [_bar("the model", self.marks())]
        if self.has_graph:
            bars.append(_bar("without its graph", self.marks("right_without_graph")))
        wrong = self.scored.loc[~self.marks(), ["id", "question", "predicted_text", "answer_text"]]
        wrong = wrong.set_axis(["Id", "Question", "The model's answer", "The right answer"], axis=1)
        return report_html(self._lines() + self.concerns(), bars, self.chance, {"Wrong": wrong})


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
        verdict = "more than luck would give" if self.p < _LUCK else "no more than luck could give"
        return [
            f"First, {self.first.model}: {self.first.accuracy:.1%}.",
            f"Second, {self.second.model}: {self.second.accuracy:.1%}.",
            f"The second mends {len(self.mended)} and breaks {len(self.broken)} of {len(self.first.scored)} "
            f"answers. That is {change}, {verdict}.",
        ]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        bars = [_bar("first", self.first.marks()), _bar("second", self.second.marks())]
        titles = ["Id", "Question", "The right answer", "First", "Second"]
        listed = {
            "Mended": self.mended.set_axis(titles, axis=1),
            "Broken": self.broken.set_axis(titles, axis=1),
        }
        return report_html(self._lines(), bars, self.first.chance, listed)


def score(model: str, questions: Sequence[Question], logits: Sequence[np.ndarray], has_graph: bool) -> Scores:
    """`logits` has [2, choices] for each question: with its graphs, and with them emptied."""
    rows = []
    for question, (whole, bare) in zip(questions, logits, strict=True):
        answer, predicted, without_graph = question.answer, whole.argmax(), bare.argmax()
        rows.append(
            {
                "id": question.id,
                "question": question.text,
                "choices": question.choices,
                "probabilities": softmax(whole).tolist(),
                "predicted": question.labels[predicted],
                "predicted_text": question.choices[predicted],
                "answer": None if answer is None else question.labels[answer],
                "answer_text": None if answer is None else question.choices[answer],
                "right": None if answer is None else predicted == answer,
                "without_graph": question.labels[without_graph],
                "right_without_graph": None if answer is None else without_graph == answer,
            }
        )
    table = pd.DataFrame(rows).astype({"right": "boolean", "right_without_graph": "boolean"})
    scores = Scores(model, table, has_graph)
    for concern in scores.concerns():
        warnings.warn(concern, stacklevel=3)
    return scores


def compare(scores: Scores, other: Scores) -> Comparison:
    """The change from one model to another, question by question.

    Args:
        scores: the first model's result of `Explainer.evaluate`, such as that before an edit.
        other: the second model's, on the same questions in any order.
    """
    if not isinstance(scores, Scores) or not isinstance(other, Scores):
        raise ValueError("compare takes two results of explainer.evaluate(questions).")
    key = ["id", "question", "answer_text"]
    first, second = (
        one.scored.astype({"id": str}).sort_values(key, kind="stable") for one in (scores, other)
    )
    if first[key].to_numpy().tolist() != second[key].to_numpy().tolist():
        raise ValueError(
            "These scores are of different questions or answers. Evaluate both on the same ones."
        )
    second = second.set_axis(first.index).sort_index()
    before, after = scores.marks(), second["right"].to_numpy(bool)
    both = scores.scored[key].assign(first=scores.scored["predicted_text"], second=second["predicted_text"])
    gain = paired_gain(before, after)
    mended, broken = both[after & ~before], both[before & ~after]
    return Comparison(scores, other, gain.value, (gain.low, gain.high), gain.p, mended, broken)


def _bar(label: str, marks: np.ndarray) -> Bar:
    return Bar(label, float(marks.mean()), wilson(int(marks.sum()), len(marks)))


def _points(gain: Difference) -> str:
    return f"{100 * gain.value:+.1f} points ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
