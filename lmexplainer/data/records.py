"""From a file of any kind to its records: a list of cells for each row of a table, or a dict."""

import csv
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from . import files

Record = tuple[str, Any]  # a place, such as "line 3", and what is there
IsHeader = Callable[[list[Any]], bool]
OPENING_ROWS = 50  # a header is looked for among these
_NOT_BLANK = re.compile(r"[^\s\ufeff]")  # joined files have a byte-order mark each
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def file_records(file: Path, is_header: IsHeader, encoding: str | None, notes: list[str]) -> Iterator[Record]:
    kind = files.kind_of(file)
    if kind == ".xlsx":
        yield from (record for record in numbered(_sheet(file, is_header)) if record[1])
    elif kind == ".parquet":
        with parquet_file(file) as parquet:
            yield from numbered(row for batch in parquet.iter_batches(1000) for row in batch.to_pylist())
    else:
        with files.open_text(file, encoding, notes) as text:
            opening = text.read(100_000).lstrip("\ufeff")
            text.seek(0)
            if kind in (".json", ".jsonl", ".ndjson") or re.match(r'\s*[\[{][\s\[{]*"', opening):
                files.check_size(file, files.MAX_BYTES_AT_ONCE)
                yield from _json_records(text.read(), is_header)
            else:
                yield from _table_records(text, _separator(opening, is_header))


def numbered(records: Iterable[Any]) -> Iterator[Record]:
    return ((f"row {number}", record) for number, record in enumerate(records, 1))


def _separator(opening: str, is_header: IsHeader) -> str:
    """The one that gives a header, or else the one that cuts the most lines into three cells, or two."""
    fits = {}
    for mark in "\t;,|":
        reader = csv.reader(opening.split("\n"), delimiter=mark, skipinitialspace=True)
        rows = list(islice(filter(any, reader), OPENING_ROWS))
        if any(map(is_header, rows)):
            return mark
        widths = np.array([len(row) for row in rows] or [0])
        quotes_left = sum(cell.count('"') for row in rows for cell in row)
        fits[mark] = np.mean(widths > 2), np.mean(widths > 1), -quotes_left
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if best == "\t" or fits[best][1] < 0.5:  # most lines are then one cell
        return "\t"
    if fits[best] == fits[second]:
        raise ValueError(f"both {best!r} and {second!r} could separate its cells. Add a header to say which.")
    return best


def _table_records(lines: Iterator[str], separator: str) -> Iterator[Record]:
    number = 1
    while line := next(lines, "").lstrip("\ufeff"):
        cells, line_count = line.split(separator), 1
        if '"' in line:
            lines, ahead = tee(lines)  # a quoted cell may go on over further lines
            reader = csv.reader(chain([line], ahead), delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, line_count, lines = next(reader), reader.line_num, ahead
            except csv.Error as error:
                if separator != "\t":
                    raise ValueError(f"line {number}: {error}. Close or double its quotes.") from None
                # Many programs quote nothing between tabs, so a quote that encloses no cell is ordinary.
                cells = [_unquoted(cell.strip()) for cell in cells]
                del ahead, reader  # or `tee` would keep every further line for them
        if any(cells := list(map(str.strip, cells))):
            yield f"line {number}", cells
        number += line_count


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _json_records(text: str, is_header: IsHeader) -> Iterable[Record]:
    """Values one after another, or one list of them, which may be wrapped in an object."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    records: list[Record] = []
    start, end, line = 0, 0, 1
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"line {line}: not valid JSON ({error}). Fix or remove it.") from None
        records.append((f"line {line}", value))
    if len(records) == 1 and isinstance(value, dict) and not is_header(list(value)):
        lists = [inner for inner in value.values() if _holds_records(inner)]
        value = _only_table(lists, is_header) or value
    return numbered(value) if len(records) == 1 and _holds_records(value) else records


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict | list) for item in value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader keeps the last value of a repeated key, without a word."""
    record = dict(pairs)
    for key, value in pairs:
        if record[key] is not value and record[key] != value:
            raise ValueError(f"an object has the key {key!r} twice")
    return record


def _only_table(tables: list[list[Any]], is_header: IsHeader) -> list[Any] | None:
    """Among a workbook's sheets or an object's lists: the only one, or else the only one with a header."""
    if len(tables := list(filter(any, tables))) > 1:
        tables = [table for table in tables if any(is_header(list(row)) for row in table[:OPENING_ROWS])]
    return tables[0] if len(tables) == 1 else None


@contextmanager
def parquet_file(file: Path) -> Iterator[Any]:
    try:
        with pa.parquet.ParquetFile(file) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"not a whole Parquet file ({error}). Export it again.") from error


def _sheet(file: Path, is_header: IsHeader) -> list[list[Any]]:
    try:
        with ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        files.check_limit(size, files.MAX_BYTES_AT_ONCE, "bytes")
        # One reading of a workbook gives what was typed, and another the results of its formulas.
        with (
            closing(load_workbook(file, read_only=True)) as typed,
            closing(load_workbook(file, read_only=True, data_only=True)) as results,
        ):
            sheets = list(map(_sheet_rows, typed.worksheets, results.worksheets))
    except (BadZipFile, KeyError, SyntaxError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole .xlsx file ({error}). Save it again, or as CSV.") from error
    if not (rows := _only_table(sheets, is_header)):
        raise ValueError("none or several of its sheets hold a table. Save one sheet alone.")
    width = max(map(len, rows))
    return [row and row + [""] * (width - len(row)) for row in rows]


def _sheet_rows(typed: Any, results: Any) -> list[list[Any]]:
    typed.reset_dimensions()  # or every row is padded out to the farthest cell that was ever formatted
    results.reset_dimensions()
    rows = (list(map(_cell_text, *row)) for row in zip(typed.values, results.rows, strict=True))
    return [row if any(row) else [] for row in rows]


def _cell_text(typed: Any, cell: Any) -> str | ValueError:
    """A sheet stores 1.50 as 1.5 and 1/2 as a date. Such a cell is an error, but only if it is read."""
    if typed is None:
        return ""
    is_reformatted = cell.data_type in ("n", "d") and cell.number_format not in ("General", "@", "0")
    has_no_value = cell.data_type == "e" or (cell.data_type == "n" and cell.value is None)
    if is_reformatted or has_no_value:
        problem = f"cell {cell.coordinate} holds {typed}, as a date, a formula or a formatted number."
        return ValueError(f"{problem} Format the cell as text and type it again.")
    return "" if cell.value is None else unescape(str(cell.value)).strip()  # a line break may be _x000D_
