"""Rows whose values come with their names: JSON, Parquet and DataFrames."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from .delimited import plain_text

Record = tuple[str, Any]  # a place, such as "line 3", and what is there
JSON_KINDS = (".jsonl", ".ndjson", ".json")
_NOT_BLANK = re.compile(r"[^\s\ufeff]")  # joined files have a byte-order mark each


@dataclass(frozen=True)
class LostCell:
    """A sheet's cell that no longer has what was typed. That is an error only if its column is read."""

    problem: str


def numbered(rows: Iterable[Any]) -> Iterator[Record]:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def json_rows(text: str) -> Iterator[Record]:
    """Objects one after another, or a list of them. Hugging Face writes the first form to .json files too."""
    decoder, position, line = json.JSONDecoder(object_pairs_hook=_without_repeats), 0, 1
    while found := _NOT_BLANK.search(text, position):
        is_first = position == 0
        line += text.count("\n", position, found.start())
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            place = error.lineno if found.group() == "[" else line
            raise ValueError(f"line {place}: not valid JSON ({error.msg}). Mend or remove it.") from None
        except RecursionError:
            raise ValueError(
                f"line {line}: nested too deeply. Write one plain object for each row."
            ) from None
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        if is_first and isinstance(value, dict) and not _NOT_BLANK.search(text, position):
            wrapped = value.get("data", value.get("questions"))
            value = wrapped if _is_list_of(wrapped, dict) else value
        if is_first and (value == [] or _is_list_of(value, dict) or _is_list_of(value, list)):
            yield from numbered(value)
        else:
            yield f"line {line}", value
        line += text.count("\n", found.start(), position)


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader keeps the last value of a repeated key, without a word."""
    row = dict(pairs)
    for key, value in pairs:
        if row[key] is not value and row[key] != value:
            raise ValueError(f"An object has the key {key!r} twice. Rename or remove one.")
    return row


def parquet_rows(path: Path) -> Iterator[Record]:
    with opening_parquet(path) as file:
        yield from numbered(row for batch in file.iter_batches(1000) for row in batch.to_pylist())


@contextmanager
def opening_parquet(path: Path) -> Iterator[Any]:
    try:
        with pa.parquet.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"not a whole Parquet file ({error}). Export it again.") from error


def frame_rows(frame: pd.DataFrame) -> Iterator[Record]:
    names = list(frame.columns)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"the header has {repeated!r} twice. Rename or remove one.")
    rows = frame.itertuples(index=False, name=None)
    return numbered(dict(zip(names, row, strict=True)) for row in rows)


def as_text(value: Any) -> str:
    """One value as a cell of a text file would have it. A gap is empty."""
    if isinstance(value, str):
        return plain_text(value)
    if isinstance(value, LostCell):
        raise ValueError(value.problem)
    if isinstance(value, bytes) or not pd.api.types.is_scalar(value):
        raise ValueError(f"Expected some text, not {value!r:.60}.")
    return "" if pd.isna(value) else str(value)
