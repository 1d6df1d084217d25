"""What every reader and writer of CSV and TSV here must agree on."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

OPENING_ROWS = 50  # a header is looked for among these
_SEPARATORS = "\t;,"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = tuple[str, list[str]]  # a place, such as "line 3", and the cells there


def delimited_rows(lines: Iterable[str], is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows that hold anything, cut at tabs, semicolons or commas."""
    # Joined files have a byte-order mark each, and text from the web has no-break spaces.
    lines = (line.lstrip("\ufeff").replace("\xa0", " ") for line in lines)
    lines, ahead = tee(lines)
    separator = _separator(list(islice((line for line in ahead if line.strip()), OPENING_ROWS)), is_header)
    del ahead  # or `tee` would keep every line for it
    number = 1
    while (line := next(lines, None)) is not None:
        if '"' in line:
            cells, lines, further_lines = _quoted_row(line, lines, separator, number)
        else:
            cells, further_lines = line.split(separator), 0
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


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def inert(cell: str) -> str:
    """Text that stays one cell of a CSV file, and that a spreadsheet does not run as a formula."""
    cell = plain_newlines(cell)  # writers may leave a lone "\r" unquoted, and readers end the row there
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
