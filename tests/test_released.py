"""What a released version stored must open, resume and answer the same. `released/write.py` wrote it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer.config import MINILM, ROBERTA_BASE
from lmexplainer.training import pipeline
from lmexplainer.training.record import Run
from lmexplainer.training.seeds import summarize
from lmexplainer.training.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore:This run ended at chance")
RELEASES = [path.parent for path in Path(__file__).parent.glob("released/*/answers.json")]


class Release:
    def __init__(self, folder):
        self.folder = folder
        self.answers = json.loads((folder / "answers.json").read_text())
        self.questions = lx.read_questions(folder / "questions" / "dev.jsonl")

    def path(self, run):
        return self.folder / "runs" / self.answers[run]["folder"]

    def config(self, run):
        graph = self.path("finished") / "graph.parquet"
        places = {"dataset": self.folder / "questions", "kg": graph, "output_dir": self.folder}
        return lx.Config.from_profile("cpu", **self.answers[run]["settings"], **places)

    def check_answers(self, run, explainer=None):
        explainer = explainer or lx.Explainer.load(self.path(run))
        for one, expected in zip(self.questions, self.answers[run]["probabilities"], strict=True):
            assert explainer.predict(one.text, one.choices) == pytest.approx(expected, abs=1e-3)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    return Release(shutil.copytree(request.param, tmp_path / "release"))


@pytest.fixture
def first_release(tmp_path):
    """0.1, which stored a fact reader, a baseline and an edited graph too."""
    return Release(shutil.copytree(Path(__file__).parent / "released" / "d550f52", tmp_path / "release"))


def assert_holds(reopened, stored):
    """Every stored value is there, at any depth. A newer release may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(reopened[key], value)
    elif isinstance(stored, list):
        for reopened_item, item in zip(reopened, stored, strict=True):
            assert_holds(reopened_item, item)
    else:
        assert reopened == stored


def test_finished_runs_answer_the_same(release):
    for run in release.answers.keys() - {"unfinished", "edited"}:
        release.check_answers(run)


def test_an_edited_graph_answers_the_same(first_release):
    kg = lx.KnowledgeGraph.load(first_release.folder / "edited.parquet")
    assert kg.hash == first_release.answers["edited"]["hash"]
    first_release.check_answers("edited", lx.Explainer.load(first_release.path("finished"), kg=kg))


def test_a_saved_explanation_opens_whole_and_draws(release):
    stored = json.loads((release.folder / "explanation.json").read_text("utf-8"))
    e = lx.Explanation.load(release.folder / "explanation.json")
    del stored["format_version"]
    assert_holds(e.to_dict(), stored)
    assert "(chosen)" in e._repr_html_()


def test_a_run_that_used_a_dropped_setting_stays_apart_from_one_that_did_not(first_release):
    plain, fact_reader = Run.load(first_release.path("finished")), Run.load(first_release.path("fact_reader"))
    assert plain.unknown_settings == {}
    used = {"reading_questions": 20, "lone_fact_share": 0.25, "thinned_share": 0.3, "start_share": 0.25}
    assert fact_reader.unknown_settings == used

    settings = plain.record["config"] | {"thinned_share": 0.3, "seed": 1}
    thinned = replace(plain, record=plain.record | {"config": settings})
    thinned.require_known_method()
    assert thinned.identity() == plain.identity() | {"thinned_share": 0.3, "seed": 1}
    assert summarize([plain, thinned])["thinned_share"].tolist() == [0, 0.3]


def test_benchmark_runs_keep_their_names(real_data):
    """Among them are runs of the paper profile, which take hours, and may be resumed by a later release."""
    results = Path(__file__).parents[1] / "results" / "runs"
    published = Run.load(results / "csqa-lmexplainer-roberta-base-seed1-cd7415d3")
    splits, kg = pipeline.load_splits(published.config), SimpleNamespace(**published.record["graph"])
    paper = lx.Config.from_profile("paper", encoder=ROBERTA_BASE)
    assert pipeline._run_folder(published.config, splits, kg, None).name == published.path.name
    assert pipeline._run_folder(paper, splits, kg, None).name.endswith("e1ac8061")
    assert pipeline._run_folder(replace(paper, model="lm_only"), splits, None, None).name.endswith("d3222348")


