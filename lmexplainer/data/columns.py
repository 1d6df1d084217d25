"""The `columns=` argument, with which a user says which column holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from .questions import is_whole_number

Column = str | int  # a name, or a position counted from 0
Columns = Mapping[str, Column | Sequence[Column]]  # as a user writes it
CheckedColumns = dict[str, list[Column]]


@lru_cache(maxsize=1000)
def field_name(name: Any) -> str:
    """One spelling for `Answer key`, `answer_key` and `answerKey`. `Question #` is not `Question`."""
    return re.sub(r"[^\w#]|_", "", str(name)).casefold().lstrip("#")


def checked_columns(columns: Any, roles: Sequence[str], several: Sequence[str] = ()) -> CheckedColumns:
    """A list of columns for each role that was given. Only the roles in `several` may have more than one."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns must be a dict with keys among {', '.join(roles)}, not {columns!r:.60}.")
    checked = {}
    for role, given in columns.items():
        if role not in roles:
            raise ValueError(f"Unknown key {role!r} in columns. Choose from: {', '.join(roles)}.")
        listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str | set) else [given]
        if not listed or (len(listed) > 1 and role not in several) or not all(map(_is_column, listed)):
            or_list = ", or a list of those" if role in several else ""
            raise ValueError(
                f"columns[{role!r}] must be a name or a position from 0{or_list}, not {given!r:.60}."
            )
        checked[role] = [column if isinstance(column, str) else int(column) for column in listed]
    return checked


def _is_column(column: Any) -> bool:
    return isinstance(column, str) or (is_whole_number(column) and column >= 0)


def given_names(columns: CheckedColumns) -> list[str]:
    """Without the positions."""
    return [column for listed in columns.values() for column in listed if isinstance(column, str)]


def has_names(cells: Sequence[Any], names: Iterable[str]) -> bool:
    return set(map(field_name, names)) <= set(map(field_name, cells))


def position_of(column: Column, headings: Sequence[Any]) -> int:
    if isinstance(column, int):
        matches = [column] if column < len(headings) else []
    else:
        exact = [index for index, heading in enumerate(headings) if heading == column]
        alike = [index for index, heading in enumerate(headings) if field_name(heading) == field_name(column)]
        matches = exact or alike
    if not matches:
        raise ValueError(f"there is no column {column!r}. {columns_found(headings)} Correct columns=.")
    if len(matches) > 1:
        raise ValueError(f"the header has {column!r} twice. Rename one, or give its position in columns=.")
    return matches[0]


def columns_found(headings: Iterable[Any]) -> str:
    """A sentence for an error, with the position by which `columns=` can name each."""
    found = [f"{index}: {str(heading)[:60]!r}" for index, heading in enumerate(headings) if heading != ""]
    return f"The columns found are {', '.join(found[:40]) or 'none'}{', ...' if found[40:] else ''}."


def likely_header(opening: Sequence[tuple[str, list[Any]]]) -> tuple[str, list[Any]]:
    """The row whose cells an error lists: the first that is more than a title."""
    return max(opening, key=lambda row: min(count_filled(row[1]), 3))


def count_filled(cells: Sequence[Any]) -> int:
    return sum(cell != "" for cell in cells)


def note_skipped_rows(above_header: Sequence[tuple[str, list[Any]]], notes: list[str]) -> None:
    if places := [place for place, cells in above_header if count_filled(cells) >= 3]:
        notes.append(f"{places[0]}: left out, since it is above the header. Move it down or remove it.")
