"""What a released version stored must open, resume and answer the same. `released/write.py` wrote it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lmexplainer as lx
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

    def check_answers(self, run):
        explainer = lx.Explainer.load(self.path(run))
        for one, expected in zip(self.questions, self.answers[run]["probabilities"], strict=True):
            assert explainer.predict(one.text, one.choices) == pytest.approx(expected, abs=1e-3)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    return Release(shutil.copytree(request.param, tmp_path / "release"))


def test_a_finished_run_answers_the_same(release):
    release.check_answers("finished")


def test_train_finds_the_finished_run(release, monkeypatch):
    monkeypatch.delattr(Trainer, "fit")
    run = lx.train(release.config("finished"))
    assert run.path == release.path("finished")
    assert run.record == json.loads((run.path / "run.json").read_text())


def test_a_broken_run_resumes_to_the_same_answers(release, monkeypatch):
    steps, step = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda *arguments: steps.append(1) or step(*arguments))
    run = lx.train(release.config("unfinished"))
    assert (run.path, len(steps)) == (release.path("unfinished"), 4)
    expected = release.answers["unfinished"]["step_loss"]
    np.testing.assert_allclose(run.record["curves"]["step_loss"], expected, atol=1e-3)
    release.check_answers("unfinished")


def test_a_saved_explanation_opens_whole_and_draws(release):
    stored = json.loads((release.folder / "explanation.json").read_text("utf-8"))
    e = lx.Explanation.load(release.folder / "explanation.json")
    reopened = e.to_dict()
    for name in stored.keys() - {"format_version"}:
        assert reopened[name] == stored[name]
    assert "<img" in e._repr_html_()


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
    assert lx.Config.from_profile(profile="demo", epochs=3) != lx.Config(profile="demo", epochs=3)
    run = lx.train(config=release.config("finished"))
    assert (run.metrics, run.config.gat_dim) == (run.record["metrics"], 16)

    explainer = lx.Explainer.load(path=run.path, kg=graph, device="cpu")
    assert sum(explainer.predict(text=text, choices=choices, without=["paper"])) == pytest.approx(1)
    assert explainer.grounded_shares(questions=[question]) == {"questions": 1, "choices": 1}
    (path,) = explainer.ranked_paths(text=text, choices=choices, choice=0, top=1)
    assert (path.stops[-1], len(path.triples)) == ("scissors", len(path.stops) - 1)
    e = explainer.explain(text=text, choices=choices, ranking="attention", top=2, narrator=lambda e: e)
    assert explainer.explain_all(questions=[question], ranking="attention", top=2) == [e]
    assert (e.question, e.choices, len(e.reason_elements), len(e.rejected)) == (text, choices, 2, 1)

    e.save(path=tmp_path / "e.json")
    e.save_html(path=tmp_path / "e.html")
    assert lx.Explanation.load(path=tmp_path / "e.json") == lx.Explanation.from_dict(e.to_dict()) == e
    assert text in (tmp_path / "e.html").read_text("utf-8")
    narrator = lx.ChatNarrator(model="none", base_url=None, api_key=None, options={}, timeout=1, retries=0)
    with pytest.raises(lx.NarrationError) as failure:  # it has no key, so it sends nothing
        narrator(e)
    assert failure.value.explanation == e