def test_a_run_that_named_its_encoder_by_a_short_name_is_found(first_release):
    config = replace(first_release.config("finished"), encoder="roberta-base", model="lm_only")
    splits = pipeline.load_splits(config)
    assert (config.encoder, config.concept_encoder) == (ROBERTA_BASE, MINILM)
    stored = first_release.folder / "runs" / "questions-lm_only-roberta-base-seed0-e3d45c63"
    assert pipeline._run_folder(config, splits, None, None) != stored
    stored.mkdir()
    assert pipeline._run_folder(config, splits, None, None) == stored


def test_train_finds_the_finished_runs(release, monkeypatch):
    monkeypatch.delattr(Trainer, "fit")
    for name in release.answers.keys() & {"finished", "baseline"}:
        run = lx.train(release.config(name))
        assert run.path == release.path(name)
        assert run.record == json.loads((run.path / "run.json").read_text())


def test_a_broken_run_resumes_to_the_same_answers(release, monkeypatch):
    steps, step = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda *arguments: steps.append(1) or step(*arguments))
    run = lx.train(release.config("unfinished"))
    assert (run.path, len(steps)) == (release.path("unfinished"), 4)
    expected = release.answers["unfinished"]["step_loss"]
    np.testing.assert_allclose(run.record["curves"]["step_loss"], expected, atol=1e-3)
    release.check_answers("unfinished")


def test_the_same_question_gets_the_same_evidence(release):
    old = lx.Explanation.load(release.folder / "explanation.json")
    new = lx.Explainer.load(release.path("finished")).explain(old.question, old.choices)

    def effects(e):
        rejected = [one for rival in e.rejected for one in rival.evidence_for + rival.evidence_against]
        return [(one.concept, one.effect) for one in e.reason_elements + rejected] + e.word_effects

    assert [name for name, _ in effects(new)] == [name for name, _ in effects(old)]
    assert [size for _, size in effects(new)] == pytest.approx([size for _, size in effects(old)], abs=1e-3)


def test_cached_chat_replies_replay_with_no_server(release, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(release.folder))
    e = lx.Explanation.load(release.folder / "explanation.json")
    told = lx.ChatNarrator("a-chat-model", options={"max_tokens": 300})(e)
    assert (told.why, told.why_not) == ("A paid reply.", "Another paid reply.")


def test_a_program_with_every_name_and_argument_of_the_first_release_runs(release, tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(release.folder))
    (quiz := tmp_path / "quiz.csv").write_text("question,A,B,answer\nWhat cuts paper?,scissors,pillow,1\n")
    (question,) = lx.read_questions(path=quiz, answers="from_1")
    text, choices = question.text, question.choices
    assert question == lx.Question(id=question.id, text=text, choices=choices, answer=0, labels=["A", "B"])
    assert lx.read_questions([{"question": text, "choices": choices}])[0].answer is None

    graph = lx.KnowledgeGraph.load(source=release.path("finished") / "graph.parquet")
    assert (graph.name, graph.num_nodes > 1000, graph.num_edges > 3000) == ("graph.parquet", True, True)
    assert lx.Config.from_profile(profile="demo", epochs=3) == lx.Config(profile="demo", epochs=3)
    run = lx.train(config=release.config("finished"))
    assert (run.metrics, run.config.gat_dim) == (run.record["metrics"], 16)

    explainer = lx.Explainer.load(path=run.path, kg=graph, device="cpu")
    assert sum(explainer.predict(text=text, choices=choices, without=["paper"])) == pytest.approx(1)
    assert explainer.grounded_shares(questions=[question]) == {"questions": 1, "choices": 1}
    e = explainer.explain(text=text, choices=choices, ranking="attention", top=2, narrator=lambda e: e)
    assert explainer.explain_all(questions=[question], ranking="attention", top=2) == [e]
    assert (e.question, e.choices, len(e.reason_elements), len(e.rejected)) == (text, choices, 2, 1)

    e.save(path=tmp_path / "e.json")
    e.save(path=tmp_path / "e.html")
    assert lx.Explanation.load(path=tmp_path / "e.json") == lx.Explanation.from_dict(e.to_dict()) == e
    assert text in (tmp_path / "e.html").read_text("utf-8")
    narrator = lx.ChatNarrator(model="none", base_url=None, api_key=None, options={}, timeout=1, retries=0)
    with pytest.raises(lx.NarrationError) as failure:  # it has no key, so it sends nothing
        narrator(e)
    assert failure.value.explanation == e
