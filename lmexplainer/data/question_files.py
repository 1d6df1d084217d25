"""`read_questions`: from rows to questions."""

from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from . import files
from .answers import WAYS, answer_indices
from .columns import Columns, Roles, checked_columns, field_name, header_test, named_headings
from .doubts import doubts, is_like_choice
from .fields import ANSWER, CHOICES, TEXT, Fields, choice_series, read_fields
from .questions import Question
from .records import Record
from .rows import as_text, distinct_headings, has_header, is_list, read_table

MAX_QUESTIONS = 1_000_000
ROLES = ["id", "text", "choices", "answer"]


def read_questions(
    path: Any,
    *,
    answers: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    answers_file: str | PathLike[str] | None = None,
) -> list[Question]:
    """Read multiple-choice questions, and warn of anything that may have been misread.

    Args:
        path: A JSON Lines, JSON, Parquet, CSV, TSV or xlsx file, a DataFrame, or dicts or `Question`s.
        answers: How answers are written, where an error asks: "label", "text", "from_0" or "from_1".
        columns: Where the "id", "text", "choices" and "answer" are, by name or by position from 0, as in
            `{"text": "item.goal", "choices": ["sol1", "sol2"], "answer": None}`. None reads no column.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        answers_file: A text file with an answer on each line, in order. These replace the rows' answers.
    """
    if answers not in (None, *WAYS):
        raise ValueError(f"answers= must be among {WAYS}, not {answers!r:.60}. A file goes in answers_file=.")
    named = checked_columns(columns, ROLES, several=["text", "choices"])
    if answers_file is not None and named.setdefault("answer", []):
        raise ValueError('Both answers_file= and columns["answer"] give the answers. Leave one out.')

    source = "The given questions"
    if isinstance(path, str | PathLike):
        source, path = str(path), files.existing_file(path, "Give the path of a file of questions.")
    elif is_list(path) and not isinstance(path, pd.DataFrame):
        path = list(islice(path, MAX_QUESTIONS + 1))
        if 0 < len(path) <= MAX_QUESTIONS and not named and all(isinstance(one, Question) for one in path):
            return path
    if answers_file is not None:
        answers_file = files.existing_file(answers_file, "Give a file with one answer on each line.")

    with files.reading(source) as notes:
        rows = _fields_of_rows(path, named, encoding, notes)
        if answers_file is None:
            indices = answer_indices(rows, answers)
        else:
            with files.reading(f"with {answers_file.name}"):
                indices = answer_indices(_with_answers_from(answers_file, rows, encoding), answers)
        questions = [replace(row.question, answer=index) for row, index in zip(rows, indices, strict=True)]
        notes += doubts(rows, questions, named)
    return questions


def _fields_of_rows(source: Any, named: Roles, encoding: str | None, notes: list[str]) -> list[Fields]:
    if isinstance(source, Path):
        files.check_size(source, files.MAX_BYTES_AT_ONCE)
    table = read_table(source, header_test(named, _is_usual_header), encoding, notes)
    rows = [(place, table.row(record)) for place, record in islice(table.records, MAX_QUESTIONS + 1)]
    files.check_limit(len(rows), MAX_QUESTIONS, "questions")
    if rows and rows[0][1] and not has_header(rows[0][1]):
        rows = _given_a_header(rows, named, notes if isinstance(source, Path) else [])
    if not rows:
        raise ValueError("it holds no questions. Each row needs a question and its choices.")

    named = named_headings(named, [row for _, row in rows])
    found: dict[str, Fields] = {}
    for place, row in rows:
        try:
            fields = read_fields(place, row, named, default_id=str(len(found) + 1))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if (first := found.setdefault(fields.question.id, fields)) is not fields:
            raise ValueError(f"{place}: The id {first.question.id!r} is also on {first.place}. Change one.")
    return list(found.values())


def _is_usual_header(names: set[str]) -> bool:
    return not names.isdisjoint(TEXT) and (not names.isdisjoint(CHOICES) or bool(choice_series(names)))


def _given_a_header(rows: list[Record], named: Roles, notes: list[str]) -> list[Record]:
    """No header was recognised. The table may be MMLU's, or positions may point at unusual headings."""
    place, first = rows[0]
    spelled = {position: field_name(str(cell)) for position, cell in first.items()}
    text, choices, answer = ([spelled.get(at, "") for at in named.get(role, [])] for role in ROLES[1:])
    header = [""] * len(first)
    if text and choices:
        if set(text) & set(TEXT) or set(answer) & set(ANSWER) or sum(map(is_like_choice, choices)) > 1:
            header, rows = list(map(as_text, first.values())), rows[1:]
        # A heading taken for an answer fits no choice and is refused, unless it is one of the choices.
        elif not any(answer) or named["answer"][0] in named["choices"]:
            notes.append(f"{place}: read as a question. If it is a header, give its names in columns=.")
    # A first column of ids has no spaces.
    elif spelled.get(5) in ("a", "b", "c", "d") and any(len(str(row[0]).split()) > 1 for _, row in rows):
        header[:6] = ["question", "A", "B", "C", "D", "answer"]
    headings = distinct_headings(header)
    return [(place, dict(zip(headings, row.values(), strict=True))) for place, row in rows]


def _with_answers_from(file: Path, found: list[Fields], encoding: str | None) -> list[Fields]:
    lines = files.read_lines(file, encoding, notes=[])  # an answer that is decoded wrongly fits no choice
    if len(lines) != len(found):
        raise ValueError(f"{len(lines):,} lines for {len(found):,} questions. Give each one line, in order.")
    return [row._replace(place=f"line {at + 1}", answer=lines[at]) for at, row in enumerate(found)]
