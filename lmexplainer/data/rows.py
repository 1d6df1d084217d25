"""Open a file of questions as rows, each with the place by which an error can name it."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet

from .delimited import DELIMITERS, delimiter_of
from .fields import CHOICE_COLUMN, field_name, is_field, is_header, is_mmlu_row

Row = tuple[str, Any]  # such as "line 3", and what is there
_MMLU_COLUMNS = ["question", "A", "B", "C", "D", "answer"]


def read_rows(path: Path) -> Iterable[Row]:
    """Errors name a place in the file, and leave it to the caller to name the file."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        try:
            return numbered(pa.parquet.read_table(path).to_pylist())
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"not a whole Parquet file ({error}). Export it again.") from error
    if suffix == ".xlsx":
        return _under_header(list(_sheet_cells(path)))
    if suffix not in (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt"):
        raise ValueError("unknown kind of file. Save it as .jsonl, .json, .parquet, .csv, .tsv or .xlsx.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text. Save the file as UTF-8.") from None
    return json_rows(text) if "json" in suffix else _under_header(list(_delimited_cells(text)))


def numbered(rows: Iterable[Any]) -> list[Row]:
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def json_rows(text: str) -> Iterator[Row]:
    """Objects one after another, or a list of them. Hugging Face writes the first form to .json files too."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while found := re.compile(r"\S").search(text, position):
        line += text.count("\n", position, found.start())
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            place = error.lineno if found.group() == "[" else line
            raise ValueError(f"line {place}: not valid JSON ({error.msg}). Mend or remove it.") from None
        if line == 1 and isinstance(value, dict) and not any(map(is_field, value)):
            value = value.get("data", value.get("questions", value))  # a list in a wrapper
        yield from numbered(value) if line == 1 and isinstance(value, list) else [(f"line {line}", value)]
        line += text.count("\n", found.start(), position)


def _delimited_cells(text: str) -> Iterator[tuple[str, list[str]]]:
    lines = text.split("\n", 50)[:50]
    in_header = (mark for line in lines[:20] for mark in DELIMITERS if is_header(line.split(mark)))
    delimiter = next(in_header, None) or delimiter_of(lines)
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line}: {error}. Put quotes around a cell that has one, and double those inside it."
        ) from None


def _sheet_cells(path: Path) -> Iterator[tuple[str, list[str]]]:
    from openpyxl import load_workbook  # slow to import

    def text(cell: Any) -> str:
        # A sheet stores 1.50 as 1.5, 50% as 0.5 and 1/2 as a date, and what was typed is gone.
        is_reformatted = cell.data_type in ("n", "d") and cell.number_format not in ("General", "@", "0")
        # pandas stores the text "=A1" as a formula, which has no value.
        written = as_written[cell.parent.title][cell.coordinate].value
        is_lost = cell.value is None and cell.data_type == "n" and written is not None
        if cell.data_type == "e" or is_lost or (cell.value is not None and is_reformatted):
            raise ValueError(
                f"cell {cell.coordinate}: it holds {written}, as a date, a formula or a formatted number. "
                "Format the cell as text and type it again."
            )
        return "" if cell.value is None else str(cell.value)

    try:
        sheets = [sheet for sheet in load_workbook(path, data_only=True) if any(map(any, sheet.values))]
        as_written = load_workbook(path)
    except (BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"not a whole .xlsx file ({error}). Save it again.") from error
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if any(map(is_header, sheet.iter_rows(1, 20, values_only=True)))]
        if len(sheets) != 1:
            raise ValueError(f"{len(sheets)} of its sheets have a header of questions. Save one sheet alone.")
    for sheet in sheets:
        header = next(filter(is_header, sheet.iter_rows(1, 20, values_only=True)), ())
        ignored = {column for column, name in enumerate(header, 1) if name and not is_field(name)}
        for number, cells in enumerate(sheet.rows, 1):
            yield (
                f"row {number}",
                [str(cell.value or "") if cell.column in ignored else text(cell) for cell in cells],
            )


def _under_header(table: list[tuple[str, list[str]]]) -> Iterator[Row]:
    """Name each row's cells. Empty rows, and titles above the header, are left out."""
    table = [(place, [cell.replace("\xa0", " ").strip() for cell in cells]) for place, cells in table]
    table = [(place, cells) for place, cells in table if any(cells)]
    if not table:
        return
    start = next((index for index, (_, cells) in enumerate(table[:20]) if is_header(cells)), None)
    header, body = (table[start][1], table[start + 1 :]) if start is not None else _as_mmlu(table)
    names = [field_name(name) for name in header]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"the header has {repeated[0]!r} twice. Rename or remove one.")
    for place, cells in body:
        if any(cells[len(names) :]):
            raise ValueError(
                f"{place}: more cells than the header has. Quote any cell with a separator in it."
            )
        # Otherwise a row that skips a choice would have its answer taken for one.
        if not all(CHOICE_COLUMN.fullmatch(name) for name in names[len(cells) :] if name):
            raise ValueError(
                f"{place}: fewer cells than the header has. Keep the separator of an empty cell."
            )
        if [field_name(cell) for cell in cells] != names:  # joined files repeat their header
            yield place, dict(zip(names, [*cells, *[""] * len(names)], strict=False))


def _as_mmlu(table: list[tuple[str, list[str]]]) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """MMLU has no header. Its first row must be a question, four choices and a letter."""
    start = next((index for index, (_, cells) in enumerate(table) if any(cells[1:])), 0)
    place, cells = table[start]
    has_sentences = any(" " in cells[0] for _, cells in table[start:])  # a column of ids has none
    if not (is_mmlu_row(cells) and has_sentences):
        raise ValueError(f"{place}: expected a header, such as {','.join(_MMLU_COLUMNS)}. Add or rename it.")
    return _MMLU_COLUMNS, table[start:]
