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
from .words import lemma, name_key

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


def write_store(triples: pa.Table, folder: Path) -> None:
    """Names and triples are put in one order, so the same facts give the same ids and the same hash."""
    ends = pa.chunked_array(triples["head"].chunks + triples["tail"].chunks)
    names = pc.unique(ends).sort()
    head, tail = pc.index_in(ends, names).to_numpy().reshape(2, -1)
    relations = pc.unique(triples["relation"]).sort()
    relation = pc.index_in(triples["relation"], relations).to_numpy()
    weight = triples["weight"].fill_null(1.0).to_numpy()
    index = index_names(names.to_pylist(), needs_base_forms(relations.to_pylist(), len(names)))
    store = build_store(names, relations.to_pylist(), np.stack([head, relation, tail]), weight, index)
    for name, array in store.arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "graph.json").write_text(json.dumps(store.summary))


def read_store(folder: Path) -> Store:
    with reading_cache(folder):
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
        return Store(arrays, json.loads((folder / "graph.json").read_text()))


def build_store(
    names: pa.Array, relations: list[str], triples: np.ndarray, weight: np.ndarray, index: NameIndex
) -> Store:
    """`triples` is [3, triples]: head, relation and tail, as places in `names` and `relations`."""
    (head, relation, tail), weight = _sorted_and_distinct(triples, weight, len(names), len(relations))
    links = csr_array((np.ones(len(head), dtype=bool), (head, tail)), shape=(len(names), len(names)))
    links = links + links.T
    _, name_starts, name_bytes = names.cast(pa.large_string()).buffers()
    contents = {
        "name_starts": np.frombuffer(name_starts, np.int64, len(names) + 1),
        "name_bytes": np.frombuffer(name_bytes, np.uint8, pc.sum(pc.binary_length(names)).as_py()),
        "head": head,
        "relation": relation,
        "tail": tail,
        "weight": weight,
    }
    indexes = {
        "triple_starts": np.searchsorted(head, np.arange(len(names) + 1)),
        "neighbour_starts": links.indptr.astype(np.int64),
        "neighbours": links.indices.astype(np.int32),
        "key_hashes": index.hashes,
        "key_concepts": index.concepts,
    }
    fingerprint = hashlib.sha256(json.dumps(relations).encode())
    for array in contents.values():
        fingerprint.update(array.tobytes())
    summary = {
        "hash": fingerprint.hexdigest()[:16],
        "relations": relations,
        "relation_counts": np.bincount(relation).tolist(),
        "longest_name": index.longest_name,
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in (contents | indexes).items()}
    for array in arrays.values():
        array.flags.writeable = False  # like those from disk, so that numba compiles the search only once
    return Store(arrays, summary)


def _sorted_and_distinct(
    triples: np.ndarray, weight: np.ndarray, num_names: int, num_relations: int
) -> tuple[np.ndarray, np.ndarray]:
    """By head, then tail, then relation. A repeated triple counts once, with its highest weight."""
    head, relation, tail = triples
    codes = (head.astype(np.int64) * num_names + tail) * num_relations + relation
    order = np.argsort(codes, kind="stable")
    firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    highest = np.maximum.reduceat(weight[order], firsts)
    return triples[:, order[firsts]].astype(np.int32), highest.astype(np.float32)


def needs_base_forms(relations: list[str], num_names: int) -> bool:
    """ConceptNet lists base forms itself. Elsewhere "kidney" should also find a node named "Kidneys"."""
    is_conceptnet = set(relations) <= set(GROUP_OF) and num_names > 100_000
    return not is_conceptnet


def hash_keys(keys: Iterable[str]) -> np.ndarray:
    """64 bits a name: a sorted array of these opens at once, where a dict would take seconds."""
    digests = b"".join([hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys])
    return np.frombuffer(digests, "<u8")


def index_names(names: list[str], with_base_forms: bool) -> NameIndex:
    keys = [name_key(name) for name in names]
    concepts = list(range(len(keys)))
    if with_base_forms:
        taken = set(keys)
        for concept in range(len(names)):
            if (base := " ".join(map(lemma, keys[concept].split()))) not in taken:
                keys.append(base)
                concepts.append(concept)
    hashes = hash_keys(keys)
    order = np.argsort(hashes, kind="stable")
    longest = max((key.count(" ") + 1 for key in keys), default=0)
    return NameIndex(hashes[order], np.array(concepts, np.int32)[order], longest)
