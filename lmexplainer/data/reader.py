"""`read_questions`: from rows to questions. docs/formats.md lists the forms that it takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from .fields import Fields, read_fields
from .questions import Question
from .rows import Row, numbered, read_rows


def read_questions(
    path: str | PathLike[str] | Iterable[Mapping[str, Any]] | pd.DataFrame, *, answers: str | None = None
) -> list[Question]:
    """Read a JSON Lines, JSON, Parquet, CSV, TSV or xlsx file, a list of dicts, or a DataFrame.

    `answers` says how they are written: "label", "text", "from_0" or "from_1". It is needed only where
    the questions leave that open, and an error then asks for it.
    """
    if answers is not None and answers not in _READINGS:
        raise ValueError(f"Unknown answers={answers!r}. Choose from: {', '.join(_READINGS)}.")
    if isinstance(path, str | PathLike):
        file = Path(path).expanduser()
        if not file.is_file():
            raise FileNotFoundError(f"There is no file of questions at {file.resolve()}. Check the path.")
        return parse_questions(lambda: read_rows(file), str(path), answers)
    rows = path.to_dict("records") if isinstance(path, pd.DataFrame) else path
    return parse_questions(lambda: numbered(rows), "The given questions", answers)


def parse_questions(
    rows: Callable[[], Iterable[Row]], source: str, answers: str | None = None
) -> list[Question]:
    """`rows` is called here, so that whatever it cannot read is named with its `source` too."""
    try:
        found = _fields_by_place(rows())
        indices = _answer_indices({place: one for place, one in found.items() if one.answer}, answers)
    except ValueError as error:
        raise ValueError(f"{source}, {error}") from error
    if not found:
        raise ValueError(f"{source} holds no questions. Each row needs a question and its choices.")
    return [replace(one.question, answer=indices.get(place)) for place, one in found.items()]


def _fields_by_place(rows: Iterable[Row]) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    place_of_id: dict[str, str] = {}
    for place, row in rows:
        try:
            if not isinstance(row, Mapping):
                raise ValueError('It must be like {"question": "...", "choices": ["...", "..."]}.')
            if place in found:
                raise ValueError("It has two questions. Give each a line of its own.")
            found[place] = read_fields(row, default_id=str(len(found) + 1))
            id = found[place].question.id
            if (first := place_of_id.setdefault(id, place)) != place:
                raise ValueError(f"The id {id!r} is also on {first}. Give each its own.")
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    return found


def _answer_indices(answered: Mapping[str, Fields], asked_for: str | None) -> dict[str, int]:
    """Read every answer in the one way that fits them all. If two ways fit and disagree, ask."""
    if all(one.answer == "-1" and "-1" not in one.question.choices for one in answered.values()):
        return {}  # Hugging Face's mark for a split whose answers are withheld
    readings, fitting = {}, {}
    for name in [asked_for] if asked_for else _READINGS:
        readings[name] = read = {place: _READINGS[name](one) for place, one in answered.items()}
        fitting[name] = {place: index for place, index in read.items() if index is not None}
        if len(fitting[name]) < len(answered):
            del fitting[name]
        elif name == "label" and all(one.has_labels for one in answered.values()):
            break  # labels that the rows themselves give leave no doubt
    if not fitting:
        closest = min(readings, key=lambda name: list(readings[name].values()).count(None))
        place = next(place for place, index in readings[closest].items() if index is None)
        question = answered[place].question
        expected = {
            "label": f"one of the labels {', '.join(question.labels)}",
            "text": "the text of one of its choices",
            "from_0": f"a number from 0 to {len(question.choices) - 1}",
            "from_1": f"a number from 1 to {len(question.choices)}",
        }
        raise ValueError(
            f"{place}: The answer {answered[place].answer!r} must be {expected[closest]}. "
            "Write every answer in one way."
        )
    for place, one in answered.items():
        if len({read[place] for read in fitting.values()}) > 1:
            ways = " or ".join(f"answers={name!r}" for name in fitting)
            raise ValueError(
                f"{place}: The answer {one.answer!r} could mean more than one choice, and no other row "
                f"settles it. Say which with {ways}, or write the answers as letters."
            )
    return next(iter(fitting.values()))


def _position(written: str, among: Sequence[str], loosely: Callable[[str], str]) -> int | None:
    if written in among:
        return among.index(written)
    matches = [index for index, one in enumerate(among) if loosely(one) == loosely(written)]
    return matches[0] if len(matches) == 1 else None


def _counted(one: Fields, start: int) -> int | None:
    numbers = [str(start + index) for index in range(len(one.question.choices))]
    return _position(one.answer, numbers, lambda number: number.removesuffix(".0"))


_READINGS: dict[str, Callable[[Fields], int | None]] = {
    "label": lambda one: _position(
        one.answer, one.question.labels, lambda text: text.strip("().").casefold()
    ),
    "text": lambda one: _position(one.answer, one.question.choices, lambda text: text.strip().casefold()),
    "from_0": lambda one: _counted(one, 0),
    "from_1": lambda one: _counted(one, 1),
}
