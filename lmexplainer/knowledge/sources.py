"""From what a user names as a graph to its compiled folder in the cache."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..data import downloads
from ..data.columns import CheckedColumns, Columns, checked_columns
from ..data.datasets import SAMPLE_DIR
from ..data.files import check_encoding, existing_file, kind_of, naming, refuse_if_larger
from ..data.records import frame_rows, numbered, opening_parquet
from ..storage import cached_stage, file_sha256, reading_cache
from .conceptnet import is_dump
from .graph_files import file_blocks
from .headers import ROLES
from .store import write_store
from .triples import REMEDY, SCHEMA, finished, record_blocks
from .words import LEMMATISER

MAX_FILE_BYTES = 2 * 10**9  # four times ConceptNet's whole dump
MAX_TRIPLES = 50_000_000
_SAVED_SCHEMA = SCHEMA.set(3, pa.field("weight", pa.float32()))
_GIVEN = "The given triples"


def compile_source(
    source: Any, *, columns: Columns | None = None, encoding: str | None = None, **unknown: Any
) -> tuple[Path, str]:
    """The folder of the compiled graph, and the graph's name.

    Args:
        source: "conceptnet", "sample", the path of a file, a DataFrame, or a list of triples.
        columns: Where the "head", "relation", "tail" and "weight" are, by name or by position from 0.
            Whatever it leaves out is found by its usual name.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
    """
    if unknown:
        raise ValueError(
            f"Unknown option {next(iter(unknown))}= for a graph. Choose from: columns, encoding."
        )
    check_encoding(encoding)
    named = checked_columns(columns, ROLES)
    if not isinstance(source, str | PathLike):
        triples = _given_triples(source, columns=columns)
        return _compiled(_GIVEN, _checksum(triples), lambda notes: triples), "triples"
    if source in ("conceptnet", "sample") and (named or encoding):
        raise ValueError(f"columns= and encoding= are for your own files. Leave them out for {source!r}.")
    if source == "conceptnet":
        dump = downloads.CONCEPTNET  # a user cannot mend it, so no notes are kept
        return _compiled(source, dump.sha256, lambda _: _read(dump.fetch(), {}, None, notes=[])), "conceptnet"

    path = SAMPLE_DIR / "triples.tsv" if source == "sample" else source
    file = existing_file(path, "Give 'conceptnet', 'sample' or a file of triples.")
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(
            f"{file} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}. Keep the part that you need."
        )
    key = [file_sha256(file), kind_of(file), named, encoding]
    folder = _compiled(str(file), key, lambda notes: _read(file, named, encoding, notes))
    return folder, "sample" if source == "sample" else file.name


def _given_triples(triples: Any, *, columns: Columns | None = None) -> pa.Table:
    """The table of head, relation, tail and weight that a file with these rows would give. It may be empty.

    Args:
        triples: (head, relation, tail) or (head, relation, tail, weight) for each; or dicts, or a DataFrame.
        columns: As in `compile_source`.
    """
    if not isinstance(triples, Iterable) or isinstance(triples, str | bytes | Mapping):
        raise ValueError(f'Expected triples, as in [("bee", "CapableOf", "fly")], not {triples!r:.60}.')
    named = checked_columns(columns, ROLES)
    notes: list[str] = []
    with naming(_GIVEN):
        if not isinstance(triples, pd.DataFrame):
            records = numbered(triples)
        elif isinstance(triples.columns, pd.RangeIndex):  # made from plain tuples, it has no names
            records = numbered(triples.itertuples(index=False, name=None))
        else:
            records = frame_rows(triples)
        table = finished(record_blocks(records, named), MAX_TRIPLES, notes)
    for note in notes:
        warnings.warn(f"{_GIVEN}, {note}", stacklevel=3)
    return table


def _checksum(triples: pa.Table) -> str:
    checksum = hashlib.sha256()
    for batch in triples.to_batches(10_000):
        checksum.update(json.dumps(batch.to_pydict()).encode())
    return checksum.hexdigest()


def _read(path: Path, columns: CheckedColumns, encoding: str | None, notes: list[str]) -> pa.Table:
    with naming(str(path)):
        if kind_of(path) == ".parquet":
            with opening_parquet(path) as file:
                if file.metadata.num_rows > MAX_TRIPLES:
                    raise ValueError(f"over {MAX_TRIPLES:,} triples. Keep the part that you need.")
                # Names that `KnowledgeGraph.save` wrote are final: cleaning them could change the hash.
                if not columns and file.schema_arrow.equals(_SAVED_SCHEMA) and not file.schema_arrow.metadata:
                    return file.read()
        elif columns or not is_dump(path):  # the dump unpacks to 10 GB, of which little is kept
            # Counting lines takes a second, where reading them would take minutes. One more is the header.
            refuse_if_larger(path, MAX_FILE_BYTES, most_lines=MAX_TRIPLES + 1)
        return finished(file_blocks(path, columns, encoding, notes), MAX_TRIPLES, notes)


def _compiled(source: str, key: Any, read: Callable[[list[str]], pa.Table]) -> Path:
    def build(folder: Path) -> None:
        notes: list[str] = []
        triples = read(notes)
        if not len(triples):
            raise ValueError(f"{source} holds no triples between two different concepts. {REMEDY}")
        write_store(triples, folder)
        (folder / "notes.json").write_text(json.dumps(notes))

    folder = cached_stage("graphs", [LEMMATISER, key], build)
    with reading_cache(folder):  # a doubt about the file holds every time that it is loaded
        notes = json.loads((folder / "notes.json").read_text())
    for note in notes:
        warnings.warn(f"{source}, {note}", stacklevel=4)
    return folder
