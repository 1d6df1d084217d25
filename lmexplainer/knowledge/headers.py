"""Find which columns of a graph's table hold its heads, relations, tails and weights."""

from collections.abc import Sequence
from typing import Any

from ..data.columns import CheckedColumns, columns_found, field_name, given_names, has_names, position_of

ROLES = ["head", "relation", "tail", "weight"]
IN_ORDER = {role: position for position, role in enumerate(ROLES)}
# In order of preference: beside "subject", "source" is a provenance, and Gephi's "Type" only says "Directed".
_USUAL_NAMES = {
    "head": "head subject headentity entity1 node1 h source start from",
    "relation": "relation predicate relationship relationtype rel r edge edgetype label type",
    "tail": "tail object tailentity entity2 node2 t target end to",
    "weight": "weight",
}


def usual_positions(headings: Sequence[Any], taken: Sequence[int] = ()) -> dict[str, int]:
    """The position of each role that has one of its usual names, outside the columns already taken."""
    names = ["" if index in taken else field_name(heading) for index, heading in enumerate(headings)]
    positions = {}
    for role, usual in _USUAL_NAMES.items():
        if name := next((name for name in usual.split() if name in names), None):
            positions[role] = names.index(name)
    return positions


def is_header(cells: Sequence[Any], columns: CheckedColumns) -> bool:
    if names := given_names(columns):
        return has_names(cells, names)
    return usual_positions(cells).keys() >= set(ROLES[:3])


def positions_under(headings: Sequence[Any], columns: CheckedColumns) -> dict[str, int]:
    """The columns that the user named, and the others by their usual names."""
    positions = {role: position_of(column, headings) for role, (column,) in columns.items()}
    for role, position in usual_positions(headings, list(positions.values())).items():
        if role not in positions:
            positions[role] = position_of(field_name(headings[position]), list(map(field_name, headings)))
    return _checked(positions, headings)


def positions_without_header(cells: Sequence[Any], columns: CheckedColumns) -> dict[str, int]:
    if not columns:
        return IN_ORDER
    return _checked({role: position_of(column, cells) for role, (column,) in columns.items()}, cells)


def _checked(positions: dict[str, int], headings: Sequence[Any]) -> dict[str, int]:
    if missing := [role for role in ROLES[:3] if role not in positions]:
        raise ValueError(f"no column holds the {missing[0]}. {how_to_name(headings)}")
    if len(set(positions.values())) < len(positions):
        raise ValueError("columns= gives one column two roles. Give each a column of its own.")
    return positions


def how_to_name(headings: Sequence[Any]) -> str:
    return (
        f"{columns_found(headings)} Say which is which, by name or by position, with "
        'columns={"head": ..., "relation": ..., "tail": ...}.'
    )
