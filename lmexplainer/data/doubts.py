"""Signs that questions were misread, though they could be read."""

import re
from typing import Any

from .answers import meanings
from .columns import Roles, field_name
from .fields import ANSWER, PASSAGE, TEXT, Fields, is_filled
from .questions import Question

_LIKE_CHOICE = re.compile(r"choice|option(?!al)|distractor|^wrong|^incorrect|^(opt?|ans|answer|ending)\d")
_ENTITY = re.compile(r"&(?:#\d+|#x[\da-fA-F]+|[A-Za-z]{2,8});")
_IGNORED = "the column {!r} was ignored, though it may matter. Say which to read with columns=."
_ENTITIES = "it has {}. Unless it is about HTML, decode the questions and choices with html.unescape."
_CONTRADICTS = 'the same question as on {}, with another answer. Add any passage to "text" in columns=.'


def doubts(rows: list[Fields], questions: list[Question], named: Roles) -> list[str]:
    """Each is named once, at its first place."""
    found: dict[Any, str] = {}
    answered: dict[tuple[str, ...], tuple[str, str]] = {}
    for row, question in zip(rows, questions, strict=True):
        others = row.other_answers.items()
        ignored = [
            heading for heading, other in others if question.answer not in meanings(other, row).values()
        ]
        ignored += [heading for heading, cell in row.unused.items() if _may_matter(heading, cell, named)]
        for heading in ignored:
            found.setdefault(heading, f"{row.place}: " + _IGNORED.format(heading))
        if entities := sorted(set(_ENTITY.findall(" ".join([question.text, *question.choices])))):
            found.setdefault(_ENTITIES, f"{row.place}: " + _ENTITIES.format(" ".join(entities)))
        if question.answer is not None:  # questions that differ only in their answers have lost a passage
            answer = question.choices[question.answer]
            first = answered.setdefault((question.text, *sorted(question.choices)), (row.place, answer))
            if answer != first[1]:
                found.setdefault(_CONTRADICTS, f"{row.place}: " + _CONTRADICTS.format(first[0]))
    return list(found.values())


def is_like_choice(name: str) -> bool:
    return bool(_LIKE_CHOICE.search(name))


def _may_matter(heading: str | int, cell: Any, named: Roles) -> bool:
    """A user who names a role's columns has chosen what to leave out, and is not told."""
    if isinstance(cell, dict):  # its keys are columns of their own
        return False
    name = field_name(heading)
    is_long_text = isinstance(cell, str) and cell.count(" ") >= 5
    is_unnamed = isinstance(heading, int) and heading > 0  # pandas writes its index in the first
    looks_like = {
        "text": name in TEXT or name in PASSAGE or is_long_text,
        "choices": is_like_choice(name) or is_unnamed,
        "answer": name in ANSWER or re.search("answer|correct|^gold", name),
    }
    return any(alike and role not in named for role, alike in looks_like.items()) and is_filled(cell)
