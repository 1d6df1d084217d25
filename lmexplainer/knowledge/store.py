"""Compile a table of triples into flat arrays on disk, which reopen memory-mapped."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from .relations import GROUP_OF
from .words import lemma, name_key


def write_store(triples: pa.Table, folder: Path) -> None:
    """Names and triples are put in one order, so the same facts give the same ids and the same hash."""
    ends = pa.chunked_array(triples["head"].chunks + triples["tail"].chunks)
    names = pc.unique(ends).sort().cast(pa.large_string())
    head, tail = pc.index_in(ends, names.cast(pa.string())).to_numpy().reshape(2, -1)
    relations = pc.unique(triples["relation"]).sort()
    relation = pc.index_in(triples["relation"], relations).to_numpy()
    weight = triples["weight"].fill_null(1.0).to_numpy().astype(np.float32)

    # A repeated triple counts once, with its highest weight.
    order = np.lexsort((-weight, relation, head.astype(np.int64) * len(names) + tail))
    columns = np.stack([head, relation, tail])[:, order]
    is_first = np.r_[True, (columns[:, 1:] != columns[:, :-1]).any(axis=0)]
    (head, relation, tail), weight = columns[:, is_first], weight[order[is_first]]

    shape = (len(names), len(names))
    links = csr_array((np.ones(len(head), dtype=bool), (head, tail)), shape=shape)
    links = links + links.T
    _, name_starts, name_bytes = names.buffers()
    contents = {
        "name_starts": np.frombuffer(name_starts, np.int64, len(names) + 1),
        "name_bytes": np.frombuffer(name_bytes, np.uint8, pc.sum(pc.binary_length(names)).as_py()),
        "head": head,
        "relation": relation,
        "tail": tail,
        "weight": weight,
    }
    # ConceptNet lists base forms itself. Elsewhere "kidney" should also find a node named "Kidneys".
    is_conceptnet = set(relations.to_pylist()) <= set(GROUP_OF) and len(names) > 100_000
    key_hashes, key_concepts, longest_name = _name_index(names.to_pylist(), with_lemmas=not is_conceptnet)
    indexes = {
        "triple_starts": np.searchsorted(head, np.arange(len(names) + 1)),
        "neighbour_starts": links.indptr.astype(np.int64),
        "neighbours": links.indices.astype(np.int32),
        "key_hashes": key_hashes,
        "key_concepts": key_concepts,
    }
    for name, array in {**contents, **indexes}.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array))

    fingerprint = hashlib.sha256(json.dumps(relations.to_pylist()).encode())
    for array in contents.values():
        fingerprint.update(array.tobytes())
    summary = {
        "hash": fingerprint.hexdigest()[:16],
        "relations": relations.to_pylist(),
        "relation_counts": np.bincount(relation).tolist(),
        "longest_name": longest_name,
    }
    (folder / "graph.json").write_text(json.dumps(summary))


def hash_keys(keys: Iterable[str]) -> np.ndarray:
    """64 bits a name: a sorted array of these opens at once, where a dict would take seconds."""
    digests = b"".join([hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys])
    return np.frombuffer(digests, "<u8")


def _name_index(names: list[str], with_lemmas: bool) -> tuple[np.ndarray, np.ndarray, int]:
    keys = [name_key(name) for name in names]
    concepts = list(range(len(keys)))
    if with_lemmas:
        taken = set(keys)
        for concept in range(len(names)):
            if (base := " ".join(map(lemma, keys[concept].split()))) not in taken:
                keys.append(base)
                concepts.append(concept)
    hashes = hash_keys(keys)
    order = np.argsort(hashes, kind="stable")
    return hashes[order], np.array(concepts, np.int32)[order], max(key.count(" ") for key in keys) + 1
