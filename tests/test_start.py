"""`start_from`: training goes on from a finished run's weights."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from safetensors.torch import load_file

import lmexplainer as lx
from lmexplainer.training.record import PREDICTIONS, RECORD, WEIGHTS, Run
from reproduction.tables import row_key, setting_parts, title_of

QUESTIONS = Path(__file__).parent / "released" / "d550f52" / "questions"
STANDING_STILL = {"encoder_lr": 0, "graph_lr": 0}


@pytest.fixture(scope="module")
def train(tiny_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    usual = tiny_settings | {"dataset": QUESTIONS, "epochs": 1, "output_dir": folder}
    return lambda **settings: lx.train(lx.Config.from_profile("demo", **usual | settings))


@pytest.fixture(scope="module")
def earlier(train):
    return train()


def probabilities(run):
    return pd.read_csv(run.path / PREDICTIONS).filter(regex=r"^p\d").fillna(0).to_numpy()


pytestmark = pytest.mark.filterwarnings("ignore:This run ended at chance")


def test_before_it_learns_a_run_answers_as_the_one_that_it_started_from(train, earlier):
    settings = {"seed": 1, **STANDING_STILL}
    started, fresh = train(start_from=earlier.path, **settings), train(**settings)
    assert probabilities(started) == pytest.approx(probabilities(earlier), abs=1e-5)
    assert probabilities(fresh) != pytest.approx(probabilities(earlier), abs=1e-3)


def test_the_new_run_learns_and_needs_the_earlier_one_no_more(train, earlier, tmp_path):
    copy = shutil.copytree(earlier.path, tmp_path / "mine")
    run = train(start_from=copy)
    assert (copy / WEIGHTS).read_bytes() == (earlier.path / WEIGHTS).read_bytes()
    before, after = load_file(copy / WEIGHTS), load_file(run.path / WEIGHTS)
    assert not all(after[name].equal(before[name]) for name in before)
    assert Run.load(run.path).config.start_from == "mine"
    assert "started from mine" in setting_parts(Run.load(run.path))
    shutil.rmtree(copy)
    assert sum(lx.Explainer.load(run).predict("Where is milk?", ["oven", "fridge"])) == pytest.approx(1)


def test_other_weights_under_the_same_name_make_another_run(train, earlier, tmp_path):
    starts = [shutil.copytree(r.path, tmp_path / r.path.name / "mine") for r in (earlier, train(seed=2))]
    assert len({train(start_from=start).path for start in starts}) == 2


def test_bundled_names_the_shipped_model(train, earlier, monkeypatch):
    monkeypatch.setattr("lmexplainer.training.start.BUNDLED", earlier.path)
    run = train(start_from="bundled", **STANDING_STILL)
    assert probabilities(run) == pytest.approx(probabilities(earlier), abs=1e-5)


def test_a_graphs_new_relations_leave_the_learned_ones_in_their_places(train, earlier, sample_kg, graph_from):
    triples = [sample_kg.triple(index) for index in range(sample_kg.num_edges)]
    with pytest.warns(UserWarning, match="not trained on these relations"):
        run = train(start_from=earlier.path, kg=graph_from(*triples, ("milk", "curdles into", "cheese")))
    assert run.record["relations"] == earlier.record["relations"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gat_heads": 2}, "set what it has: gat_heads=4"),
        ({"model": "no_itp"}, "model='lmexplainer'"),
        ({"model": "lm_only"}, "model='lmexplainer'"),
    ],
)
def test_a_network_that_the_weights_do_not_fit_is_refused(train, earlier, settings, message):
    with pytest.raises(ValueError, match=message):
        train(start_from=earlier.path, **settings)


def test_a_folder_without_a_run_or_without_weights_is_refused(train, earlier, tmp_path):
    with pytest.raises(FileNotFoundError, match="no finished run"):
        train(start_from=tmp_path)
    shutil.copy(earlier.path / RECORD, tmp_path)
    with pytest.raises(FileNotFoundError, match="no weights"):
        train(start_from=tmp_path)


def test_a_continued_run_never_fills_one_of_the_papers_rows():
    _, model, _ = row_key(lx.Config.from_profile("cpu", start_from="bundled"))
    assert title_of(model) == "LMExplainer + earlier training"


def test_weights_that_the_earlier_run_lacks_start_fresh(train):
    without_graph_head = train(graph_loss=0)
    run = train(start_from=without_graph_head.path)
    assert load_file(run.path / WEIGHTS).keys() > load_file(without_graph_head.path / WEIGHTS).keys()
