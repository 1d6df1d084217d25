"""Open a graph file of any kind as blocks of triples."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from ..data import files
from ..data.columns import CheckedColumns, count_filled, given_names, likely_header, note_skipped_rows
from ..data.delimited import OPENING_ROWS, Row, delimited_rows
from ..data.records import JSON_KINDS, json_rows, parquet_rows
from .conceptnet import dump_blocks, is_dump
from .headers import ROLES, how_to_name, is_header, positions_under, positions_without_header, usual_positions
from .triples import REMEDY, blocks_of, record_blocks

_RDF_KINDS = (".nt", ".nq", ".ttl", ".n3", ".trig", ".rdf", ".owl", ".jsonld")
_RDF_LINE = re.compile(r"@prefix |<\S+> <\S+> .* \.\s*$")
_LONGEST_LINE = 1_000_000


def file_blocks(
    path: Path, columns: CheckedColumns, encoding: str | None, notes: list[str]
) -> Iterator[pa.Table]:
    kind = files.kind_of(path)
    if kind in (".xlsx", ".xls", ".ods"):
        raise ValueError("a spreadsheet is not read as a graph. Save it as CSV.")
    if kind == ".parquet":
        yield from record_blocks(parquet_rows(path), columns)
    elif not columns and is_dump(path):
        yield from dump_blocks(path)
    else:
        yield from _text_blocks(path, columns, encoding, notes)


def _text_blocks(
    path: Path, columns: CheckedColumns, encoding: str | None, notes: list[str]
) -> Iterator[pa.Table]:
    with files.open_text(path, encoding, notes) as file:
        opening = file.read(1000).lstrip("\ufeff").lstrip()
        if files.kind_of(path) in _RDF_KINDS or _RDF_LINE.match(opening.split("\n")[0]):
            raise ValueError(f"RDF is not read. Save the graph as CSV, with names in plain words. {REMEDY}")
        if files.kind_of(path) in JSON_KINDS or re.match(r'[\[{][\s\[{]*"', opening):
            yield from record_blocks(json_rows(files.read_text(path, file.encoding, notes)), columns)
        else:
            file.seek(0)
            rows = delimited_rows(_lines(file), partial(is_header, columns=columns))
            yield from _table_blocks(rows, columns, notes)


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise ValueError(f"line {number}: over {_LONGEST_LINE:,} characters. Give each triple a line.")
        yield line


def _table_blocks(rows: Iterator[Row], columns: CheckedColumns, notes: list[str]) -> Iterator[pa.Table]:
    opening = list(islice(rows, OPENING_ROWS))
    for index, (_, header) in enumerate(opening):
        if is_header(header, columns):
            note_skipped_rows(opening[:index], notes)
            body = _without_repeats(header, chain(opening[index + 1 :], rows))
            yield from blocks_of(body, positions_under(header, columns), len(header))
            return
    if opening:
        yield from _headerless_blocks(opening, rows, columns, notes)


def _headerless_blocks(
    opening: list[Row], rows: Iterator[Row], columns: CheckedColumns, notes: list[str]
) -> Iterator[pa.Table]:
    """No header was recognised, which leaves the order of the columns and the first row in doubt."""
    place, first = likely_header(opening)
    if given_names(columns):
        positions_under(first, columns)  # raises for the name that is missing
    if not columns:
        # "aspirin,type,drug" is a triple if later rows have that relation too.
        if [where for where, cells in opening if "relation" in usual_positions(cells)] == [place]:
            raise ValueError(f"{place}: this header lacks a head or a tail. {how_to_name(first)}")
        if count_filled(first) > len(ROLES):
            raise ValueError(f"{place}: too many cells for a triple. {how_to_name(first)}")
    positions = positions_without_header(first, columns)
    width = max(len(cells) for _, cells in opening) if columns else len(ROLES)
    kept = []
    try:
        for block in blocks_of(chain(opening, rows), positions, width):
            kept.append(block)
            yield block
    except ValueError as error:
        if str(error).startswith(f"{place}:"):  # such as a heading where the weight should be
            raise ValueError(f"{error} {how_to_name(first)}") from None
        raise

    triples = pa.concat_tables(kept)
    heads, relations, tails = (pc.count_distinct(triples[role]).as_py() for role in ROLES[:3])
    if not columns and relations > min(heads, tails):
        raise ValueError(
            f"no header, and its second column does not look like relations. {how_to_name(first)}"
        )
    if len(triples) > 1 and pc.sum(pc.equal(triples["relation"], triples["relation"][0])).as_py() == 1:
        notes.append(
            f"{place}: read as a triple, but no other row has its relation, so it may be a header. If it is, "
            f"give its names in columns=; if not, add a header. {how_to_name(first)}"
        )


def _without_repeats(header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Joined files repeat their header."""
    headings = {heading.casefold() for heading in header}
    for place, cells in rows:
        if cells[0].casefold() not in headings or {cell.casefold() for cell in cells} != headings:
            yield place, cells
        elif [cell.casefold() for cell in cells] != [heading.casefold() for heading in header]:
            raise ValueError(f"{place}: a second header, in another order. Give all rows the same order.")
