"""From rows of any origin to a table of head, relation, tail and weight, with concepts as plain words."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..data.columns import CheckedColumns
from ..data.delimited import Row
from ..data.questions import check_characters
from ..data.records import Record, as_text
from .conceptnet import with_conceptnet_spelling, without_addresses
from .headers import IN_ORDER, ROLES, positions_under, positions_without_header
from .words import name_key

SCHEMA = pa.schema([*((role, pa.string()) for role in ROLES[:3]), ("weight", pa.float64())])
REMEDY = "Each row needs a head, a relation and a tail, and may have a weight."
_BLOCK_ROWS = 500  # few, since Python's strings take many times the room of Arrow's
_OPENING_RECORDS = 1000  # the keys of these are the columns


def finished(blocks: Iterable[pa.Table], most_triples: int, notes: list[str]) -> pa.Table:
    """Join the blocks of any reader, and give up as soon as there are too many triples."""
    kept, count = [SCHEMA.empty_table()], 0
    for block in blocks:
        count += len(block)
        if count > most_triples:
            raise ValueError(f"over {most_triples:,} triples. Keep the part that you need.")
        kept.append(block)
    triples = without_addresses(with_conceptnet_spelling(pa.concat_tables(kept).combine_chunks()), notes)
    _note_alike_relations(pc.unique(triples["relation"]).to_pylist(), notes)
    return triples.filter(pc.not_equal(triples["head"], triples["tail"]))


def _note_alike_relations(relations: list[str], notes: list[str]) -> None:
    """Concepts are matched to text whatever their case, but each spelling of a relation is learnt apart."""
    first_with_key: dict[str, str] = {}
    for relation in relations:
        if (first := first_with_key.setdefault(name_key(relation) or relation, relation)) != relation:
            notes.append(
                f"{first!r} and {relation!r} count as two relations. If they are one, spell it one way."
            )
            return


def blocks_of(rows: Iterable[Row], positions: Mapping[str, int], width: int) -> Iterator[pa.Table]:
    """`positions` says which of a row's cells has which role. A row may have `width` cells."""
    triples = _checked(rows, positions, width)
    while block := list(islice(triples, _BLOCK_ROWS)):
        yield pa.table(list(zip(*block, strict=True)), schema=SCHEMA)


def _checked(rows: Iterable[Row], positions: Mapping[str, int], width: int) -> Iterator[tuple[Any, ...]]:
    padding = [""] * (width + 1)  # for a short row, and for the weight where no column has it
    pick = itemgetter(*(positions.get(role, width) for role in ROLES))
    for place, cells in rows:
        if len(cells) > width and any(cells[width:]):
            raise ValueError(f"{place}: too many cells. Quote any cell with a separator in it. {REMEDY}")
        head, relation, tail, weight = pick(cells + padding)
        if not (head and relation and tail):
            raise ValueError(f"{place}: a cell is missing. {REMEDY}")
        if "\n" in (names := head + relation + tail) and "\t" in names:
            raise ValueError(f"{place}: a name seems to hold several rows. Remove the quote that opens it.")
        if (number := _as_weight(weight)) is None:
            raise ValueError(
                f"{place}: the weight must be empty or a number such as 1.5, not {weight!r:.60}."
            )
        yield head, relation, tail, number


@lru_cache(maxsize=1000)
def _as_weight(text: str) -> float | None:
    if "," in text and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):  # 1,500 could be 1.5 or 1500
        return None
    try:
        number = float(text.replace(",", ".") or 1)
    except ValueError:
        return None
    return None if math.isnan(number) else number


def record_blocks(records: Iterable[Record], columns: CheckedColumns) -> Iterator[pa.Table]:
    return blocks_of(_record_rows(records, columns), IN_ORDER, len(ROLES))


def _record_rows(records: Iterable[Record], columns: CheckedColumns) -> Iterator[Row]:
    """The four cells of each dict, tuple or list, as a text file would have them."""
    records = iter(records)
    opening = list(islice(records, _OPENING_RECORDS))
    # Positions count in the order in which keys first appear, so they mean the same in every row.
    headings = list({heading: None for _, row in opening if isinstance(row, Mapping) for heading in row})
    keys = {role: headings[at] for role, at in positions_under(headings, columns).items()} if headings else {}
    for place, record in chain(opening, records):
        try:
            if keys and isinstance(record, Mapping):
                values = {role: record.get(key) for role, key in keys.items()}
            else:
                values = _by_position(record, columns)
            cells = [as_text(values.get(role)).strip() for role in ROLES]
            check_characters("".join(cells))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if any(cells) and cells[:3] != ROLES[:3]:  # an empty row and a header are left out, as in a file
            yield place, cells


def _by_position(triple: Any, columns: CheckedColumns) -> dict[str, Any]:
    is_sequence = isinstance(triple, Iterable) and not isinstance(triple, str | bytes | Mapping | Set)
    items = list(triple) if is_sequence else []
    if len(items) < 3 or (len(items) > 4 and not columns):
        raise ValueError(
            f'{triple!r:.60} is no triple. Give a list like [("bee", "CapableOf", "fly")]; '
            "a fourth item is the weight."
        )
    positions = positions_without_header(items, columns)
    return {role: items[position] for role, position in positions.items() if position < len(items)}
