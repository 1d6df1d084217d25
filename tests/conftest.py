"""Tests use an empty cache, the bundled sample, and small random encoders with the real tokenizers."""

import os
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

import lmexplainer as lx
from lmexplainer.config import MINILM, ROBERTA_BASE
from lmexplainer.data.datasets import load_dataset
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.training.loading import open_run

REAL_DATA = Path(
    os.environ.get("LMEXPLAINER_DATA") or Path(__file__).parents[2] / "shared" / "data"
).resolve()
SMALL = "google/flan-t5-small"
_TOKENIZERS = {"roberta": ROBERTA_BASE, "bert": MINILM, "gpt2": "distilbert/distilgpt2"}


@pytest.fixture(scope="session", autouse=True)
def isolated_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LMEXPLAINER_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("LMEXPLAINER_DATA", str(tmp_path_factory.mktemp("data")))
        for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def two_threads():
    """`make test` gives each process one thread, with which no sum can race."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def real_data(monkeypatch):
    """The benchmarks' files, where the machine has them. Tests never download them."""
    if not (REAL_DATA / "csqa" / "dev_rand_split.jsonl").exists():
        pytest.skip("set LMEXPLAINER_DATA to a folder with the benchmarks")
    monkeypatch.setenv("LMEXPLAINER_DATA", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    folders = {}
    for kind, name in _TOKENIZERS.items():
        folders[kind] = str(tmp_path_factory.mktemp(kind))
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        torch.manual_seed(0)
        # Large initial weights, so that attention matters and a wrong mask shows.
        model = AutoModel.from_config(AutoConfig.from_pretrained(name, **sizes, initializer_range=0.3))
        model.save_pretrained(folders[kind])
        AutoTokenizer.from_pretrained(name).save_pretrained(folders[kind])
    return folders


@pytest.fixture(scope="session")
def tiny_settings(tiny_encoders):
    return {"encoder": tiny_encoders["bert"], "lora_rank": 0, "gat_dim": 16, "max_nodes": 16, "device": "cpu"}


@pytest.fixture(scope="session")
def sample():
    return load_dataset("sample")


@pytest.fixture(scope="session")
def sample_kg():
    return lx.KnowledgeGraph.load("sample")


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    return lx.train(lx.Config.from_profile("demo", output_dir=tmp_path_factory.mktemp("demo")))


@pytest.fixture(scope="session")
def explainer(demo_run):
    return lx.Explainer.load(demo_run.path)


@pytest.fixture(scope="session")
def graph_model(demo_run):
    return open_run(demo_run)


@pytest.fixture
def build(tiny_settings, tiny_encoders, sample_kg):
    def build(kind="bert", **settings):
        config = lx.Config.from_profile(
            "demo", **{**tiny_settings, "encoder": tiny_encoders[kind], **settings}
        )
        builder = InputBuilder(config, sample_kg if config.uses_graph else None)
        torch.manual_seed(0)
        network = builder.new_network().eval()
        return network, lambda questions: builder.collator([builder.example(q) for q in questions])

    return build


@pytest.fixture
def graph_from(tmp_path):
    def load(*triples):
        path = tmp_path / "graph.tsv"
        path.write_text("head\trelation\ttail\n" + "".join("\t".join(t) + "\n" for t in triples), "utf-8")
        return lx.KnowledgeGraph.load(path)

    return load
