"""Scoring a user's questions, and comparing two models on them."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer.explain.scorer import Scorer
from lmexplainer.intervals import paired_gain
from lmexplainer.scores import score
from reproduction.stand_in import train_stand_in


def scores_of(with_graph, without_graph=None):
    """From a "1" or a "0" for each question of four choices, or a "?" where it has no answer."""
    marks = list(zip(with_graph, without_graph or with_graph, strict=True))
    questions = [
        lx.Question(str(n), f"<q{n}> $?", [*"abcd"], None if mark == "?" else 1)
        for n, (mark, _) in enumerate(marks)
    ]
    return score("<m>", questions, [np.eye(4)[[int(mark == "1") for mark in pair]] for pair in marks], True)


def test_evaluate_gives_what_predict_gives_from_one_pass(explainer, demo_run, sample, monkeypatch):
    passes, text_batch = [], Scorer.text_batch
    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "text_batch", lambda self, q: passes.append(len(q)) or text_batch(self, q))
        scores = explainer.evaluate(question for question in sample["dev"])
    assert passes == [16, 16, 16, 12]
    assert scores.accuracy == pytest.approx(demo_run.metrics["dev_accuracy"])
    for question, row in zip(sample["dev"][:4], scores.rows.itertuples(), strict=False):
        e = explainer.explain(question.text, question.choices)
        assert row.probabilities == pytest.approx(e.probabilities, abs=1e-4)
        assert (row.id, row.without_graph) == (question.id, question.labels[e.answer_without_graph])
    assert scores.accuracy > scores.accuracy_without_graph > scores.chance


def test_scores_count_only_answered_questions_and_draw_as_text():
    scores = scores_of("1" * 30 + "0" * 30 + "??", "1" * 24 + "0" * 36 + "??")
    assert (scores.accuracy, scores.accuracy_without_graph, scores.chance, len(scores.rows)) == (
        0.5,
        0.4,
        0.25,
        62,
    )
    assert scores.interval == pytest.approx((0.377, 0.623), abs=1e-3)
    assert "30 right of 60" in repr(scores) and "+10.0 points" in repr(scores)
    page = scores._repr_html_()
    assert "&lt;q59&gt;" in page and "<q" not in page and "<m>" not in page


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        (("1" * 6 + "0" * 14,), ["cannot be told from chance"]),
        (("1" * 12 + "0" * 8, "1" * 20), ["graph is hurting"]),
        (("1" * 19 + "0", "1" * 20), []),
        (("11111",), []),
    ],
)
def test_chance_and_a_harmful_graph_bring_warnings(marks, expected):
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores_of(*marks)
    assert len(caught) == len(expected)
    assert all(part in str(one.message) for part, one in zip(expected, caught, strict=True))


def test_compare_lists_what_the_second_mends_and_breaks():
    first, second = scores_of("0011111110?"), scores_of("1101111110?")
    backwards = replace(second, rows=second.rows[::-1].reset_index(drop=True))
    for other in (second, backwards):
        change = lx.compare(first, other)
        assert (change.mended["id"].tolist(), change.broken["id"].tolist()) == (["0", "1"], ["2"])
        assert change.difference == pytest.approx(0.1)
        assert change.broken[["first", "second"]].to_numpy().tolist() == [["b", "a"]]
    assert "mends 2 and breaks 1 of 10" in change._repr_html_()
    with pytest.raises(ValueError, match="different questions"):
        lx.compare(first, scores_of("1111111"))


def test_the_paired_interval_covers_the_true_gain_even_on_a_short_quiz():
    generator = np.random.default_rng(0)
    kinds = generator.choice(3, (400, 15), p=[0.2, 0.05, 0.75])  # mended, broken, right in both
    gains = [paired_gain(row != 0, row != 1) for row in kinds]
    assert 0.92 < np.mean([gain.low <= 0.15 <= gain.high for gain in gains]) < 0.995


@pytest.mark.filterwarnings("ignore:This run ended at chance")
def test_a_stand_in_learns_another_models_habit_and_the_control_does_not(sample, tiny_settings, tmp_path):
    true = [replace(one, choices=[*one.choices, "none of these"], labels=[]) for one in sample["train"][:100]]
    theirs = [replace(one, answer=len(one.choices) - 1) for one in true]
    config = lx.Config.from_profile("demo", **tiny_settings, graph_lr=0.01, output_dir=tmp_path)
    stand_in = train_stand_in(config, theirs, true)
    assert stand_in.agreement.first.accuracy < 0.2 < 0.8 < stand_in.agreement.second.accuracy
    assert len(stand_in.agreed) == round(20 * stand_in.agreement.second.accuracy)
    trained_on = lx.read_questions(tmp_path / "stand-in" / "their-answers" / "train.jsonl")
    assert not {one.id for one in trained_on} & {one.id for one in stand_in.agreed}
