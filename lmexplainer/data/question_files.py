"""`read_questions`: from rows to questions. docs/formats.md lists the forms that it takes."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any

import pandas as pd

from .answers import READINGS, answer_indices, disagreeing_columns
from .columns import CheckedColumns, Columns, checked_columns, position_of
from .fields import Fields, read_fields
from .files import check_encoding, existing_file, naming, read_text
from .names import unnamed
from .questions import Question
from .records import Record, frame_rows, numbered
from .rows import read_rows

MAX_QUESTIONS = 1_000_000


def read_questions(
    path: str | PathLike[str] | Iterable[Mapping[str, Any]] | Iterable[Question] | pd.DataFrame,
    *,
    answers: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    answers_file: str | PathLike[str] | None = None,
) -> list[Question]:
    """Read multiple-choice questions, and warn of anything that may have been misread.

    Args:
        path: A JSON Lines, JSON, Parquet, CSV, TSV or xlsx file, a DataFrame, or any iterable of dicts.
            An iterable of `Question`s comes back as a list.
        answers: How the answers are written: "label", "text", "from_0" or "from_1". It is needed only
            where the questions leave that open, and an error then asks for it.
        columns: Where the "id", "text", "choices" and "answer" are, by name or by position from 0, as in
            `{"text": ["context", "question"], "choices": ["sol1", "sol2"], "answer": "label"}`.
            Whatever it leaves out is found by its usual name.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        answers_file: A text file with one answer on each line, in the order of the questions.
            These replace any answers that the questions have.
    """
    if answers not in (None, *READINGS):
        raise ValueError(
            f"Unknown answers={answers!r:.60}. Choose from: {', '.join(READINGS)}. "
            "A file of answers goes in answers_file=."
        )
    check_encoding(encoding)
    named = checked_columns(columns, ["id", "text", "choices", "answer"], several=["text", "choices"])
    if answers_file is not None:
        if "answer" in named:
            raise ValueError('Both answers_file= and columns["answer"] give the answers. Leave one out.')
        named["answer"] = []

    notes: list[str] = []
    is_path = isinstance(path, str | PathLike)
    source = str(path) if is_path else "The given questions"
    with naming(source):
        rows = _within_limit(_rows_of(path, named, encoding, notes))
    if rows and all(isinstance(row, Question) for _, row in rows):
        if named:
            raise ValueError("These are Questions already. Leave out columns= and answers_file=.")
        return [question for _, question in rows]

    found = _fields_by_place(rows, source, named)
    if answers_file is None:
        with naming(source):
            indices = answer_indices({place: row for place, row in found.items() if row.answer}, answers)
    else:
        indices = _indices_from_file(answers_file, found, answers, encoding)
    questions = {place: replace(row.question, answer=indices.get(place)) for place, row in found.items()}
    for note in [*notes, *_ignored_columns(found, indices), *_contradictions(questions)]:
        warnings.warn(f"{source}, {note}", stacklevel=2)
    return list(questions.values())


def parse_questions(
    rows: Callable[[], Iterable[Record]], source: str, answers: str | None = None
) -> list[Question]:
    """A benchmark's questions, which need no warnings. What `rows()` cannot read is named with `source`."""
    with naming(source):
        listed = list(rows())
    found = _fields_by_place(listed, source, {})
    with naming(source):
        indices = answer_indices({place: row for place, row in found.items() if row.answer}, answers)
    return [replace(row.question, answer=indices.get(place)) for place, row in found.items()]


def _rows_of(given: Any, named: CheckedColumns, encoding: str | None, notes: list[str]) -> Iterable[Record]:
    if isinstance(given, str | PathLike):
        file = existing_file(given, "Give the path of a file of questions.")
        return read_rows(file, named, encoding, notes)
    if isinstance(given, pd.DataFrame):
        return frame_rows(given)
    if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes):
        raise ValueError(f"{given!r:.60}: expected a path, a DataFrame, or a list of dicts or of Questions.")
    return numbered(given)


