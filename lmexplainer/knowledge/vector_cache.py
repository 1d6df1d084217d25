"""Sentence vectors on disk. Each is kept under its text's hash, so an edited file is not encoded again."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np

from ..storage import cache_dir, digest, progress
from .encodings import SentenceEncoder
from .store import hash_keys

_PART = 2000  # sentences; a job that is killed loses no more


def cached_vectors(encoder: SentenceEncoder, texts: Sequence[str]) -> np.ndarray:
    """`encoder(texts)`: [texts, dim]."""
    path = cache_dir() / "sentence-vectors" / f"{digest(encoder.fingerprint)}.sqlite"
    keys = hash_keys(texts).view(np.int64).tolist()
    vectors: dict[int, bytes] = {}
    # A cache that is empty, read-only or damaged only costs time.
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as cache:
        wanted = "SELECT key, vector FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
        vectors.update(cache.execute(wanted, [str(keys)]))
    missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}.items())
    for start in progress(range(0, len(missing), _PART), desc="encoding facts", unit=" parts"):
        part = dict(missing[start : start + _PART])
        encoded = [(key, row.tobytes()) for key, row in zip(part, encoder(list(part.values())), strict=True)]
        vectors.update(encoded)
        with suppress(sqlite3.Error, OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path)) as cache, cache:
                cache.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector BLOB)")
                cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", encoded)
    return np.frombuffer(b"".join(vectors[key] for key in keys), np.float16).reshape(len(keys), encoder.dim)
