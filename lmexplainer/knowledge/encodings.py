"""f_enc of Eq. 2: a frozen sentence encoder, and its vectors for a graph's concepts."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch
from torch.nn.functional import normalize

from ..pretrained import latest_revision, load_tokenizer, load_transformer, model_fingerprint
from ..storage import cached_stage, locked, progress, writing
from .graph import KnowledgeGraph

_TOKENS_PER_BATCH = 1024


class SentenceEncoder:
    """Always fp32, so that pruning keeps the same nodes on every processor."""

    def __init__(self, name: str, revision: str | None = None, device: str = "auto") -> None:
        revision = revision or latest_revision(name)
        self.fingerprint = model_fingerprint(name), revision
        self._tokenizer = load_tokenizer(name, revision)
        self._device = "cuda" if device in ("auto", "cuda") and torch.cuda.is_available() else "cpu"
        self._model = load_transformer(name, revision).to(self._device)
        self.dim: int = self._model.config.hidden_size

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The unit-length mean of each text's tokens: [texts, dim], in fp16."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        tokens = self._tokenizer(list(distinct), truncation=True, max_length=256)["input_ids"]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.empty((len(tokens), self.dim), np.float16)
        with progress(total=int(lengths.sum()), desc="encoding", unit=" tokens") as bar:
            for length in np.unique(lengths):  # texts of one length need no padding and no mask
                rows = np.flatnonzero(lengths == length)
                for batch in np.array_split(rows, -(-len(rows) * length // _TOKENS_PER_BATCH)):
                    ids = torch.tensor([tokens[row] for row in batch], device=self._device)
                    vectors[batch] = normalize(self._model(ids).last_hidden_state.mean(1)).cpu().numpy()
                    bar.update(ids.numel())
        return vectors[[distinct[text] for text in texts]]


class ConceptVectors:
    """A table with a row for each concept, filled on demand and shared by every run on that graph."""

    def __init__(self, kg: KnowledgeGraph, encoder: SentenceEncoder) -> None:
        self.kg, self.encoder = kg, encoder
        self._folder = cached_stage("concept-vectors", (kg.hash, encoder.fingerprint), self._create)
        with locked(self._folder), writing(self._folder):
            if not self._is_whole():
                self._create(self._folder)
            self._vectors = np.load(self._folder / "vectors.npy", mmap_mode="r+")
            self._filled = np.load(self._folder / "filled.npy", mmap_mode="r+")
        self.table = torch.from_numpy(self._vectors)  # [concepts, dim]; read only rows that `fill` has seen

    def fill(self, concepts: np.ndarray) -> None:
        missing = np.unique(concepts[~self._filled[concepts]])
        for start in range(0, len(missing), 20_000):  # in parts, so that a kill loses little
            with locked(self._folder), writing(self._folder):
                part = missing[start : start + 20_000]
                if len(part := part[~self._filled[part]]):
                    vectors = self.encoder([self.kg.concept(concept) for concept in part])
                    _write_rows(self._vectors, part, vectors)
                    _write_rows(self._filled, part, np.ones(len(part), bool))  # last: they promise the rows

    def _create(self, folder: Path) -> None:
        np.save(folder / "filled.npy", np.zeros(self.kg.num_nodes, bool))
        shape = self.kg.num_nodes, self.encoder.dim  # a sparse file: an unused row takes no disk
        np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float16, shape)

    def _is_whole(self) -> bool:
        """Opened for writing, a file that was cut off would silently be made up with zeros."""
        try:
            for name in ("vectors.npy", "filled.npy"):
                np.load(self._folder / name, mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return False
        return True


class BorrowedVectors:
    """The table of an edited graph. It copies the original's rows, and encodes the new concepts."""

    def __init__(self, kg: KnowledgeGraph, original: ConceptVectors) -> None:
        self.kg, self.original = kg, original
        self._vectors = np.zeros((kg.num_nodes, original.encoder.dim), np.float16)  # no memory until written
        self._filled = np.zeros(kg.num_nodes, bool)
        self.table = torch.from_numpy(self._vectors)

    @cached_property
    def _original_ids(self) -> np.ndarray:
        return pc.index_in(self.kg.names, self.original.kg.names).fill_null(-1).to_numpy()

    def fill(self, concepts: np.ndarray) -> None:
        missing = np.unique(concepts[~self._filled[concepts]])
        ids = self._original_ids[missing]
        self.original.fill(ids[ids >= 0])
        self._vectors[missing[ids >= 0]] = self.original.table.numpy()[ids[ids >= 0]]
        if len(new := missing[ids < 0]):
            self._vectors[new] = self.original.encoder([self.kg.concept(concept) for concept in new])
        self._filled[missing] = True


def _write_rows(mapped: np.memmap, rows: np.ndarray, values: np.ndarray) -> None:
    """Through the file, where a full disk is an error. Through the memory map, it would kill the process."""
    with Path(str(mapped.filename)).open("r+b") as file:
        for row, value in zip(rows.tolist(), values, strict=True):
            file.seek(mapped.offset + row * value.nbytes)
            file.write(value.tobytes())
        file.flush()
        os.fsync(file.fileno())
