"""The shipped model. Only the tests marked `large_model` open it, since it needs RoBERTa-large."""

import csv
import os

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import lmexplainer as lx
from lmexplainer.bundled import BUNDLED
from lmexplainer.config import ROBERTA_LARGE
from lmexplainer.data.datasets import load_dataset
from lmexplainer.training.record import METHOD_VERSION, WEIGHTS, Run
from reproduction.bundle import bundle
from reproduction.published import bundled_run


@pytest.fixture
def published_run():
    return bundled_run()


def test_the_bundled_model_is_a_published_run_of_todays_method(published_run):
    config = published_run.config
    assert (config.dataset, config.model, config.encoder) == ("csqa", "lmexplainer", ROBERTA_LARGE)
    assert published_run.record["method_version"] == METHOD_VERSION


def test_the_bundled_model_pins_both_encoders():
    revisions = Run.load(BUNDLED).record["revisions"]
    assert {role: len(commit) for role, commit in revisions.items()} == {"encoder": 40, "concept_encoder": 40}


def test_the_bundled_weights_are_whole_and_small(published_run):
    weights = load_file(BUNDLED / WEIGHTS)
    assert sum(weight.numel() for weight in weights.values()) == published_run.record["trained_parameters"]
    assert {w.dtype for name, w in weights.items() if name.startswith("encoder.")} == {torch.bfloat16}
    assert (BUNDLED / WEIGHTS).stat().st_size <= 15e6


def test_the_card_gives_the_runs_scores(published_run):
    card = (BUNDLED / "README.md").read_text("utf-8")
    assert all(f"{100 * score:.2f}" in card for score in published_run.metrics.values())


def test_a_bundled_run_loads_as_the_papers_model_and_answers_alike(
    demo_run, explainer, sample, tmp_path, monkeypatch
):
    bundle(demo_run.path, tmp_path)
    monkeypatch.setattr("lmexplainer.explainer.BUNDLED", tmp_path)
    loaded = lx.Explainer.load("paper", kg="sample")
    assert loaded.run.path == tmp_path
    for question in sample["dev"][:10]:
        asked = question.text, question.choices
        assert loaded.predict(*asked) == pytest.approx(explainer.predict(*asked), abs=0.02)


def test_the_papers_model_takes_triples_as_its_whole_graph(demo_run, tmp_path, monkeypatch):
    bundle(demo_run.path, tmp_path)
    monkeypatch.setattr("lmexplainer.explainer.BUNDLED", tmp_path)
    with pytest.warns(UserWarning, match="negative fact"):
        loaded = lx.Explainer.load("paper", facts=[("penguin", "cannot", "fly"), ("puffin", "can", "fly")])
    assert loaded.kg.relations == ["CapableOf", "NotCapableOf"]


@pytest.mark.large_model
def test_the_bundled_model_explains_with_the_sample_graph():
    e = lx.Explainer.load("paper", kg="sample").explain(
        "Where would you keep milk cold?", ["oven", "refrigerator"]
    )
    assert e.answer == 1
    assert "milk" in [element.concept for element in e.reason_elements]


@pytest.mark.large_model
def test_the_bundled_model_reproduces_its_runs_predictions(published_run, real_data):
    if not os.environ.get("KG"):
        pytest.skip(f"set KG to {published_run.record['graph']['name']}")
    explainer = lx.Explainer.load("paper", kg=os.environ["KG"])
    assert explainer.kg.hash == published_run.record["graph"]["hash"]
    with (published_run.path / "predictions.csv").open() as file:
        stored = {row["id"]: [float(row[f"p{i}"]) for i in range(5)] for row in csv.DictReader(file)}
    dev = load_dataset("csqa")["dev"][::6]
    found = [explainer.predict(question.text, question.choices) for question in dev]
    differences = np.abs(np.subtract(found, [stored[question.id] for question in dev])).max(1)
    # The model card's tolerances: the run was scored in bf16, and an explainer computes in fp32.
    assert differences.max() < 0.1
    assert np.median(differences) < 0.005
