"""The knowledge graph: named concepts, and the triples between them."""

from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..storage import cached_stage, reading_cache, write_file
from .sources import compile_source
from .store import NameIndex, Store, hash_base_names, hash_keys, is_conceptnet, read_store
from .words import LEMMATISER, name_key

Triple = tuple[str, str, str]


class KnowledgeGraph:
    """Concepts and triples are numbered from 0. Triples are sorted by head, and keep their own relation."""

    def __init__(self, store: Store, name: str) -> None:
        arrays, summary = store
        self.name = name
        self.hash: str = summary["hash"]
        self.relations: list[str] = summary["relations"]
        counts = zip(self.relations, summary["relation_counts"], strict=True)
        self.relation_counts: dict[str, int] = dict(sorted(counts, key=lambda item: -item[1]))
        self.head, self.relation, self.tail = arrays["head"], arrays["relation"], arrays["tail"]  # [edges]
        self.weight = arrays["weight"]
        self.triple_starts = arrays["triple_starts"]  # [nodes + 1]: each head's range of triples
        self.neighbour_starts = arrays["neighbour_starts"]  # [nodes + 1]: each concept's range of ...
        self.neighbours = arrays["neighbours"]  # ... distinct neighbours, in either direction
        self.index = NameIndex(arrays["key_hashes"], arrays["key_concepts"], summary["longest_name"])
        self._name_starts, self._name_bytes = arrays["name_starts"], arrays["name_bytes"]
        self.is_conceptnet = is_conceptnet(self.relation_counts, self.num_nodes)

    @classmethod
    def load(cls, source: Any, **options: Any) -> "KnowledgeGraph":
        """Open a graph. docs/formats.md lists the forms that a file may take.

        Args:
            source: "conceptnet" (downloaded on first use), "sample", the path of a file, a DataFrame,
                or a list of triples. A loaded graph comes back as it is.
            columns: where the "head", "relation", "tail" and "weight" are, by name or by position from 0.
            encoding: that of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        """
        if isinstance(source, KnowledgeGraph):
            return source
        folder, name = compile_source(source, **options)
        return cls(read_store(folder), name)

    @property
    def num_nodes(self) -> int:
        return len(self._name_starts) - 1

    @property
    def num_edges(self) -> int:
        return len(self.head)

    @cached_property
    def names(self) -> pa.Array:
        """Of all concepts, in the order of their ids, which is alphabetical."""
        buffers = pa.py_buffer(self._name_starts), pa.py_buffer(self._name_bytes)
        return pa.LargeStringArray.from_buffers(self.num_nodes, *buffers).cast(pa.string())

    @cached_property
    def base_names(self) -> np.ndarray:
        """[nodes]: a hash that the spellings of one concept share. ConceptNet's take seconds to make."""

        def build(folder: Path) -> None:
            np.save(folder / "hashes.npy", hash_base_names(self.names.to_pylist()))

        folder = cached_stage("graphs", ["base names", self.hash, LEMMATISER], build)
        with reading_cache(folder):
            return np.load(folder / "hashes.npy")

    def __repr__(self) -> str:
        return f"KnowledgeGraph({self.name!r}: {self.num_nodes:,} concepts, {self.num_edges:,} triples)"

    def concept(self, index: int) -> str:
        return self._name_bytes[self._name_starts[index] : self._name_starts[index + 1]].tobytes().decode()

    def triple(self, index: int) -> Triple:
        relation = self.relations[self.relation[index]]
        return self.concept(self.head[index]), relation, self.concept(self.tail[index])

    def lookup(self, keys: Sequence[str]) -> list[int]:
        """The concepts that have any of these keys (see `name_key`), in ascending order."""
        hashes = hash_keys(keys)
        starts, stops = (self.index.hashes.searchsorted(hashes, side) for side in ("left", "right"))
        hits = np.flatnonzero(stops > starts)
        return sorted({int(concept) for i in hits for concept in self.index.concepts[starts[i] : stops[i]]})

    def find(self, name: str) -> list[int]:
        """The concept written exactly so, or else those that differ only in case, accents or punctuation."""
        found = self.lookup([name_key(name)])
        return [concept for concept in found if self.concept(concept) == name] or found

    def save(self, path: str | PathLike[str]) -> None:
        """Write the triples to `path`, which ends in .parquet. `load` gives the very same graph from it."""
        if Path(path).suffix.lower() != ".parquet":
            raise ValueError(f"A graph is saved as Parquet, so end the name {str(path)!r} in .parquet.")
        names = self.names
        columns = {
            "head": names.take(self.head),
            "relation": pa.array(self.relations).take(self.relation),
            "tail": names.take(self.tail),
            "weight": self.weight,
        }
        pa.parquet.write_table(pa.table(columns), contents := BytesIO(), compression="zstd")
        write_file(path, contents.getvalue())
