"""The seam between a model and its explanations: all that explaining, scoring and editing know of a model."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from ..data.questions import Question
from ..knowledge.facts import Statement
from ..knowledge.graph import KnowledgeGraph, Triple

Named = str | Triple  # a fact as a user names it: a sentence or a triple. In `without`, also a concept


class Evidence(Protocol):
    """One question with what a model retrieved for it, ready to be answered again and again."""

    @property
    def facts(self) -> list[Statement]:
        """What was read."""

    @property
    def cuts(self) -> list[str]:
        """What was left out to fit the model's input, in words."""

    @property
    def most_words(self) -> int:
        """How many of the question's words an explanation can afford to leave out in turn."""

    def logits(self, keep: np.ndarray) -> np.ndarray:
        """[trials, facts] booleans -> [trials, choices]: the answer with only the kept facts."""

    def logits_without_facts(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, choices]: the answer to each wording of the question, with nothing retrieved."""

    def read_for(self, choice: int) -> list[Named]:
        """Each triple and sentence that was read for a choice. Those that name it come first."""

    def direct_facts(self) -> list[int]:
        """Those that a reader would see as bearing on the question, without a chain of others."""

    def shortlist(self, choice: int) -> list[int]:
        """The facts that are worth deleting to explain a choice, the most promising first."""

    def without(self, named: Sequence[Named]) -> "Evidence":
        """With these facts and concepts deleted. Nothing is retrieved in their place."""


class Model(Protocol):
    """A way to answer questions, with the facts that it can look up."""

    @property
    def kg(self) -> KnowledgeGraph | None: ...

    @property
    def source(self) -> str | None:
        """Where its facts come from, such as "conceptnet". None if it has none."""

    @property
    def description(self) -> str:
        """Which model this is, in a line."""

    @property
    def fingerprint(self) -> str:
        """It changes whenever an answer might, so it can name cached results."""

    def read(self, questions: Sequence[Question]) -> Iterator[Evidence]:
        """Retrieve the facts of each question."""

    def answer_all(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """[2, choices] for each question: its logits with its facts, and with none. This works in batches."""

    def require(self, named: Sequence[Named]) -> None:
        """Refuse a fact or a concept that it does not have, and offer the nearest."""

    def with_facts(self, add: Sequence[Statement], remove: Sequence[Named]) -> "Model":
        """The same weights with other facts to look up. This model stays as it is."""
