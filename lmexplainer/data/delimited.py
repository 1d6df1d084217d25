"""What every reader and writer of CSV and TSV here must agree on."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

OPENING_ROWS = 50  # a header is looked for among these
_SEPARATORS = "\t;,"
_BYTE_ORDER_MARK = "\ufeff"  # joined files have one each
_QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = tuple[str, list[str]]  # a place, such as "line 3", and the cells there


def delimited_rows(lines: Iterable[str], is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows that hold anything, cut at tabs, semicolons or commas."""
    lines, ahead = tee(lines)
    opening = islice((line.lstrip(_BYTE_ORDER_MARK) for line in ahead if line.strip()), OPENING_ROWS)
    separator = _separator(list(opening), is_header)
    del ahead, opening  # or `tee` would keep every line for them
    number = 1
    while line := next(lines, ""):
        further_lines = 0
        if line.isascii() and '"' not in line:  # nearly every line of a large graph
            cells = line.split(separator)
        else:
            cells, lines, further_lines = _quoted_row(line.lstrip(_BYTE_ORDER_MARK), lines, separator, number)
            cells = list(map(plain_text, cells))
        cells = list(map(str.strip, cells))
        if any(cells):
            yield f"line {number}", cells
        number += 1 + further_lines


def _separator(lines: list[str], is_header: Callable[[list[str]], bool]) -> str:
    """The one that gives a header, or else the one that cuts the most lines into three cells."""
    for line in lines:
        for mark in _SEPARATORS:
            if is_header(next(csv.reader([line[:10_000]], delimiter=mark, skipinitialspace=True))):
                return mark
    unquoted = [line if "\t" in line else _QUOTED.sub("", line) for line in lines]
    lines_cut = {mark: sum(line.count(mark) >= 2 for line in unquoted) for mark in _SEPARATORS}
    if lines_cut[","] == lines_cut[";"] > lines_cut["\t"]:
        raise ValueError(
            "both commas and semicolons could separate its cells. Add a header row to say which."
        )
    return max(_SEPARATORS, key=lambda mark: (lines_cut[mark], sum(mark in line for line in unquoted)))


def _quoted_row(
    line: str, lines: Iterator[str], separator: str, number: int
) -> tuple[list[str], Iterator[str], int]:
    """The row that starts on `line`, the lines after that row, and how many further lines it took."""
    lines, ahead = tee(lines)
    reader = csv.reader(chain([line], ahead), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader), ahead, reader.line_num - 1
    except csv.Error as error:
        if separator != "\t":
            raise ValueError(
                f"line {number}: {error}. Put quotes around a cell that has one, and double those inside it."
            ) from None
    # Many programs quote nothing between tabs, so there a quote that encloses no cell is an ordinary one.
    cells = [cell.strip() for cell in line.split("\t")]
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells], lines, 0


def plain_text(text: str) -> str:
    """One spelling for what looks the same: line ends, no-break spaces, and accents as macOS stores them."""
    return unicodedata.normalize("NFC", _plain_newlines(text).replace("\xa0", " "))


def _plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
