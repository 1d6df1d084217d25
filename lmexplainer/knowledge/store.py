"""Compile a table of triples into flat arrays, which reopen memory-mapped."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ..storage import reading_cache
from .relations import GROUP_OF
from .words import base_name, made_up_stem, name_key

_ARRAYS = (
    *("name_starts", "name_bytes", "head", "relation", "tail", "weight"),
    *("triple_starts", "neighbour_starts", "neighbours", "key_hashes", "key_concepts"),
)


class Store(NamedTuple):
    arrays: dict[str, np.ndarray]  # `KnowledgeGraph` describes each
    summary: dict[str, Any]


class NameIndex(NamedTuple):
    """Finds concepts by the keys of their names."""

    hashes: np.ndarray  # sorted
    concepts: np.ndarray  # the concept of each hash
    longest_name: int  # in words


class Triples(NamedTuple):
    """Each is [triples]. The first three are ids."""

    head: np.ndarray
    relation: np.ndarray
    tail: np.ndarray
    weight: np.ndarray

    def sorted_and_distinct(self) -> "Triples":
        """By head, then tail, then relation. A repeated triple counts once, with its highest weight."""
        columns = self.head, self.tail, self.relation
        codes = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
        order = np.argsort(codes, kind="stable")
        firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        head, tail, relation = (column[order[firsts]].astype(np.int32) for column in columns)
        highest = np.maximum.reduceat(self.weight[order], firsts)
        return Triples(head, relation, tail, highest.astype(np.float32))

    def count_relations(self, relations: list[str]) -> dict[str, int]:
        return dict(zip(relations, np.bincount(self.relation).tolist(), strict=True))


def write_store(table: pa.Table, folder: Path) -> None:
    """Names and triples are put in one order, so the same facts give the same ids and the same hash."""
    ends = pa.chunked_array(table["head"].chunks + table["tail"].chunks)
    names = pc.unique(ends).sort()
    head, tail = pc.index_in(ends, names).to_numpy().reshape(2, -1)
    relations = pc.unique(table["relation"]).sort()
    relation = pc.index_in(table["relation"], relations).to_numpy()
    triples = Triples(head, relation, tail, table["weight"].fill_null(1.0).to_numpy()).sorted_and_distinct()
    relation_counts = triples.count_relations(relations.to_pylist())
    index = index_names(names.to_pylist(), with_base_forms=not is_conceptnet(relation_counts, len(names)))
    store = build_store(names, relation_counts, triples, index)
    for name, array in store.arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "graph.json").write_text(json.dumps(store.summary))


def read_store(folder: Path) -> Store:
    with reading_cache(folder):
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
        return Store(arrays, json.loads((folder / "graph.json").read_text()))


def build_store(
    names: pa.Array, relation_counts: dict[str, int], triples: Triples, index: NameIndex
) -> Store:
    """`triples` are sorted and distinct."""
    triple_starts = np.append(0, np.bincount(triples.head, minlength=len(names)).cumsum())
    links = csr_array(
        (np.ones(len(triples.tail), bool), triples.tail.copy(), triple_starts.astype(np.int32)),
        shape=(len(names), len(names)),
    )
    links.sum_duplicates()
    links = links + links.T
    _, name_starts, name_bytes = names.cast(pa.large_string()).buffers()
    contents = {
        "name_starts": np.frombuffer(name_starts, np.int64, len(names) + 1),
        "name_bytes": np.frombuffer(name_bytes, np.uint8, pc.sum(pc.binary_length(names)).as_py()),
        **triples._asdict(),
    }
    indexes = {
        "triple_starts": triple_starts,
        "neighbour_starts": links.indptr.astype(np.int64),
        "neighbours": links.indices.astype(np.int32),
        "key_hashes": index.hashes,
        "key_concepts": index.concepts,
    }
    fingerprint = hashlib.sha256(json.dumps(list(relation_counts)).encode())
    for array in contents.values():
        fingerprint.update(array.data)
    summary = {
        "hash": fingerprint.hexdigest()[:16],
        "relations": list(relation_counts),
        "relation_counts": list(relation_counts.values()),
        "longest_name": index.longest_name,
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in (contents | indexes).items()}
    for array in arrays.values():
        array.flags.writeable = False  # like those from disk, so that numba compiles the search only once
    return Store(arrays, summary)


def is_conceptnet(relation_counts: dict[str, int], num_names: int) -> bool:
    """Large, and nearly all in ConceptNet's relations: a few facts of your own leave it ConceptNet."""
    of_conceptnet = sum(count for relation, count in relation_counts.items() if relation in GROUP_OF)
    return num_names > 100_000 and of_conceptnet > 0.9 * sum(relation_counts.values())


def hash_keys(keys: Iterable[str]) -> np.ndarray:
    """64 bits a name: a sorted array of these opens at once, where a dict would take seconds."""
    digests = b"".join([hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys])
    return np.frombuffer(digests, "<u8")


def hash_base_names(names: list[str]) -> np.ndarray:
    return hash_keys(map(base_name, names))


def index_names(names: list[str], with_base_forms: bool) -> NameIndex:
    """ConceptNet lists base forms itself. Elsewhere "kidney" should also find a node named "Kidneys"."""
    keys = [name_key(name) for name in names]
    concepts = list(range(len(keys)))
    if with_base_forms:
        taken = set(keys)
        for concept in range(len(names)):
            if (base := " ".join(map(made_up_stem, keys[concept].split()))) not in taken:
                keys.append(base)
                concepts.append(concept)
    hashes = hash_keys(keys)
    order = np.argsort(hashes, kind="stable")
    longest = max((key.count(" ") + 1 for key in keys), default=0)
    return NameIndex(hashes[order], np.array(concepts, np.int32)[order], longest)
