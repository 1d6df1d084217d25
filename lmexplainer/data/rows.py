"""From a file, a DataFrame or a list to a table: headings, and rows of cells under them."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .records import OPENING_ROWS, IsHeader, Record, file_records, numbered

Column = str | int  # a heading or, where there is none, a position counted from 0
Row = dict[Column, Any]
NO_CELL = type("NoCell", (str,), {})()  # fills up a short row: an empty string, but not "" itself


class Table(NamedTuple):
    headings: list[Column]  # empty where each record is a dict, and has its own
    records: Iterator[Record]

    def row(self, record: Any) -> Row:
        return dict(zip(self.headings, record, strict=False)) if self.headings else record


def read_table(source: Any, is_header: IsHeader, encoding: str | None, notes: list[str]) -> Table:
    if isinstance(source, Path):
        records = file_records(source, is_header, encoding, notes)
    elif isinstance(source, pd.DataFrame):
        records = numbered(source.itertuples(index=False, name=None))
        if not isinstance(source.columns, pd.RangeIndex):
            headings = distinct_headings(list(map(str, source.columns)))
            records = ((place, dict(zip(headings, cells, strict=True))) for place, cells in records)
    elif is_list(source):
        records = numbered(source)
    else:
        raise ValueError(f"{source!r:.60}: expected a path, a DataFrame, or a list of dicts or of tuples.")

    opening = list(islice(records, OPENING_ROWS))
    if opening and is_list(opening[0][1]):
        return _under_header(opening, records, is_header, notes)
    return Table([], ((place, _flattened(place, record)) for place, record in chain(opening, records)))


def _flattened(place: str, record: Any) -> Row:
    """{"a": {"b": 1}} gets the further column "a.b"."""
    if not isinstance(record, Mapping):
        raise ValueError(f"{place}: expected a dict or a tuple, like the other rows, not {record!r:.60}.")
    items = [(str(heading), value) for heading, value in record.items()]
    for heading, value in items:  # the list grows, and so reaches any depth
        if isinstance(value, dict):
            items += [(f"{heading}.{key}", inner) for key, inner in value.items()]
    return dict(items)


def _under_header(
    opening: list[Record], rest: Iterator[Record], is_header: IsHeader, notes: list[str]
) -> Table:
    """Titles above the table are left out."""
    table = [[str(cell) for cell in cells] if is_list(cells) else [] for _, cells in opening]
    filled = [len(cells) - cells.count("") for cells in table]
    header = next(filter(is_header, table), [])
    start = table.index(header) if header else next((at for at, count in enumerate(filled) if count > 1), 0)
    if max(filled[:start], default=0) > 2:
        notes.append(f"{opening[start][0]}: rows above this header were left out. Move or remove them.")
    # At least four columns, since the first rows of a graph may leave their weights off.
    headings = distinct_headings(header or [""] * max(4, *map(len, table)))
    return Table(headings, _body(chain(opening[start:], rest), header, len(headings)))


def _body(records: Iterator[Record], header: list[str], width: int) -> Iterator[Record]:
    """Rows of at least `width` cells, without the header, which joined files repeat."""
    spelled = [heading.casefold() for heading in header]
    padding = [NO_CELL] * width
    for place, cells in records:
        if not isinstance(cells, list):
            cells = list(cells) if is_list(cells) else [cells]
        if len(cells) < width:
            cells = cells + padding
        elif len(cells) > width and any(map(str, cells[width:])):
            raise ValueError(f"{place}: too many cells. Quote any cell with a separator in it.")
        if str(cells[0]).casefold() in spelled:
            if (repeated := [str(cell).casefold() for cell in cells[:width]]) == spelled:
                continue
            if sorted(repeated) == sorted(spelled):
                raise ValueError(f"{place}: a second header, in another order. Give all rows the same order.")
        yield place, cells


def distinct_headings(header: list[str]) -> list[Column]:
    """Spaces keep a repeated heading apart, so that it can be refused by name but picked by position."""
    return [cell + " " * header[:at].count(cell) if cell else at for at, cell in enumerate(header)]


def has_header(row: Row) -> bool:
    return any(isinstance(heading, str) for heading in row)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def as_text(value: Any) -> str:
    """A cell as text, with one spelling for line ends, spaces and accents. A gap is empty."""
    if isinstance(value, str):
        plain = value.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
        return unicodedata.normalize("NFC", plain)
    if isinstance(value, ValueError):  # a sheet's cell that no longer has what was typed
        raise value
    if isinstance(value, bytes) or not pd.api.types.is_scalar(value):
        hint = " pandas writes JSON by rows with orient='records'." if isinstance(value, dict) else ""
        raise ValueError(f"Expected some text, not {value!r:.60}.{hint}")
    return "" if pd.isna(value) else str(value)