def _within_limit(rows: Iterable[Record]) -> list[Record]:
    listed = list(islice(rows, MAX_QUESTIONS + 1))
    if len(listed) > MAX_QUESTIONS:
        raise ValueError(f"over {MAX_QUESTIONS:,} questions. Keep the part that you need.")
    return listed


def _fields_by_place(rows: list[Record], source: str, columns: CheckedColumns) -> dict[str, Fields]:
    if not rows:
        raise ValueError(f"{source} holds no questions. Each row needs a question and its choices.")
    if "text" in columns:  # a row that is a plain list has only positions
        rows = [(place, _with_names(row)) for place, row in rows]
    # Positions count in the order in which keys first appear, so they mean the same in every row.
    headings = list({heading: None for _, row in rows if isinstance(row, Mapping) for heading in row})
    with naming(source):
        named = {role: [headings[position_of(one, headings)] for one in columns[role]] for role in columns}

    found: dict[str, Fields] = {}
    place_of_id: dict[str, str] = {}
    for place, row in rows:
        try:
            if not isinstance(row, Mapping):
                raise ValueError('It must be like {"question": "...", "choices": ["...", "..."]}.')
            if place in found:
                raise ValueError("It has two questions. Give each a line of its own.")
            found[place] = read_fields(row, named, default_id=str(len(found) + 1))
            id = found[place].question.id
            if (first := place_of_id.setdefault(id, place)) != place:
                raise ValueError(f"The id {id!r} is also on {first}. Give each its own.")
        except ValueError as error:
            raise ValueError(f"{source}, {place}: {error}") from None
    return found


def _with_names(row: Any) -> Any:
    return (
        {unnamed(index): value for index, value in enumerate(row)} if isinstance(row, list | tuple) else row
    )


def _indices_from_file(
    path: Any, found: Mapping[str, Fields], asked_for: str | None, encoding: str | None
) -> dict[str, int | None]:
    if not isinstance(path, str | PathLike):
        raise ValueError(f"answers_file must be a path, not {path!r:.60}. Write one answer on each line.")
    file = existing_file(path, "Give the path of a file with one answer on each line.")
    with naming(str(path)):
        # No notes: an answer that was decoded wrongly fits no choice, and is refused.
        written = [line.strip() for line in read_text(file, encoding, notes=[]).rstrip().split("\n")]
        if len(written) != len(found):
            raise ValueError(
                f"{len(written):,} lines for {len(found):,} questions. Give one answer a line, and no header."
            )
        lines = {place: f"line {number}" for number, place in enumerate(found, 1)}
        answered = {
            lines[place]: found[place]._replace(answer=answer)
            for place, answer in zip(found, written, strict=True)
            if answer
        }
        indices = answer_indices(answered, asked_for)
    return {place: indices.get(line) for place, line in lines.items()}


def _ignored_columns(found: Mapping[str, Fields], indices: Mapping[str, int | None]) -> Iterator[str]:
    first_place: dict[Any, str] = {}
    for place, row in found.items():
        for heading in [*row.ignored, *disagreeing_columns(row, indices.get(place))]:
            first_place.setdefault(heading, place)
    for heading, place in first_place.items():
        yield (
            f"{place}: the column {heading!r} was ignored, though it looks like a part of the question or "
            'its answer. Say which to read with columns={"text": ..., "choices": [..., ...], "answer": ...}.'
        )


def _contradictions(questions: Mapping[str, Question]) -> Iterator[str]:
    """Questions that differ only in their answers have usually lost a passage. The first pair is named."""
    first_seen: dict[tuple[str, ...], tuple[str, str]] = {}
    for place, question in questions.items():
        if question.answer is not None:
            answer = question.choices[question.answer]
            key = (question.text, *sorted(question.choices))
            first_place, first_answer = first_seen.setdefault(key, (place, answer))
            if answer != first_answer:
                yield (
                    f"{place}: the same question as on {first_place}, {question.text[:60]!r}, with another "
                    'answer. If a further column tells them apart, add it to columns={"text": [..., ...]}.'
                )
                return
