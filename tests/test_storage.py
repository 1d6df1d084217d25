"""A damaged cache is rebuilt, and a full disk is named."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors import SafetensorError

import lmexplainer as lx
from lmexplainer.config import MINILM
from lmexplainer.knowledge.encodings import ConceptVectors, SentenceEncoder
from lmexplainer.training import checkpoint

CONCEPTS = np.arange(0, 1000, 100)


@pytest.fixture
def vectors(sample_kg, tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))
    encoder = SentenceEncoder(MINILM)
    return lambda: ConceptVectors(sample_kg, encoder)


@pytest.mark.parametrize(("name", "size"), [("vectors.npy", 5000), ("vectors.npy", 0), ("filled.npy", 200)])
def test_cut_off_concept_vectors_are_rebuilt(vectors, tmp_path, name, size):
    (first := vectors()).fill(CONCEPTS)
    expected = first.table[CONCEPTS].clone()
    del first
    os.truncate(next(tmp_path.rglob(name)), size)
    (second := vectors()).fill(CONCEPTS)
    assert second.table[CONCEPTS].equal(expected)
    assert expected.float().norm(dim=1).min() > 0.99


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the device that is always full")
def test_a_full_cache_disk_is_named_and_promises_no_vector(vectors, monkeypatch):
    table, real_open = vectors(), Path.open

    def open_on_a_full_disk(path, *arguments):
        return real_open(Path("/dev/full") if path.name == "vectors.npy" else path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(ValueError, match=r"disk is full.*LMEXPLAINER_CACHE"):
        patch.setattr(Path, "open", open_on_a_full_disk)
        table.fill(CONCEPTS)
    table.fill(CONCEPTS)
    assert table.table[CONCEPTS].float().norm(dim=1).min() > 0.99


@pytest.mark.filterwarnings("ignore:This run ended at chance")
@pytest.mark.parametrize("kind", [OSError, SafetensorError])
def test_a_full_output_disk_is_named_and_the_same_call_goes_on(tiny_settings, tmp_path, monkeypatch, kind):
    def save_file(tensors, path, metadata):
        path.write_bytes(b"half")
        raise kind(f"I/O error: {os.strerror(errno.ENOSPC)}")

    settings = {"model": "lm_only", "epochs": 1, "batch_size": 280, "output_dir": tmp_path}
    config = lx.Config.from_profile("demo", **tiny_settings, **settings)
    with monkeypatch.context() as patch, pytest.raises(ValueError, match=r"disk is full.*safetensors"):
        patch.setattr(checkpoint, "save_file", save_file)
        lx.train(config)
    assert not list(tmp_path.rglob("*.partial"))
    assert (lx.train(config).path / "weights.safetensors").exists()
