"""A multiple-choice question."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from numbers import Real

MAX_CHOICES = 100
MAX_CHARACTERS = 20_000  # of a question and its choices together
_TIE = 1e-3  # choices whose probabilities differ by a smaller share are level: the rest is rounding


@dataclass(frozen=True)
class Question:
    """A question, checked as it is made.

    Args:
        id: Its name in tables and files.
        text: The question, after any passage that it is about.
        choices: The texts to choose from, 2 to 100.
        answer: The right choice's index, counted from 0, or None where it is unknown.
        labels: A name for each choice. They default to A, B, C, ...
    """

    id: str
    text: str
    choices: list[str]
    answer: int | None = None
    labels: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise ValueError(f"A question needs some text, not {self.text!r}.")
        is_list = isinstance(self.choices, Iterable) and not isinstance(self.choices, str | Mapping | Set)
        choices = list(self.choices) if is_list else []
        if not 2 <= len(choices) <= MAX_CHOICES:
            raise ValueError(f"A question needs a list of 2 to {MAX_CHOICES} choices: {self.choices!r:.60}.")
        for number, choice in enumerate(choices, 1):
            if not isinstance(choice, str) or not choice.strip():
                raise ValueError(f"Choice {number} must be some text, not {choice!r}.")
        if len(self.text) + sum(map(len, choices)) > MAX_CHARACTERS:
            raise ValueError(f"A question with its choices may have {MAX_CHARACTERS:,} characters. Cut it.")

        if not isinstance(self.labels, Iterable) or isinstance(self.labels, Set):
            raise ValueError(f'The labels must be a list such as ["A", "B"], not {self.labels!r}.')
        labels = list(self.labels) or list(map(choice_label, range(len(choices))))
        if not len(labels) == len(set(labels)) == len(choices):
            raise ValueError(f"Each choice needs a label of its own, but the labels are {labels}.")
        # JSON can spell half of an emoji, which no tokenizer and no file accepts.
        if half := re.search(r"[\ud800-\udfff]", "".join(map(str, [self.id, self.text, *choices, *labels]))):
            raise ValueError(f"{half[0]!r} is half of a character. Remove it or type it again.")

        if self.answer is not None:
            if not isinstance(self.answer, Real) or self.answer not in range(len(choices)):
                raise ValueError(f"The answer must be from 0 to {len(choices) - 1}, not {self.answer!r}.")
            object.__setattr__(self, "answer", int(self.answer))  # pandas may have made it 1.0
        object.__setattr__(self, "choices", choices)
        object.__setattr__(self, "labels", labels)

    def credit(self, probabilities: Sequence[float]) -> float:
        """1 for the right answer, and 1/k for a tie among k that include it. Equal texts are one choice."""
        assert self.answer is not None
        winners = {self.choices[choice].strip() for choice in leaders(probabilities)}
        return (self.choices[self.answer].strip() in winners) / len(winners)


def leaders(probabilities: Sequence[float]) -> list[int]:
    """The likeliest choice, or all that tie for it."""
    least = max(probabilities) * (1 - _TIE)
    return [choice for choice, probability in enumerate(probabilities) if probability >= least]


def choice_label(index: int) -> str:
    """A to Z, then AA, AB, ... as in a spreadsheet."""
    return (choice_label(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
