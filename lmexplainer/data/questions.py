"""A multiple-choice question."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

MAX_CHOICES = 100
MAX_CHARACTERS = 20_000  # of a question and its choices together


@dataclass(frozen=True)
class Question:
    """`answer` indexes `choices`, or is None when unknown. `labels` default to A, B, C, ..."""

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
        if len(choices) < 2:
            raise ValueError(f"A question needs a list of at least 2 choices, not {self.choices!r}.")
        if len(choices) > MAX_CHOICES:
            raise ValueError(f"A question may have {MAX_CHOICES} choices, not {len(choices):,}. Keep fewer.")
        for number, choice in enumerate(choices, 1):
            if not isinstance(choice, str) or not choice.strip():
                raise ValueError(f"Choice {number} must be some text, not {choice!r}.")
        if (size := len(self.text) + sum(map(len, choices))) > MAX_CHARACTERS:
            raise ValueError(
                f"A question with its choices may have {MAX_CHARACTERS:,} characters, not {size:,}. Cut it."
            )
        labels = list(self.labels) or [choice_label(index) for index in range(len(choices))]
        if len(labels) != len(choices) or len(set(labels)) != len(labels):
            raise ValueError(f"Each choice needs a label of its own, but the labels are {labels}.")
        if self.answer is not None and self.answer not in range(len(choices)):
            raise ValueError(
                f"The answer must be an index from 0 to {len(choices) - 1}, not {self.answer!r}."
            )
        object.__setattr__(self, "choices", choices)
        object.__setattr__(self, "labels", labels)


def choice_label(index: int) -> str:
    """A to Z, then AA, AB, ... as in a spreadsheet."""
    return (choice_label(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
