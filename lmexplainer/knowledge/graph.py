"""The knowledge graph: named concepts, and the triples between them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..storage import reading_cache
from .sources import compile_source
from .store import hash_keys
from .words import name_key

Triple = tuple[str, str, str]


class KnowledgeGraph:
    """Concepts and triples are numbered from 0. Triples are sorted by head, and keep their own relation."""

    def __init__(self, folder: Path, name: str) -> None:
        def array(name: str) -> np.ndarray:
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        self.name = name
        with reading_cache(folder):
            summary = json.loads((folder / "graph.json").read_text())
            self.hash: str = summary["hash"]
            self.relations: list[str] = summary["relations"]
            counts = zip(self.relations, summary["relation_counts"], strict=True)
            self.relation_counts: dict[str, int] = dict(sorted(counts, key=lambda item: -item[1]))
            self.longest_name: int = summary["longest_name"]  # in words
            self.head, self.relation, self.tail = array("head"), array("relation"), array("tail")  # [edges]
            self.weight = array("weight")
            self.triple_starts = array("triple_starts")  # [nodes + 1]: each head's range of triples
            self.neighbour_starts = array("neighbour_starts")  # [nodes + 1]: each concept's range of ...
            self.neighbours = array("neighbours")  # ... distinct neighbours, in either direction
            self._key_hashes, self._key_concepts = array("key_hashes"), array("key_concepts")
            self._name_starts, self._name_bytes = array("name_starts"), array("name_bytes")

    @classmethod
    def load(cls, source: Any, **options: Any) -> "KnowledgeGraph":
        """Open "conceptnet" (downloaded on first use), "sample", or a file of triples."""
        return cls(*compile_source(source, **options))

    @property
    def num_nodes(self) -> int:
        return len(self._name_starts) - 1

    @property
    def num_edges(self) -> int:
        return len(self.head)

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
        starts, stops = (self._key_hashes.searchsorted(hashes, side) for side in ("left", "right"))
        hits = np.flatnonzero(stops > starts)
        return sorted({int(concept) for i in hits for concept in self._key_concepts[starts[i] : stops[i]]})

    def find(self, name: str) -> list[int]:
        """The concept written exactly so, or else those that differ only in case, accents or punctuation."""
        found = self.lookup([name_key(name)])
        return [concept for concept in found if self.concept(concept) == name] or found

    def save(self, path: Path) -> None:
        """Write the triples as Parquet. Loading that file gives a graph with the same hash."""
        buffers = pa.py_buffer(self._name_starts), pa.py_buffer(self._name_bytes)
        names = pa.LargeStringArray.from_buffers(self.num_nodes, *buffers).cast(pa.string())
        columns = {
            "head": names.take(self.head),
            "relation": pa.array(self.relations).take(self.relation),
            "tail": names.take(self.tail),
            "weight": self.weight,
        }
        pa.parquet.write_table(pa.table(columns), path, compression="zstd")
