"""The filled rows of an xlsx file."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from . import files
from .delimited import OPENING_ROWS, plain_text
from .records import LostCell


def sheet_rows(path: Path, is_header: Callable[[list[Any]], bool]) -> Iterator[tuple[str, list[Any]]]:
    """From the only sheet that holds anything, or else the only one with a header."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > files.MAX_BYTES_AT_ONCE:
                raise ValueError(f"over {files.MAX_BYTES_AT_ONCE:,} bytes. Keep the part that you need.")
        # One reading of a workbook gives its formulas, and another their results.
        with (
            closing(load_workbook(path, read_only=True)) as formulas,
            closing(load_workbook(path, read_only=True, data_only=True)) as results,
        ):
            sheets = list(zip(formulas.worksheets, results.worksheets, strict=True))
            sheets = [sheet for sheet in sheets if any(_filled_rows(*sheet))]
            if len(sheets) > 1:
                sheets = [sheet for sheet in sheets if _has_header(_filled_rows(*sheet), is_header)]
                if len(sheets) != 1:
                    raise ValueError(
                        f"{len(sheets)} of its sheets have a header of questions. Save one sheet alone."
                    )
            for sheet in sheets:
                yield from _filled_rows(*sheet)
    except (BadZipFile, KeyError, ParseError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole .xlsx file ({error}). Save it again.") from error


def _has_header(rows: Iterator[tuple[str, list[Any]]], is_header: Callable[[list[Any]], bool]) -> bool:
    return any(is_header(cells) for _, cells in islice(rows, OPENING_ROWS))


def _filled_rows(formulas: Any, results: Any) -> Iterator[tuple[str, list[Any]]]:
    # Otherwise every row is padded out to the farthest cell that was ever formatted.
    formulas.reset_dimensions()
    results.reset_dimensions()
    for number, (typed, cells) in enumerate(zip(formulas.values, results.rows, strict=True), 1):
        if typed.count(None) == len(typed):
            continue
        width = 1 + max(index for index, value in enumerate(typed) if value is not None)
        row = ["" if typed[index] is None else _text(cells[index], typed[index]) for index in range(width)]
        if any(row):
            yield f"row {number}", row


def _text(cell: Any, typed: Any) -> str | LostCell:
    # A sheet stores 1.50 as 1.5, 50% as 0.5 and 1/2 as a date, and what was typed is gone.
    is_reformatted = cell.data_type in ("n", "d") and cell.number_format not in ("General", "@", "0")
    # pandas stores the text "=A1" as a formula, which has no value.
    has_no_value = cell.value is None and cell.data_type == "n"
    if cell.data_type == "e" or has_no_value or is_reformatted:
        return LostCell(
            f"cell {cell.coordinate}: it holds {typed}, as a date, a formula or a formatted number. "
            "Format the cell as text and type it again."
        )
    text = "" if cell.value is None else unescape(str(cell.value))  # a carriage return is stored as _x000D_
    return plain_text(text).strip()
