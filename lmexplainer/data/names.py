"""What the columns of a file of questions are usually called, as `field_name` spells them."""

import re
from collections.abc import Iterable
from typing import Any

from .columns import columns_found, field_name

# In order of preference. CommonsenseQA's `question_concept` is not among them: a new question has none.
ID = ("id", "qid", "questionid")
PASSAGE = ("context", "passage", "premise", "article", "paragraph")
TEXT = ("question", "questionstem", "stem", "questiontext", "prompt", "query", "text")
CHOICES = ("choices", "options")
ANSWER = (
    *("answerkey", "answeridx", "answerindex", "answer", "correctanswer", "correctchoice", "correctoption"),
    *("correctanswers", "rightanswer", "ans", "correct", "label", "gold", "target", "solution", "key", "cop"),
)
CHOICE_COLUMN = re.compile(r"(choices?|options?|opt?|answers?|ans|endings?|)([a-z]|\d+)")

# A column with such a name is never read on a guess, but its user is told that it was left out.
LIKE_CHOICE = re.compile(r"choice|option(?!al)|distractor|^wrong|^incorrect|^(opt?|ans|answer|ending)\d")
LIKE_ANSWER = re.compile(r"answer|correct|^gold")
UNNAMED = re.compile(r"unnamedcolumn[1-9]\d*")  # not the first, where pandas writes its index


def unnamed(position: int) -> str:
    return f"unnamed column {position}"


def is_usual_header(cells: Iterable[Any]) -> bool:
    names = set(map(field_name, cells))
    marks = {match[2].lstrip("0") or "0" for match in map(CHOICE_COLUMN.fullmatch, names) if match}
    has_choices = not names.isdisjoint(CHOICES) or any(marks >= set(pair) for pair in ("ab", "01", "12"))
    return has_choices and not names.isdisjoint(TEXT)


def how_to_name(headings: Iterable[Any]) -> str:
    return (
        f"{columns_found(headings)} Say which is which, by name or by position, with "
        'columns={"text": ..., "choices": [..., ...], "answer": ...}.'
    )
