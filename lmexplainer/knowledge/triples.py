"""From rows to a table of head, relation, tail and weight, in the source's own words."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..data.columns import Roles, called, header_test, how_to_name, named_headings
from ..data.files import check_limit
from ..data.records import Record
from ..data.rows import Row, as_text, has_header, read_table
from .relations import VERBS, canonical_relation

PARTS = ["head", "relation", "tail"]
SCHEMA = pa.schema([*((part, pa.string()) for part in PARTS), ("weight", pa.float64())])
# In order of preference: beside "subject", "source" is a provenance, and Gephi's "Type" only says "Directed".
_USUAL_NAMES = {
    "head": "head subject headentity entity1 node1 h source start from",
    "relation": "relation predicate relationship relationtype rel r edge edgetype label type",
    "tail": "tail object tailentity entity2 node2 t target end to",
    "weight": "weight",
}
_MOST_CHARACTERS = 1_000_000  # of a triple's names
_BLOCK_ROWS = 500  # few, since Python's strings take many times the room of Arrow's


def read_triples(source: Any, named: Roles, encoding: str | None, notes: list[str], most: int) -> pa.Table:
    table = read_table(source, header_test(named, is_usual_header), encoding, notes)
    if not (opening := list(islice(table.records, _BLOCK_ROWS))):
        return SCHEMA.empty_table()
    rows = [table.row(record) for _, record in opening]
    headings = _headings(rows, named)
    records: Iterator[Record] = chain(opening, table.records)
    if table.headings:
        positions = list(map(table.headings.index, headings))
    else:
        records = ((place, [row.get(heading, "") for heading in headings]) for place, row in records)
        records = (record for record in records if list(map(str, record[1])) != headings)  # a stray header
        positions = list(range(len(headings)))

    blocks, count = [], 0
    while block := list(islice(records, _BLOCK_ROWS)):
        check_limit(count := count + len(block), most, "triples")
        blocks.append(_triples(block, positions))
    triples = pa.concat_tables(blocks).combine_chunks()
    if isinstance(source, Path) and triples and not has_header(rows[0]):
        _check_order(triples, opening[0][0], rows[0], named, notes)
    return triples


def _check_order(table: pa.Table, place: str, first: Row, named: Roles, notes: list[str]) -> None:
    """A file with no header leaves the order of its columns in doubt, and its first row too."""
    heads, relations, tails = (pc.unique(table[part]) for part in PARTS)
    ends = min(heads, tails, key=len)
    are_relations = all(canonical_relation(end.as_py()) in VERBS for end in ends)
    if not named and len(ends) < len(relations) and (are_relations or 2 * len(ends) <= len(relations)):
        raise ValueError(f"no header, and the second column seems no relation. {how_to_name(first, PARTS)}")
    if not place.endswith(" 1"):
        notes.append(f"what is above {place} was left out. If it is a triple, separate its cells.")
    recurs = [pc.index(table[part], table[part][0], start=1).as_py() > 0 for part in PARTS]
    if len(table) > 1 and not any(recurs):
        if not named and called(_USUAL_NAMES["relation"].split(), dict.fromkeys(map(str, first.values()))):
            raise ValueError(f"{place}: this header lacks a head or a tail. {how_to_name(first, PARTS)}")
        notes.append(
            f"{place}: read as a triple, but it shares nothing with other rows, so it may be a header. "
            "Make the header head,relation,tail, or give its names in columns=."
        )


def is_usual_header(names: set[str]) -> bool:
    return all(names.intersection(_USUAL_NAMES[part].split()) for part in PARTS)


def _headings(rows: list[Row], named: Roles) -> list[Any]:
    """Of the head, the relation, the tail and, if there is one, the weight."""
    found = named_headings(named, rows)
    taken = list(chain(*found.values()))
    free = {heading: cell for row in rows for heading, cell in row.items() if heading not in taken}
    if not named and not has_header(free):
        last_filled = max((int(at) for row in rows for at, cell in row.items() if str(cell)), default=0)
        found = {role: [at] for at, role in enumerate(_USUAL_NAMES)} if last_filled in (2, 3) else {}
    for role, names in _USUAL_NAMES.items():
        found.setdefault(role, called(names.split(), free))
    if missing := [part for part in PARTS if not found[part]]:
        raise ValueError(f"no column holds the {missing[0]}. {how_to_name(rows[0], PARTS)}")
    if len(set(taken)) < len(taken):
        raise ValueError("columns= gives one column two roles. Give each a column of its own.")
    return [found[role][0] for role in _USUAL_NAMES if found[role]]


def _triples(block: list[Record], positions: list[int]) -> pa.Table:
    """A column at a time, which is quick. Only where that fails are the rows read one by one."""
    try:
        columns = [_texts([cells[position] for _, cells in block]) for position in positions]
        parts, weights = columns[:3], columns[3] if columns[3:] else [""] * len(block)
        names = "".join(map("".join, parts))
        if not names and not any(weights):
            return SCHEMA.empty_table()
        if not all(map(all, parts)):
            raise ValueError("a cell is missing. Each row needs a head, a relation and a tail.")
        if ("\n" in names and "\t" in names) or len(names) > _MOST_CHARACTERS:
            raise ValueError("a name seems to hold several rows. Remove any quote that opens it.")
        return pa.table([*parts, list(map(_as_weight, weights))], schema=SCHEMA)
    except ValueError as error:
        if len(block) == 1:
            raise ValueError(f"{block[0][0]}: {error}") from None
    return pa.concat_tables(_triples([record], positions) for record in block)


def _texts(cells: list[Any]) -> list[str]:
    with suppress(TypeError):  # raised unless all are strings
        if as_text(joined := "".join(cells)) == joined:
            return list(map(str.strip, cells))
    return [as_text(cell).strip() for cell in cells]


@lru_cache(maxsize=1000)
def _as_weight(text: str) -> float:
    is_ambiguous = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text)  # 1,500 could be 1.5 or 1500
    with suppress(ValueError):
        if not is_ambiguous and not math.isnan(weight := float(text.replace(",", ".") or 1)):
            return weight
    raise ValueError(f"the weight must be a number such as 1.5, not {text!r:.60}. Fix it, or give columns=.")
