"""Multiple-choice questions, and the reader of AI2's JSON Lines form."""

import json
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any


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
        for number, choice in enumerate(choices, 1):
            if not isinstance(choice, str) or not choice.strip():
                raise ValueError(f"Choice {number} must be some text, not {choice!r}.")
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


def read_questions(path: str | PathLike[str]) -> list[Question]:
    """Read a JSON Lines file in the form of CommonsenseQA, OpenBookQA, ARC and QASC."""
    with Path(path).expanduser().open("rb") as lines:
        return parse_questions(lines, str(path))


def parse_questions(lines: Iterable[bytes], source: str) -> list[Question]:
    questions: list[Question] = []
    line_of_id: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        try:
            if not (text := line.decode("utf-8-sig").strip()):
                continue
            question = _from_ai2(json.loads(text), default_id=str(number))
            if (first := line_of_id.setdefault(question.id, number)) != number:
                raise ValueError(f"The id {question.id!r} is also on line {first}. Give each its own.")
        except UnicodeDecodeError:
            raise ValueError(f"{source}, line {number}: not UTF-8 text. Save the file as UTF-8.") from None
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise ValueError(f"{source}, line {number}: {cause}. Each line must be like {_FORM}") from None
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {error}") from None
        questions.append(question)
    if not questions:
        raise ValueError(f"{source} holds no questions. Each line must be like {_FORM}")
    return questions


_FORM = (
    '{"id": "1", "question": {"stem": "...", "choices": [{"label": "A", "text": "..."}]}, "answerKey": "A"}'
)


def _from_ai2(row: dict[str, Any], default_id: str) -> Question:
    # CommonsenseQA's `question_concept` is left behind here: a new question comes without one.
    choices = row["question"]["choices"]
    labels = [str(choice["label"]).strip() for choice in choices]
    key = "" if row.get("answerKey") is None else str(row["answerKey"]).strip()
    if key and key not in labels:
        raise ValueError(f"The answerKey {key!r} must be one of the labels {', '.join(labels)}.")
    return Question(
        id=str(row.get("id", default_id)),
        text=row["question"]["stem"],
        choices=[choice["text"] for choice in choices],
        answer=labels.index(key) if key else None,
        labels=labels,
    )
