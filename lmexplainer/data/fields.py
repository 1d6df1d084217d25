"""Find the id, the text, the choices and the answer in one row, whatever its source calls them."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product, takewhile
from string import ascii_lowercase
from typing import Any, NamedTuple

from .columns import Roles, called, field_name, how_to_name
from .questions import Question, choice_label
from .rows import NO_CELL, Column, Row, as_text, is_list

# The usual names, in order of preference, as `field_name` spells them.
ID = ("id", "qid", "questionid")
PASSAGE = ("context", "passage", "premise", "article", "paragraph", "story")
TEXT = ("question", "questionstem", "stem", "questiontext", "prompt", "query", "text")
CHOICES = ("choices", "options", "questionchoices")
ANSWER = (
    *("answerkey", "answeridx", "answerindex", "answer", "correctanswer", "correctchoice", "correctoption"),
    *("correctanswers", "rightanswer", "ans", "correct", "label", "gold", "target", "solution", "key", "cop"),
)
_PREFIXES = ("", "choice", "choices", "option", "options", "op", "opt", "answer", "answers", "ans", "ending")
_MARKS = (ascii_lowercase, range(100), range(1, 101))
_SERIES = [[f"{prefix}{mark}" for mark in marks] for prefix, marks in product(_PREFIXES, _MARKS)]
_LETTER_OF = {f"{prefix}{mark}": mark.upper() for prefix, mark in product(_PREFIXES, ascii_lowercase)}
# "(A)", "A)", "A:" or "A.", but not the start of "A.D."
_LETTERED = re.compile(r"\s*\(?([A-Za-z])(?:[):]|\.(?![A-Za-z]\.))\s*(\S.*)", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class Fields(NamedTuple):
    place: str
    question: Question  # without its answer, since how to read that can depend on the other rows
    answer: str  # as written; empty where absent
    other_answers: dict[Column, str]  # such as MMLU-Pro's letter beside its index
    written_choices: list[str]  # with any "A)" before them
    has_labels: bool  # whether each choice came with its label
    unused: Row


def read_fields(place: str, row: Row, named: Roles, default_id: str) -> Fields:
    """`named` holds the columns that the user named. The others are found by their usual names."""
    columns = _columns(row, named)
    cells = {role: [row.get(heading) for heading in headings] for role, headings in columns.items()}
    text = _joined(list(map(as_text, cells["text"])))
    own_labels, written = _labelled_choices(cells["choices"])
    labels = own_labels or _column_letters(columns["choices"])
    choices = written if labels else _without_letters(written)
    id = "".join(map(as_text, cells["id"])).strip() or default_id

    # Joined datasets have a column of answers for each source, and every row fills one.
    filled = [heading for heading in columns["answer"] if is_filled(row.get(heading))]
    used = tuple(f"{heading}." for headings in columns.values() for heading in headings)
    return Fields(
        place,
        Question(id, text, choices, labels=labels[: len(choices)]),
        answer=_answer_text(row[filled[0]]) if filled else "",
        other_answers={heading: str(row[heading]).strip() for heading in filled[1:]},
        written_choices=written,
        has_labels=bool(own_labels) or choices != written,
        unused={heading: cell for heading, cell in row.items() if not f"{heading}.".startswith(used)},
    )


def _columns(row: Row, named: Roles) -> Roles:
    text = called(TEXT, row)[:1] if "text" not in named else []
    passages = [heading for heading in called(PASSAGE, row) if text and isinstance(row[heading], str)]
    lists = [heading for heading in called(CHOICES, row) if row[heading] is not None]
    columns = {
        "id": called(ID, row)[:1],
        "text": passages + text,
        "choices": named.get("choices") or lists[:1] or _series_in(row),
        "answer": called(ANSWER, row) if "answer" not in named else [],
        **named,
    }
    columns["text"] = [f"{one}.stem" if f"{one}.stem" in row else one for one in columns["text"]]  # AI2's
    if not columns["text"] or not columns["choices"]:
        problem = "it has no choices, and needs 2 or more" if columns["text"] else "its form is unknown"
        raise ValueError(f"{problem}. {how_to_name(row, ['text', 'choices', 'answer'])}")
    # Only choices may be left off the end, or a row that skips one would have its answer taken for it.
    left_off = [heading for heading in row if row[heading] is NO_CELL and heading not in columns["choices"]]
    if any(isinstance(heading, str) or heading in columns["answer"] for heading in left_off):
        raise ValueError("fewer cells than the header has. Keep the separator of an empty cell.")
    return columns


def choice_series(headings: Iterable[Any]) -> list[str]:
    """The series, such as a, b, c, ... or option1, option2, ..., that the most headings belong to, if any."""
    names = {field_name(heading) for heading in headings}
    begun = [series for series in _SERIES if series[0] in names and series[1] in names]
    return max(begun, key=lambda series: len(names.intersection(series)), default=[])


def _series_in(row: Row) -> list[Column]:
    series = choice_series(row)
    run = list(takewhile(lambda name: called([name], row), series))
    if called(series[len(run) : len(run) + 3], row):  # but beside A to D, a column "n" is no choice
        raise ValueError("The choices' columns have a gap. Name them A, B, C, ... or list them in columns=.")
    return called(run, row)


def _labelled_choices(cells: list[Any]) -> tuple[list[str], list[str]]:
    """The labels, if each choice comes with one, and the choices."""
    labels: Any = []
    choices: Any
    if len(cells) > 1:
        choices = [choice for cell in cells for choice in (cell if is_list(cell) else [cell])]
    else:
        choices = _parsed(cells[0]) if isinstance(cells[0], str) else cells[0]
    if isinstance(choices, Mapping) and "text" in choices:  # Hugging Face's two lists
        labels, choices = choices.get("label"), choices["text"]
    elif isinstance(choices, Mapping):  # MedQA's
        labels, choices = choices.keys(), choices.values()
    if not is_list(choices):
        raise ValueError(f'The choices must be a list such as ["a", "b"], not {choices!r:.60}.')
    if all(isinstance(choice, Mapping) and {"label", "text"} <= set(choice) for choice in choices):
        labels, choices = [choice["label"] for choice in choices], [choice["text"] for choice in choices]
    written = list(map(as_text, choices))
    while written and not written[-1]:  # a table has as many columns as its longest question needs
        written.pop()
    return [as_text(label).strip() for label in labels] if isinstance(labels, Iterable) else [], written


def _parsed(cell: str) -> Any:
    """JSON, or a list as Python prints it, which is what pandas writes."""
    if re.search(r'"\s*"|array\(', _QUOTED.sub('"', cell)):  # Python would read ['a' 'b'] as ['ab']
        raise ValueError(f'The choices {cell!r:.60} lack commas, as NumPy prints them. Write ["a", "b"].')
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    return cell


def _column_letters(headings: list[Column]) -> list[str]:
    """Letters label their columns. Numbers do not: beside choice1 and choice2, answers are often 0 and 1."""
    letters = [_LETTER_OF.get(field_name(heading), "") for heading in headings]
    return letters if "A" in letters and len(set(letters) - {""}) == len(headings) > 1 else []


def _without_letters(choices: list[str]) -> list[str]:
    """From "A)toast", "B)tea" to "toast", "tea", only if every choice starts with its own letter."""
    matches = [_LETTERED.fullmatch(choice) for choice in choices]
    texts = [match[2] for at, match in enumerate(matches) if match and match[1].upper() == choice_label(at)]
    return texts if len(texts) == len(choices) else choices


def _joined(parts: list[str]) -> str:
    """Passages and their question. Some datasets already begin the question with its passage."""
    *passages, question = parts
    passages = [one for one in map(str.strip, passages) if not question.startswith((f"{one} ", f"{one}\n"))]
    return " ".join(filter(None, [*passages, question])) if question.strip() else question


def is_filled(cell: Any) -> bool:
    with suppress(ValueError):  # then it holds something, which is refused if it is read
        return len(cell) > 0 if is_list(cell) else bool(as_text(cell).strip())
    return True


def _answer_text(cell: Any) -> str:
    answer, *others = cell if is_list(cell) else [cell]  # AGIEval writes ["B"]
    if others:
        raise ValueError(f"It has several answers, {cell!r:.60}. Keep one, or remove the question.")
    is_whole = isinstance(answer, float) and answer.is_integer()  # a column of indices with gaps has floats
    return as_text(int(answer) if is_whole else answer).strip()
