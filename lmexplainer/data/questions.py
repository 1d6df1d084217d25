"""A multiple-choice question."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

MAX_CHOICES = 100
MAX_CHARACTERS = 20_000  # of a question and its choices together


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
        choices = _checked_choices(self.choices)
        if (size := len(self.text) + sum(map(len, choices))) > MAX_CHARACTERS:
            raise ValueError(
                f"A question with its choices may have {MAX_CHARACTERS:,} characters, not {size:,}. Cut it."
            )
        labels = _checked_labels(self.labels, len(choices))
        check_characters("".join(map(str, [self.id, self.text, *choices, *labels])))
        if self.answer is not None:
            if not isinstance(self.answer, Real) or self.answer not in range(len(choices)):
                raise ValueError(
                    f"The answer must be an index from 0 to {len(choices) - 1}, not {self.answer!r}."
                )
            object.__setattr__(self, "answer", int(self.answer))  # pandas may have made it 1.0
        object.__setattr__(self, "choices", choices)
        object.__setattr__(self, "labels", labels)


def _checked_choices(given: Any) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping | Set)
    choices = list(given) if is_list else []
    if len(choices) < 2:
        raise ValueError(f"A question needs a list of at least 2 choices, not {given!r}.")
    if len(choices) > MAX_CHOICES:
        raise ValueError(f"A question may have {MAX_CHOICES} choices, not {len(choices):,}. Keep fewer.")
    for number, choice in enumerate(choices, 1):
        if not isinstance(choice, str) or not choice.strip():
            raise ValueError(f"Choice {number} must be some text, not {choice!r}.")
    return choices


def _checked_labels(given: Any, count: int) -> list[str]:
    if not isinstance(given, Iterable) or isinstance(given, Set):
        raise ValueError(f'The labels must be a list such as ["A", "B"], not {given!r}.')
    labels = list(given) or list(map(choice_label, range(count)))
    if len(labels) != count or len(set(labels)) != count:
        raise ValueError(f"Each choice needs a label of its own, but the labels are {labels}.")
    return labels


def is_whole_number(value: Any) -> bool:
    """NumPy's integers are. True and 1.0 are not, though they equal 1."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_characters(text: str) -> None:
    """JSON can spell half of an emoji, which no tokenizer and no file accepts."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{text[error.start]!r} is half of a character. Remove it or type it again."
        ) from None


def choice_label(index: int) -> str:
    """A to Z, then AA, AB, ... as in a spreadsheet."""
    return (choice_label(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
