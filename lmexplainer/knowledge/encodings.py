"""f_enc of Eq. 2: a frozen sentence encoder, and its vectors for a graph's concepts."""

import mmap
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from ..pretrained import latest_revision, load_tokenizer, load_transformer, model_fingerprint
from ..progress import chunks, in_batches
from ..storage import cache_dir, digest, is_writable
from .graph import KnowledgeGraph
from .store import hash_keys

_MAX_TOKENS, _TOKENS_PER_BATCH = 256, 1024
_TEXTS_PER_PART = 2000  # saved in parts, so that a kill loses little
_CONCEPTS_AT_ONCE = 20_000  # on their way into the table, vectors are held twice
_FILLING = threading.Lock()


class SentenceEncoder:
    """Always fp32, so that pruning keeps the same nodes on every processor."""

    def __init__(self, name: str, revision: str | None = None, device: str = "auto") -> None:
        revision = revision or latest_revision(name)
        self.fingerprint = model_fingerprint(name), revision
        self._cache = cache_dir() / "sentence-vectors" / f"{digest(self.fingerprint)}.sqlite"
        self._tokenizer = load_tokenizer(name, revision)
        self._device = "cuda" if device in ("auto", "cuda") and torch.cuda.is_available() else "cpu"
        self._model = load_transformer(name, revision).to(self._device)
        self.dim: int = self._model.config.hidden_size

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The unit-length mean of each text's tokens: [texts, dim], in fp16."""
        row_of = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        tokens = self._tokenizer(list(row_of), verbose=False)["input_ids"] if row_of else []
        # A long text keeps its opening token and its end: after a passage, that is the question.
        tokens = [ids[:1] + ids[1:][1 - _MAX_TOKENS :] for ids in tokens]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.zeros((len(tokens), self.dim), np.float16)
        for length in np.unique(lengths[lengths > 0]):  # texts of one length need no padding or mask
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, np.ceil(len(rows) * length / _TOKENS_PER_BATCH)):
                ids = torch.tensor([tokens[row] for row in batch], device=self._device)
                hidden = self._model(ids).last_hidden_state  # [batch, length, dim]
                vectors[batch] = normalize(hidden.mean(1)).cpu().numpy()
        return vectors[[row_of[text] for text in texts]]

    def cached(self, texts: Sequence[str]) -> np.ndarray:
        """The same vectors, each kept on disk under its text's hash, so an edited file is not encoded again.

        A cache that is empty, read-only, full or damaged only costs time.
        """
        keys = hash_keys(texts).view(np.int64).tolist()
        vectors = _stored(keys, self._cache)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        for part in in_batches(list(missing), _TEXTS_PER_PART, "encoding"):
            encoded = dict(zip(part, map(bytes, self([missing[key] for key in part])), strict=True))
            vectors |= encoded
            if is_writable(self._cache.parent):
                _store(encoded, self._cache)
        return np.frombuffer(b"".join(map(vectors.__getitem__, keys)), np.float16).reshape(-1, self.dim)


def _stored(keys: list[int], path: Path) -> dict[int, bytes]:
    """Those of `keys` that the cache has. A damaged file is deleted, and so filled again."""
    wanted = "SELECT key, vector FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
    try:
        with closing(sqlite3.connect(path)) as cache:
            vectors = dict(cache.execute(wanted, [str(keys)]))
            (page_size,) = cache.execute("PRAGMA page_size").fetchone()
        if path.stat().st_size % page_size == 0:  # SQLite reads the rest of a cut-off page as zeros
            return vectors
    except (sqlite3.OperationalError, OSError):  # there is none yet, or it is busy
        return {}
    except sqlite3.DatabaseError:
        pass
    with suppress(OSError):
        path.unlink()
    return {}


def _store(vectors: dict[int, bytes], path: Path) -> None:
    with suppress(sqlite3.Error, OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector BLOB)")
            cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())


class ConceptVectors:
    """A table with a row for each concept of a graph, filled on demand."""

    def __init__(self, kg: KnowledgeGraph, encoder: SentenceEncoder) -> None:
        self._kg, self._encoder = kg, encoder
        zeros = mmap.mmap(-1, 2 * kg.num_nodes * encoder.dim)  # a row takes no memory until it is filled
        self.table = torch.frombuffer(zeros, dtype=torch.float16).view(kg.num_nodes, -1)  # [concepts, dim]
        self._is_filled = np.zeros(kg.num_nodes, bool)

    def fill(self, concepts: np.ndarray) -> None:
        """Make these rows of `table` ready to read."""
        with _FILLING:
            for part in chunks(np.unique(concepts[~self._is_filled[concepts]]).tolist(), _CONCEPTS_AT_ONCE):
                self.table.numpy()[part] = self._encoder.cached(self._kg.names.take(part).to_pylist())
                self._is_filled[part] = True
