"""Find the id, the text, the choices and the answer in one row, whatever its source calls them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .choices import choice_columns, from_columns, from_list, without_letters
from .columns import field_name
from .names import (
    ANSWER,
    CHOICE_COLUMN,
    CHOICES,
    ID,
    LIKE_ANSWER,
    LIKE_CHOICE,
    PASSAGE,
    TEXT,
    UNNAMED,
    how_to_name,
)
from .questions import Question
from .records import as_text

Headings = Mapping[str, list[Any]]  # for each role, the keys of a row that hold it


class Fields(NamedTuple):
    question: Question  # without its answer, since how to read that can depend on the other rows
    answer: str  # as written; empty where absent
    has_labels: bool  # whether the row itself labels its choices
    written_choices: list[str]  # with any "A)" before them
    other_answers: dict[Any, Any]  # further columns of answers, such as MMLU-Pro's letter beside its index
    ignored: list[Any]  # columns that were left out, though they look like a part of the question


def read_fields(row: Mapping[Any, Any], named: Headings, default_id: str) -> Fields:
    """`named` holds the columns that the user named. The others are found by their usual names."""
    row, named = _unnested(row, named)
    headings = {**_usual_headings(row, named), **named}
    if not headings["text"]:
        raise ValueError(f"'question' is missing. {how_to_name(row)}")
    if not headings["choices"]:
        raise ValueError(f"'choices' is missing. {how_to_name(row)}")

    if len(headings["choices"]) == 1:
        labels, values = from_list(row.get(headings["choices"][0]))
    else:
        labels, values = from_columns(row, headings["choices"])
    written = [as_text(value) for value in values]
    while written and not written[-1]:  # a table has as many columns as its longest question needs
        written.pop()
    choices = without_letters(written)
    question = Question(
        id="".join(as_text(row.get(heading)) for heading in headings["id"]).strip() or default_id,
        text=_joined([as_text(row.get(heading)) for heading in headings["text"]]),
        choices=choices,
        labels=[as_text(label).strip() for label in labels[: len(choices)]],
    )
    # Joined datasets have a column of answers for each source, and every row fills one.
    answers = [heading for heading in headings["answer"] if _is_filled(row.get(heading))]
    return Fields(
        question,
        answer=_answer_text(row[answers[0]]) if answers else "",
        has_labels=bool(labels) or choices != written,
        written_choices=written,
        other_answers={heading: row[heading] for heading in answers[1:]},
        ignored=_ignored(row, headings, named),
    )


def _unnested(row: Mapping[Any, Any], named: Headings) -> tuple[Mapping[Any, Any], Headings]:
    """AI2 nests the stem and the choices under "question"."""
    for heading in named.get("text") or _called(row, TEXT)[:1]:
        if isinstance(nested := row.get(heading), Mapping):
            if not _called(nested, TEXT):
                raise ValueError(
                    f"{heading!r} must be some text, not {nested!r:.60}. "
                    "pandas writes JSON by rows with orient='records'."
                )
            row = {**{key: value for key, value in row.items() if key != heading}, **nested}
            if "text" in named:
                texts = [_called(nested, TEXT)[0] if one == heading else one for one in named["text"]]
                named = {**named, "text": texts}
    return row, named


def _called(row: Mapping[Any, Any], names: Iterable[str]) -> list[Any]:
    """The row's own headings for these names, in the order of the names."""
    headings = {field_name(heading): heading for heading in row}
    return [headings[name] for name in names if name in headings]


def _usual_headings(row: Mapping[Any, Any], named: Headings) -> Headings:
    text = _called(row, TEXT)[:1]
    passages = [heading for heading in _called(row, PASSAGE) if isinstance(row[heading], str)]
    return {
        "id": _called(row, ID)[:1],
        "text": passages + text
        if text and _is_filled(row[text[0]])
        else text,  # a passage alone asks nothing
        "choices": named.get("choices") or _usual_choices(row),
        "answer": _called(row, ANSWER),
    }


def _usual_choices(row: Mapping[Any, Any]) -> list[Any]:
    if lists := [heading for heading in _called(row, CHOICES) if row[heading] is not None]:
        return lists[:1]
    columns = choice_columns(row)
    return columns if len(columns) > 1 else []


def _joined(parts: list[str]) -> str:
    """A passage and its question. Some datasets already begin the question with its passage."""
    *passages, question = parts
    passages = [passage.strip() for passage in passages]
    passages = [passage for passage in passages if not question.startswith((f"{passage} ", f"{passage}\n"))]
    return " ".join(filter(None, [*passages, question]))


def _is_filled(value: Any) -> bool:
    if isinstance(value, list | tuple | np.ndarray | Mapping):
        return len(value) > 0
    try:
        return bool(as_text(value).strip())
    except ValueError:  # it holds something, which is refused if it is read
        return True


def _answer_text(answer: Any) -> str:
    if isinstance(answer, list | tuple | np.ndarray):  # AGIEval writes ["B"]
        if len(answer) > 1:
            raise ValueError(f"It has several answers, {answer!r:.60}. Keep one, or remove the question.")
        (answer,) = answer
    if isinstance(answer, float) and answer.is_integer():  # a column of indices with gaps becomes floats
        answer = int(answer)
    return as_text(answer).strip()


def _ignored(row: Mapping[Any, Any], headings: Headings, named: Headings) -> list[Any]:
    """A user who names a role's columns has chosen what to leave out, and is not told."""
    used = [heading for listed in headings.values() for heading in listed]
    ignored = []
    for heading, value in row.items():
        if heading in used:
            continue
        name = field_name(heading)
        is_choice_column = len(name) > 2 and CHOICE_COLUMN.fullmatch(name)
        looks_like = {
            "text": name in TEXT or name in PASSAGE,
            "choices": is_choice_column or LIKE_CHOICE.search(name) or UNNAMED.fullmatch(name),
            "answer": name in ANSWER or LIKE_ANSWER.search(name),
        }
        if any(alike and role not in named for role, alike in looks_like.items()) and _is_filled(value):
            ignored.append(heading)
    return ignored
