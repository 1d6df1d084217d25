"""Open a file of questions as rows of named values, each with the place by which an error can name it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from . import files
from .columns import (
    CheckedColumns,
    count_filled,
    field_name,
    given_names,
    has_names,
    likely_header,
    note_skipped_rows,
    position_of,
)
from .delimited import OPENING_ROWS, delimited_rows
from .names import ANSWER, CHOICE_COLUMN, LIKE_CHOICE, TEXT, how_to_name, is_usual_header, unnamed
from .records import JSON_KINDS, Record, json_rows, parquet_rows
from .sheets import sheet_rows

_MMLU_COLUMNS = ["question", "A", "B", "C", "D", "answer"]


def read_rows(
    path: Path, columns: CheckedColumns, encoding: str | None, notes: list[str]
) -> Iterator[Record]:
    kind = files.kind_of(path)
    if kind in JSON_KINDS:
        yield from json_rows(files.read_text(path, encoding, notes))
    elif kind == ".parquet":
        yield from parquet_rows(path)
    elif kind == ".xlsx":
        rows = sheet_rows(path, partial(_is_header, columns=columns))
        yield from _under_header(rows, columns, notes, is_sheet=True)
    elif kind in (".csv", ".tsv", ".txt"):
        files.refuse_if_larger(path, files.MAX_BYTES_AT_ONCE)
        with files.open_text(path, encoding, notes) as lines:
            rows = delimited_rows(lines, lambda cells: _is_header(cells, columns) or _is_mmlu_row(cells))
            yield from _under_header(rows, columns, notes, is_sheet=False)
    else:
        raise ValueError("unknown kind of file. Save it as .jsonl, .json, .parquet, .csv, .tsv or .xlsx.")


def _is_mmlu_row(cells: list[Any]) -> bool:
    return len(cells) > 5 and field_name(cells[5]) in ("a", "b", "c", "d")


def _is_header(cells: list[Any], columns: CheckedColumns) -> bool:
    if names := given_names(columns):
        return has_names(cells, names)
    if _is_mmlu_row(cells) and len(str(cells[0]).split()) > 2:  # a question, though "stem" be a choice
        return False
    return is_usual_header(cells)


def _under_header(
    rows: Iterator[tuple[str, list[Any]]], columns: CheckedColumns, notes: list[str], is_sheet: bool
) -> Iterator[Record]:
    """Name each row's cells. Titles above the header are left out."""
    opening = list(islice(rows, OPENING_ROWS))
    if not opening:
        return
    header, start = _find_header(opening, columns, notes)
    names = _distinct_names(header, columns)
    choices = [names[position_of(column, header)] for column in columns.get("choices", [])]
    spelled_header = _spelled(header)
    for place, cells in chain(opening[start:], rows):
        if _spelled(cells) == spelled_header:  # joined files repeat their header
            continue
        if not is_sheet:  # a sheet's cells cannot slip into the wrong column
            _check_width(place, cells, names, choices)
        row = dict.fromkeys(names, "")
        for index, cell in enumerate(cells):
            if cell:
                row[names[index] if index < len(names) else unnamed(index)] = cell
        yield place, row


def _spelled(cells: Iterable[Any]) -> list[str]:
    return [field_name(cell) for cell in cells if cell]


def _check_width(place: str, cells: list[str], names: list[str], choices: list[str]) -> None:
    if any(cells[len(names) :]):
        raise ValueError(f"{place}: more cells than the header has. Quote any cell with a separator in it.")
    # Only choices may be left off the end. Otherwise a row that skips one would have its answer taken for it.
    for index, name in enumerate(names[len(cells) :], len(cells)):
        is_choice = name in choices or CHOICE_COLUMN.fullmatch(field_name(name))
        is_spare = name == unnamed(index) and not choices  # as after a header that ends in a separator
        if not is_choice and not is_spare:
            raise ValueError(
                f"{place}: fewer cells than the header has. Keep the separator of an empty cell."
            )


def _distinct_names(header: list[Any], columns: CheckedColumns) -> list[str]:
    """A heading may be repeated only where `columns` picks that column by its position."""
    positions = {column for listed in columns.values() for column in listed}
    names, taken = [], set()
    for index, heading in enumerate(header):
        is_repeated = field_name(heading) in taken
        if is_repeated and index not in positions:
            raise ValueError(f"the header has {field_name(heading)!r} twice. Rename or remove one.")
        names.append(str(heading) if heading and not is_repeated else unnamed(index))
        if field_name(heading):
            taken.add(field_name(heading))
    return names


def _find_header(
    opening: list[tuple[str, list[Any]]], columns: CheckedColumns, notes: list[str]
) -> tuple[list[Any], int]:
    """The headings, and the index of the first row that holds a question."""
    for index, (_, cells) in enumerate(opening):
        if _is_header(cells, columns):
            note_skipped_rows(opening[:index], notes)
            return cells, index + 1
    place, cells = likely_header(opening)
    start = opening.index((place, cells))
    for name in given_names(columns):
        position_of(name, cells)  # raises for the one that is missing
    if "text" in columns and "choices" in columns:
        return _header_by_position(opening, columns, notes)
    # MMLU has no header. Its first row must be a question, four choices and a letter.
    has_sentences = any(" " in str(row[0]) for _, row in opening[start:])  # a column of ids has none
    if _is_mmlu_row(cells) and not any(cells[6:]) and has_sentences:
        return _MMLU_COLUMNS, start
    raise ValueError(f"{place}: expected a header, such as {','.join(_MMLU_COLUMNS)}. {how_to_name(cells)}")


def _header_by_position(
    opening: list[tuple[str, list[Any]]], columns: CheckedColumns, notes: list[str]
) -> tuple[list[Any], int]:
    """Positions do not say whether the table's first row is a header or a question."""
    start = next((index for index, (_, cells) in enumerate(opening) if count_filled(cells) > 1), 0)
    place, cells = opening[start]
    spelled = {
        role: [field_name(cells[int(column)]) for column in listed if int(column) < len(cells)]
        for role, listed in columns.items()
    }
    if (
        any(name in TEXT for name in spelled["text"])
        or any(name in ANSWER for name in spelled.get("answer", []))
        or sum(bool(LIKE_CHOICE.search(name)) for name in spelled["choices"]) > 1
    ):
        return cells, start + 1
    # A heading taken for an answer fits no choice and is refused, unless it is itself one of the choices.
    if not any(spelled.get("answer", [])) or columns["answer"][0] in columns["choices"]:
        notes.append(f"{place}: read as a question. If it is a header, give its names in columns=.")
    return [""] * max(len(row) for _, row in opening), start
