"""Find the id, the text, the choices and the answer in one row, whatever its source calls them."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .questions import Question

# In order of preference. CommonsenseQA's `question_concept` is not among them: a new question has none.
_ID = ("id", "qid", "questionid")
_TEXT = ("question", "questionstem", "stem", "questiontext", "prompt", "query", "text")
_CHOICES = ("choices", "options")
_ANSWER = (
    *("answerkey", "answeridx", "answerindex", "answer", "correctanswer", "correctchoice", "correctoption"),
    *("correctanswers", "rightanswer", "ans", "correct", "label", "gold", "target", "solution", "key", "cop"),
)
CHOICE_COLUMN = re.compile(r"(choices?|options?|opt?|answers?|ans|endings?|)([a-z]|\d+)")


class Fields(NamedTuple):
    question: Question  # without its answer, since how to read that can depend on the other rows
    answer: str  # as written; empty where absent
    has_labels: bool  # whether the row itself labels its choices


@lru_cache(maxsize=1000)
def field_name(name: Any) -> str:
    """One spelling for `Answer key`, `answer_key` and `answerKey`. `Question #` is not `Question`."""
    return re.sub(r"[^\w#]|_", "", str(name)).casefold().lstrip("#")


def is_field(name: Any) -> bool:
    """Whether a column of this name is ever read."""
    name = field_name(name)
    return name in (*_ID, *_TEXT, *_CHOICES, *_ANSWER) or bool(CHOICE_COLUMN.fullmatch(name))


def is_mmlu_row(cells: Sequence[Any]) -> bool:
    return len(cells) > 5 and field_name(cells[5]) in ("a", "b", "c", "d")


def is_header(cells: Sequence[Any]) -> bool:
    if is_mmlu_row(cells) and len(str(cells[0]).split()) > 2:  # a question, though "stem" be a choice
        return False
    names = set(map(field_name, cells))
    has_choices = not names.isdisjoint(_CHOICES) or any(map(CHOICE_COLUMN.fullmatch, names))
    return has_choices and not names.isdisjoint(_TEXT)


def read_fields(written: Mapping[Any, Any], default_id: str) -> Fields:
    row = {field_name(name): value for name, value in written.items()}
    text = _first(row, _TEXT)
    if isinstance(text, Mapping):  # AI2 nests the stem and the choices
        row |= {field_name(name): value for name, value in text.items()}
        text = _first(text, _TEXT)
    if text is None:
        raise ValueError(
            "'question' is missing. Give each row its text under that name. "
            "pandas writes JSON by rows with orient='records'."
        )
    listed = _first(row, _CHOICES)
    labels, choices = _from_columns(row) if listed is None else _from_list(listed)
    while choices and not as_text(choices[-1]):  # a table has as many columns as its longest question needs
        choices.pop()
    question = Question(
        id=as_text(_first(row, _ID)).strip() or default_id,
        text=as_text(text),
        choices=[as_text(choice) for choice in choices],
        labels=[as_text(label).strip() for label in labels[: len(choices)]],
    )
    # Joined datasets have a column of answers for each source, and every row fills one.
    answer = next((row[name] for name in _ANSWER if as_text(row.get(name)).strip()), None)
    if isinstance(answer, float) and answer.is_integer():  # a column of indices with gaps becomes floats
        answer = int(answer)
    return Fields(question, as_text(answer).strip(), has_labels=bool(labels))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if not pd.api.types.is_scalar(value):
        raise ValueError(f"Expected some text, not {value!r:.60}.")
    return "" if pd.isna(value) else str(value)


def _first(row: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((row[name] for name in names if name in row), None)


def _from_list(listed: Any) -> tuple[list[Any], list[Any]]:
    """Labels, if there are any, and choices."""
    if isinstance(listed, str):  # in one cell of a table
        listed = _parse_cell(listed)
    if isinstance(listed, Mapping):
        if "text" in listed:  # Hugging Face's two lists
            return list(listed.get("label", [])), list(listed["text"])
        return list(listed), list(listed.values())
    if not isinstance(listed, list | tuple | np.ndarray):
        raise ValueError(f"The choices must be a list, not {listed!r:.60}.")
    if all(isinstance(choice, Mapping) and {"label", "text"} <= set(choice) for choice in listed):
        return [choice["label"] for choice in listed], [choice["text"] for choice in listed]
    return [], list(listed)


def _parse_cell(cell: str) -> Any:
    """JSON, or a list as Python prints it, which is what pandas writes."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(cell)
    raise ValueError(f'Cannot split the choices {cell!r:.60}. Write ["a", "b"], or give each a column.')


def _from_columns(row: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
    """Letters label their columns. Numbers do not: beside choice1 and choice2, answers are often 0 and 1."""
    families: dict[tuple[str, bool], dict[int, Any]] = defaultdict(dict)
    for name, value in row.items():
        if match := CHOICE_COLUMN.fullmatch(name):
            prefix, mark = match.groups()
            families[prefix, mark.isalpha()][ord(mark) - ord("a") if mark.isalpha() else int(mark)] = value
    if not families:
        raise ValueError("'choices' is missing. Give a list under that name, or columns A, B, C, ...")
    (prefix, is_lettered), columns = max(families.items(), key=lambda family: len(family[1]))
    if not prefix:  # beside A to D, a column "n" is no choice
        columns = {place: value for place, value in columns.items() if place <= len(columns) + 2}
    first = 0 if is_lettered or 0 in columns else 1
    if sorted(columns) != list(range(first, first + len(columns))):
        raise ValueError("The choices' columns have a gap. Name them A, B, C, ... or 1, 2, 3, ...")
    labels = [chr(ord("A") + place) for place in range(len(columns))] if is_lettered else []
    return labels, [columns[place] for place in sorted(columns)]
