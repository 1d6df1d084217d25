"""Which column holds what: as the user says in `columns=`, or else by its usual name."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any

from .records import IsHeader
from .rows import Column, Row, has_header, is_list

Columns = Mapping[str, Column | Iterable[Column] | None]  # as a user writes it
Roles = dict[str, list[Column]]  # the columns of each role, such as "text" or "head"


@lru_cache(maxsize=1000)
def field_name(heading: Any) -> str:
    """One spelling for `Answer key`, `answer_key` and `answerKey`. `Question #` is not `Question`."""
    return re.sub(r"[^\w#]|_", "", str(heading)).casefold().lstrip("#")


def checked_columns(columns: Any, roles: list[str], several: Iterable[str] = ()) -> Roles:
    """Only the roles in `several` may have more than one column. None gives a role no column."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or set(columns) - set(roles):
        raise ValueError(f"columns must be a dict with keys among {', '.join(roles)}, not {columns!r:.60}.")
    named = {}
    for role, given in columns.items():
        listed = list(given) if is_list(given) else [] if given is None else [given]
        are_columns = [isinstance(one, str | Integral) and not str(one).startswith("-") for one in listed]
        if not all(are_columns) or given is True or (len(listed) > 1 and role not in several):
            raise ValueError(f"columns[{role!r}] must be a name or a position from 0, not {given!r:.60}.")
        named[role] = [one if isinstance(one, str) else int(one) for one in listed]
    return named


def header_test(named: Roles, is_usual: Callable[[set[str]], bool]) -> IsHeader:
    """A header has all the names that the user gave or, if there are none, the usual ones."""
    given = {field_name(one) for listed in named.values() for one in listed if isinstance(one, str)}
    fits = given.issubset if given else is_usual
    return lambda cells: fits({field_name(str(cell)) for cell in cells})


def called(names: Iterable[str], row: Row) -> list[Column]:
    """The row's own headings for those of `names` that it has, in the order of the names."""
    return list(_called(tuple(names), tuple(row)))


@lru_cache(maxsize=1000)  # nearly all rows of a file have the same headings
def _called(names: tuple[str, ...], headings: tuple[Column, ...]) -> list[Column]:
    spelled = [field_name(heading) if isinstance(heading, str) else None for heading in headings]
    found = [name for name in map(field_name, names) if name in spelled]
    if twice := [name for name in found if spelled.count(name) > 1]:
        raise ValueError(f"the header has {twice[0]!r} twice. Rename one, or give its position in columns=.")
    return [headings[spelled.index(name)] for name in found]


def named_headings(named: Roles, rows: list[Row]) -> Roles:
    """Positions count in the order in which headings first appear, so they mean the same in every row."""
    first: Row = dict.fromkeys(heading for row in rows for heading in row) | rows[0]

    def heading(column: Column) -> Column:
        if found := list(first)[column:] if isinstance(column, int) else called([column], first):
            return found[0]
        raise ValueError(f"there is no column {column!r}. {how_to_name(first, named)}")

    return {role: list(map(heading, listed)) for role, listed in named.items()}


def how_to_name(row: Row, roles: Iterable[str]) -> str:
    """The end of an error: what was found, and how to say which is which."""
    found = [str(cell if isinstance(heading, int) else heading)[:60] for heading, cell in row.items()]
    if not has_header(row) and not any(found[1:]):
        return f"It is no table, since nothing separates cells in {''.join(found)!r}. Save it as CSV."
    listed = ", ".join(f"{at}: {heading!r}" for at, heading in enumerate(found[:40]) if heading)
    example = ", ".join(f'"{role}": ...' for role in roles)
    return f"The columns found are {listed}. Give their names or positions in columns={{{example}}}."
