"""From what a user names as a graph to its compiled folder in the cache."""

import json
import re
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..data import downloads, files
from ..data.columns import Columns, Roles, checked_columns
from ..data.datasets import SAMPLE_DIR
from ..data.records import parquet_file
from ..storage import cached_stage, digest, file_sha256, reading_cache
from .conceptnet import is_dump, read_dump, without_addresses
from .relations import canonical_relation
from .store import write_store
from .triples import SCHEMA, read_triples
from .words import LEMMATISER, name_key

MAX_FILE_BYTES = 2 * 10**9  # four times ConceptNet's whole dump
MAX_TRIPLES = 50_000_000
READER_VERSION = 2  # raise it when the same file comes to give other triples
_SAVED_SCHEMA = SCHEMA.set(3, pa.field("weight", pa.float32()))
_CODE = re.compile(r"""[(\[{<"'].*[)\]}>"']|[^{]*\{.*\}.*""", re.DOTALL)


def compile_source(
    source: Any, *, columns: Columns | None = None, encoding: str | None = None
) -> tuple[Path, str]:
    """The folder of the compiled graph, and the graph's name. `KnowledgeGraph.load` has the arguments."""
    named = checked_columns(columns, SCHEMA.names)
    if not isinstance(source, str | PathLike):
        with files.reading("The given triples") as notes:
            triples = _cleaned(read_triples(source, named, None, notes, MAX_TRIPLES), notes)
            key: Any = [digest(batch.to_pydict()) for batch in triples.to_batches(10_000)]
            return _compiled(key, lambda _: triples, notes), "triples"
    if source in ("conceptnet", "sample") and (named or encoding):
        raise ValueError(f"columns= and encoding= are for your own files. Leave them out for {source!r}.")
    if source == "conceptnet":
        dump = downloads.CONCEPTNET  # a user cannot fix it, so its notes are not shown
        return _compiled(dump.sha256, lambda notes: _read(dump.fetch(), {}, None, notes), []), "conceptnet"

    path = SAMPLE_DIR / "triples.tsv" if source == "sample" else source
    file = files.existing_file(path, "Give 'conceptnet', 'sample' or a file of triples.")
    with files.reading(str(file)) as notes:
        files.check_limit(file.stat().st_size, MAX_FILE_BYTES, "bytes")
        key = [file_sha256(file), files.kind_of(file), named, encoding]
        folder = _compiled(key, partial(_read, file, named, encoding), notes)
    return folder, "sample" if source == "sample" else file.name


def _compiled(key: Any, read: Callable[[list[str]], pa.Table], notes: list[str]) -> Path:
    def build(folder: Path) -> None:
        first_notes: list[str] = []
        write_store(read(first_notes), folder)
        (folder / "notes.json").write_text(json.dumps(first_notes))

    folder = cached_stage("graphs", [READER_VERSION, LEMMATISER, key], build)
    with reading_cache(folder):  # a doubt about the file holds every time that it is loaded
        notes += json.loads((folder / "notes.json").read_text())
    return folder


def _read(file: Path, named: Roles, encoding: str | None, notes: list[str]) -> pa.Table:
    if files.kind_of(file) == ".parquet":
        with parquet_file(file) as parquet:
            files.check_limit(parquet.metadata.num_rows, MAX_TRIPLES, "triples")
            # Names that `KnowledgeGraph.save` wrote are final: cleaning them could change the hash.
            if not named and parquet.schema_arrow.equals(_SAVED_SCHEMA) and not parquet.schema_arrow.metadata:
                return parquet.read()
    elif not named and is_dump(file):  # it unpacks to 10 GB, of which little is kept
        return _cleaned(read_dump(file, MAX_TRIPLES), notes)
    else:  # counting lines takes a second, where reading them would take minutes
        files.check_size(file, MAX_FILE_BYTES, most_lines=MAX_TRIPLES + 1)
    return _cleaned(read_triples(file, named, encoding, notes, MAX_TRIPLES), notes)


def _cleaned(triples: pa.Table, notes: list[str]) -> pa.Table:
    """With one name for each known relation, words for addresses, and no triple from a concept to itself."""
    names = [*triples["head"][:1000].to_pylist(), *triples["tail"][:1000].to_pylist()]
    if len(code := list(filter(_CODE.fullmatch, names))) > len(names) / 2:
        raise ValueError(f"its names are mostly code, as in {code[0]!r:.60}. Export them as plain words.")

    written = pc.unique(triples["relation"])
    relations = [canonical_relation(name.removeprefix("/r/")) for name in written.to_pylist()]
    first_spelling: dict[str, str] = {}
    for relation in relations:
        if (first := first_spelling.setdefault(name_key(relation) or relation, relation)) != relation:
            notes.append(f"{first!r} and {relation!r} count as two relations. If they are one, spell it so.")
            break
    column = pa.array(relations, pa.string()).take(pc.index_in(triples["relation"], written))
    triples = without_addresses(triples.set_column(1, "relation", column), notes)
    if not (triples := triples.filter(pc.not_equal(triples["head"], triples["tail"]))):
        raise ValueError(" ".join(["it holds no triples between two different concepts. Add some.", *notes]))
    return triples
