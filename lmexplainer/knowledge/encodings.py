"""f_enc of Eq. 2: a frozen sentence encoder, and its vectors for a graph's concepts."""

import copy
import mmap
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch
from torch.nn.functional import normalize

from ..pretrained import latest_revision, load_tokenizer, load_transformer, model_fingerprint
from ..storage import is_writable, locked, progress, stage_folder, writing
from .graph import KnowledgeGraph

_MAX_TOKENS, _TOKENS_PER_BATCH = 256, 1024
_CONCEPTS_PER_PART = 20_000  # saved in parts, so that a kill loses little
_FILLING = threading.Lock()


class SentenceEncoder:
    """Always fp32, so that pruning keeps the same nodes on every processor."""

    def __init__(self, name: str, revision: str | None = None, device: str = "auto") -> None:
        revision = revision or latest_revision(name)
        self.fingerprint = model_fingerprint(name), revision
        self._tokenizer = load_tokenizer(name, revision)
        self._tokenizer("")  # the first call changes its settings, which threads must not do at once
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
        with progress(total=int(lengths.sum()), desc="encoding", unit=" tokens") as bar:
            for length in np.unique(lengths[lengths > 0]):  # texts of one length need no padding or mask
                rows = np.flatnonzero(lengths == length)
                for batch in np.array_split(rows, np.ceil(len(rows) * length / _TOKENS_PER_BATCH)):
                    ids = torch.tensor([tokens[row] for row in batch], device=self._device)
                    hidden = self._model(ids).last_hidden_state  # [batch, length, dim]
                    vectors[batch] = normalize(hidden.mean(1)).cpu().numpy()
                    bar.update(ids.numel())
        return vectors[[row_of[text] for text in texts]]


class ConceptVectors:
    """A table with a row for each concept, filled on demand: from the cache, or else by the encoder.

    The cache is two files, which all runs on a graph share: the vectors, and which of them are filled.
    """

    def __init__(self, kg: KnowledgeGraph, encoder: SentenceEncoder) -> None:
        self.encoder, self._cached_kg = encoder, kg
        self._folder = stage_folder("concept-vectors", (kg.hash, encoder.fingerprint))
        self._start_table(kg, cache_rows=np.arange(kg.num_nodes))

    def for_edited(self, kg: KnowledgeGraph) -> "ConceptVectors":
        """The table of an edited copy of the graph. It uses the original's cache."""
        if kg.names.equals(self._kg.names):
            return self
        other = copy.copy(self)
        other._start_table(kg, pc.index_in(kg.names, self._cached_kg.names).fill_null(-1).to_numpy())
        return other

    def fill(self, concepts: np.ndarray) -> None:
        """Make these rows of `table` ready to read."""
        with _FILLING:
            missing = np.unique(concepts[~self._is_filled[concepts]])
            for start in range(0, len(missing), _CONCEPTS_PER_PART):
                part = missing[start : start + _CONCEPTS_PER_PART]
                self._load(part)
                self._encode(part[~self._is_filled[part]])

    def _start_table(self, kg: KnowledgeGraph, cache_rows: np.ndarray) -> None:
        self._kg, self._cache_rows = kg, cache_rows  # [concepts]; -1 for one that an edit added
        zeros = mmap.mmap(-1, 2 * kg.num_nodes * self.encoder.dim)  # a row takes no memory until it is filled
        self._vectors = np.frombuffer(zeros, np.float16).reshape(kg.num_nodes, -1)
        self._is_filled = np.zeros(kg.num_nodes, bool)
        self.table = torch.from_numpy(self._vectors)  # [concepts, dim]

    def _load(self, concepts: np.ndarray) -> None:
        if cache := self._open_cache():
            vectors, is_cached = cache
            rows = self._cache_rows[concepts]
            is_there = (rows >= 0) & is_cached[rows]
            self._vectors[concepts[is_there]] = vectors[rows[is_there]]
            self._is_filled[concepts[is_there]] = True

    def _encode(self, concepts: np.ndarray) -> None:
        self._vectors[concepts] = self.encoder([self._kg.concept(concept) for concept in concepts])
        to_save = concepts[self._cache_rows[concepts] >= 0]
        if len(to_save) and is_writable(self._folder):
            with locked(self._folder), writing(self._folder):
                vectors, is_cached = self._open_cache() or self._create_cache()
                rows = self._cache_rows[to_save]
                _write_rows(vectors, rows, self._vectors[to_save])
                _write_rows(is_cached, rows, np.ones(len(rows), bool))  # last: they promise the vectors
        self._is_filled[concepts] = True

    def _open_cache(self) -> list[np.memmap]:
        """Both files; or none, if either is missing or cut off."""
        try:
            return [np.load(self._folder / name, mmap_mode="r") for name in ("vectors.npy", "filled.npy")]
        except (OSError, ValueError, EOFError):
            return []

    def _create_cache(self) -> list[np.memmap]:
        self._folder.mkdir(exist_ok=True)
        np.save(self._folder / "filled.npy", np.zeros(self._cached_kg.num_nodes, bool))
        shape = self._cached_kg.num_nodes, self.encoder.dim  # a sparse file: an unused row takes no disk
        np.lib.format.open_memmap(self._folder / "vectors.npy", "w+", np.float16, shape)
        return self._open_cache()


def _write_rows(mapped: np.memmap, rows: np.ndarray, values: np.ndarray) -> None:
    """Through the file, where a full disk is an error. Through the memory map, it would kill the process."""
    with Path(str(mapped.filename)).open("r+b") as file:
        for row, value in zip(rows.tolist(), values, strict=True):
            file.seek(mapped.offset + row * value.nbytes)
            file.write(value.tobytes())
        file.flush()
        os.fsync(file.fileno())
