"""Caches, saved files, progress bars, and models from the hub or a folder."""

import errno
import io
import os
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from jupyter_client.manager import run_kernel
from safetensors import SafetensorError

import lmexplainer as lx
from lmexplainer import pretrained, storage
from lmexplainer.config import MINILM
from lmexplainer.knowledge.encodings import ConceptVectors, SentenceEncoder
from lmexplainer.models.gat.text_batch import TextFormat
from lmexplainer.progress import progress
from lmexplainer.training import checkpoint

CONCEPTS = np.arange(0, 1000, 100)


@pytest.fixture
def vectors(sample_kg, tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))
    encoder = SentenceEncoder(MINILM)
    return lambda: ConceptVectors(sample_kg, encoder)


@pytest.mark.parametrize("bytes_lost", [300, 4096, 12_000, 10**6])
def test_a_cut_off_cache_of_vectors_is_rebuilt(vectors, tmp_path, monkeypatch, bytes_lost):
    (first := vectors()).fill(CONCEPTS)
    (file,) = tmp_path.rglob("*.sqlite")
    os.truncate(file, max(0, file.stat().st_size - bytes_lost))
    (second := vectors()).fill(CONCEPTS)
    third = vectors()
    monkeypatch.delattr(SentenceEncoder, "__call__")
    third.fill(CONCEPTS)
    assert first.table[CONCEPTS].float().norm(dim=1).min() > 0.99
    assert first.table.equal(second.table) and first.table.equal(third.table)


def test_a_name_is_encoded_once_for_all_graphs(vectors, sample_kg, monkeypatch):
    (first := vectors()).fill(CONCEPTS)
    head, tail = sample_kg.concept(CONCEPTS[1]), sample_kg.concept(CONCEPTS[2])
    second = ConceptVectors(lx.KnowledgeGraph.load([(head, "eats", tail)]), SentenceEncoder(MINILM))
    monkeypatch.delattr(SentenceEncoder, "__call__")
    second.fill(np.arange(2))
    assert second.table.equal(first.table[CONCEPTS[1:3]])


def test_a_full_cache_disk_loses_no_vector(vectors, monkeypatch):
    def connect_on_a_full_disk(path, connect=sqlite3.connect):
        connection = connect(path)
        connection.execute("PRAGMA max_page_count = 2")  # SQLite's own "database or disk is full"
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_on_a_full_disk)
    for table in (vectors(), vectors()):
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


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes and symbolic links")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_keeps_a_files_mode_and_a_link_to_it(tmp_path, monkeypatch, mode):
    (file := tmp_path / "kept" / "e.json").parent.mkdir()
    file.write_text("old")
    file.chmod(mode)
    (link := tmp_path / "link.json").symlink_to(file)
    modes, write = [], Path.write_bytes
    monkeypatch.setattr(
        Path, "write_bytes", lambda *args: modes.append(args[0].stat().st_mode) or write(*args)
    )
    storage.write_file(link, "new")
    assert [mode & 0o077 for mode in modes] == [0]  # nobody else could read it meanwhile
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", mode)
    assert list(file.parent.iterdir()) == [file]


def test_a_read_only_cache_is_read_and_never_written(tmp_path, monkeypatch):
    def stage(key, text):
        folder = storage.cached_stage("replies", key, lambda folder: (folder / "a").write_text(text))
        with storage.locked(folder):
            return (folder / "a").read_text()

    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))
    stage("warm", "stored")
    for lock in tmp_path.rglob("*.lock"):
        lock.unlink()
    before = sorted(tmp_path.rglob("*"))
    # A mode would not stop root, as whom containers run.
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(tmp_path))
    assert [stage("warm", "new"), stage("cold", "new"), stage("cold", "newer")] == ["stored", "new", "new"]
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_shows_in_a_terminal_and_not_in_redirected_output(monkeypatch, is_terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    assert list(progress(range(3), desc="counting", delay=0, disable=False)) == [0, 1, 2]
    assert ("counting" in stream.getvalue(), bool(stream.getvalue())) == (is_terminal, is_terminal)
    assert "\n" not in stream.getvalue()


def test_a_bar_shows_in_a_live_notebook_then_goes_and_never_shows_in_an_executed_one():
    def outputs(is_live):
        code = (
            "from lmexplainer.progress import progress\n"
            "for _ in progress(range(2), desc='counting', delay=0, mininterval=0, disable=False): pass"
        )
        messages = []
        kernel.execute_interactive(code, allow_stdin=is_live, output_hook=messages.append, timeout=120)
        return [one for one in messages if one["msg_type"] not in ("status", "execute_input")]

    with run_kernel() as kernel:
        assert outputs(is_live=False) == []  # as papermill and nbval ask
        first, *updates = outputs(is_live=True)
    assert first["content"]["data"]["text/plain"].startswith("counting")
    assert {update["msg_type"] for update in updates} == {"update_display_data"}
    assert updates[-1]["content"]["data"] == {}


def test_offline_a_model_that_was_downloaded_by_commit_opens_by_name(tiny_encoders, tmp_path, monkeypatch):
    commit = "a" * 40
    shutil.copytree(tiny_encoders["bert"], tmp_path / "models--someone--pinned" / "snapshots" / commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert pretrained.latest_revision("someone/pinned") == commit
    assert pretrained.load_transformer("someone/pinned").config.hidden_size == 16
    assert pretrained.load_tokenizer("someone/pinned").tokenize("a dog") == ["a", "dog"]
    with pytest.raises(FileNotFoundError, match="Could not load the model 'someone/else'"):
        pretrained.latest_revision("someone/else")


def test_threads_load_the_same_fp32_model_whatever_torchs_defaults_are(tiny_encoders):
    def load(_):
        with torch.inference_mode():
            return pretrained.load_transformer(tiny_encoders["bert"]).state_dict()

    expected = pretrained.load_transformer(tiny_encoders["bert"]).state_dict()
    torch.set_default_dtype(torch.float64)
    try:
        with ThreadPoolExecutor(4) as threads:
            models = list(threads.map(load, range(4)))
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    for weights in models:
        torch.testing.assert_close(weights, expected, rtol=0, atol=0)
        assert not any(weight.is_inference() for weight in weights.values())


def test_threads_share_a_tokenizer(tiny_encoders):
    tokenizer, counts = pretrained.load_tokenizer(tiny_encoders["bert"]), [5, 50, 100, 20] * 100

    def length(count):
        return len(TextFormat(tokenizer).tokenize([("dog " * count, ["a", "b"])])[0].question) - 2

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(length, counts)) == counts
