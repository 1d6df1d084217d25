"""The forms in which a row can hold its choices."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .columns import field_name
from .names import CHOICE_COLUMN
from .questions import choice_label

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# "(A)", "A)", "A:" or "A.", but not the start of "A.D."
_LETTER_PREFIX = re.compile(r"\s*\(?([A-Za-z])(?:[):]|\.(?![A-Za-z]\.))\s*(\S.*)", re.DOTALL)


def from_list(listed: Any) -> tuple[list[Any], list[Any]]:
    """Labels, if there are any, and choices."""
    if isinstance(listed, str):  # in one cell of a table
        listed = _parse_cell(listed)
    if isinstance(listed, Mapping):
        if "text" not in listed:
            return list(listed), list(listed.values())
        labels = listed.get("label")  # Hugging Face's two lists
        return [] if labels is None else _as_list(labels), _as_list(listed["text"])
    choices = _as_list(listed)
    if all(isinstance(choice, Mapping) and {"label", "text"} <= set(choice) for choice in choices):
        return [choice["label"] for choice in choices], [choice["text"] for choice in choices]
    return [], choices


def _as_list(listed: Any) -> list[Any]:
    if not isinstance(listed, list | tuple | np.ndarray):
        raise ValueError(f"The choices must be a list, not {listed!r:.60}.")
    return list(listed)


def _parse_cell(cell: str) -> Any:
    """JSON, or a list as Python prints it, which is what pandas writes."""
    # Python would read NumPy's ['a' 'b'] as ['ab'].
    if re.search(r'"\s*"|array\(', _QUOTED.sub('"', cell)):
        raise ValueError(
            f"The choices {cell!r:.60} lack their commas, or are a printed NumPy array. "
            'Write ["a", "b"], or read the Parquet file or DataFrame that they came from.'
        )
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    raise ValueError(f'Cannot split the choices {cell!r:.60}. Write ["a", "b"], or give each a column.')


def choice_columns(headings: Iterable[Any]) -> list[Any]:
    """The longest run of headings like A, B, C or option 1, option 2, in order. It may be empty."""
    families: dict[tuple[str, bool], dict[int, Any]] = defaultdict(dict)
    for heading in headings:
        if match := CHOICE_COLUMN.fullmatch(field_name(heading)):
            prefix, mark = match.groups()
            families[prefix, mark.isalpha()][ord(mark) - ord("a") if mark.isalpha() else int(mark)] = heading
    if not families:
        return []
    (prefix, is_lettered), columns = max(families.items(), key=lambda family: len(family[1]))
    if not prefix:  # beside A to D, a column "n" is no choice
        columns = {place: heading for place, heading in columns.items() if place <= len(columns) + 2}
    first = 0 if is_lettered or 0 in columns else 1
    if sorted(columns) != list(range(first, first + len(columns))):
        raise ValueError("The choices' columns have a gap. Name them A, B, C, ... or list them in columns=.")
    return [columns[place] for place in sorted(columns)]


def from_columns(row: Mapping[Any, Any], headings: list[Any]) -> tuple[list[Any], list[Any]]:
    """Letters label their columns. Numbers do not: beside choice1 and choice2, answers are often 0 and 1."""
    matches = [CHOICE_COLUMN.fullmatch(field_name(heading)) for heading in headings]
    letters = [match[2].upper() for match in matches if match and match[2].isalpha()]
    is_lettered = "A" in letters and len(set(letters)) == len(headings)
    return letters if is_lettered else [], [row.get(heading) for heading in headings]


def without_letters(choices: list[str]) -> list[str]:
    """From "A)toast", "B)tea" to "toast", "tea", only if every choice starts with its own letter."""
    texts = []
    for index, choice in enumerate(choices):
        match = _LETTER_PREFIX.fullmatch(choice)
        if not match or match[1].upper() != choice_label(index):
            return choices
        texts.append(match[2])
    return texts
