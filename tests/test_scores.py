"""Scoring a user's questions, and comparing two models on them."""

from dataclasses import replace

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer.intervals import paired_gain
from lmexplainer.scores import score


def scores_of(with_graph, without_graph=None):
    """From a "1" or a "0" for each question of four choices, or a "?" where it has no answer."""
    marks = list(zip(with_graph, without_graph or with_graph, strict=True))
    questions = [
        lx.Question(str(n), f"<q{n}> $?", [*"abcd"], None if mark == "?" else 1)
        for n, (mark, _) in enumerate(marks)
    ]
    probabilities = [np.eye(4)[[int(mark == "1") for mark in pair]].tolist() for pair in marks]
    return score("<m>", questions, probabilities, True)


def test_evaluate_gives_what_predict_gives_from_one_pass(explainer, demo_run, sample):
    passes, encoder = [], explainer.model.network.encoder
    with encoder.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0].ids))):
        scores = explainer.evaluate(question for question in sample["dev"])
    assert passes == [16, 16, 16, 12]
    assert scores.accuracy == pytest.approx(demo_run.metrics["dev_accuracy"])
    for question, row in zip(sample["dev"][:4], scores.rows.itertuples(), strict=False):
        e = explainer.explain(question.text, question.choices)
        assert row.probabilities == pytest.approx(e.probabilities, abs=1e-4)
        assert (row.id, row.without_graph) == (
            question.id,
            question.labels[np.argmax(e.probabilities_without_graph)],
        )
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
        (("1" * 6 + "0" * 14,), ["not significantly above chance"]),
        (("1" * 12 + "0" * 8, "1" * 20), ["facts are hurting"]),
        (("1" * 19 + "0", "1" * 20), []),
        (("11111",), []),
    ],
)
def test_chance_and_a_harmful_graph_bring_warnings(marks, expected):
    concerns = scores_of(*marks).concerns()
    assert all(part in concern for part, concern in zip(expected, concerns, strict=True))


def test_evaluate_warns_of_a_key_that_is_off_by_one(explainer, sample):
    shifted = [replace(one, answer=(one.answer + 1) % len(one.choices)) for one in sample["dev"][:16]]
    with pytest.warns(UserWarning, match="not significantly above chance"):
        explainer.evaluate(shifted)


def test_compare_lists_what_the_second_mends_and_breaks():
    first, second = scores_of("0011111110?"), scores_of("1101111110?")
    backwards = replace(second, rows=second.rows[::-1].reset_index(drop=True))
    for other in (second, backwards):
        change = lx.compare(first, other)
        assert (change.mended["id"].tolist(), change.broken["id"].tolist()) == (["0", "1"], ["2"])
        assert change.difference == pytest.approx(0.1)
        assert change.broken[["first", "second"]].to_numpy().tolist() == [["b", "a"]]
    assert "fixes 2 and breaks 1 of 10" in change._repr_html_()
    with pytest.raises(ValueError, match="different questions"):
        lx.compare(first, scores_of("1111111"))


def test_the_paired_interval_covers_the_true_gain_even_on_a_short_quiz():
    generator = np.random.default_rng(0)
    kinds = generator.choice(3, (400, 15), p=[0.2, 0.05, 0.75])  # mended, broken, right in both
    gains = [paired_gain(row != 0, row != 1) for row in kinds]
    assert 0.92 < np.mean([gain.low <= 0.15 <= gain.high for gain in gains]) < 0.995


@pytest.mark.parametrize(
    ("choices", "answer", "probabilities", "accuracy", "predicted"),
    [
        ("abc", 0, [1 / 3, 1 / 3, 1 / 3], 1 / 3, "A/B/C"),
        ("abc", 1, [0.4, 0.4 - 2e-7, 0.2], 1 / 2, "A/B"),
        ("abc", 2, [0.4, 0.4, 0.2], 0, "A/B"),
        ("aba", 2, [0.4, 0.2, 0.4], 1, "A/C"),
        ("aba", 2, [0.5, 0.2, 0.3], 1, "A"),
    ],
)
def test_a_tie_earns_its_share_and_a_repeated_choice_is_right(
    choices, answer, probabilities, accuracy, predicted
):
    scores = score("m", [lx.Question("1", "?", [*choices], answer)], [[probabilities] * 2], True)
    assert (scores.accuracy, scores.rows["predicted"][0]) == (pytest.approx(accuracy), predicted)
    assert scores.interval[0] <= scores.interval[1] and lx.compare(scores, scores).difference == 0


def test_compare_refuses_other_choices_and_takes_another_order():
    def scored(choices):
        return score(
            "m", [lx.Question("1", "?", [*choices], choices.index("a"))], [[[0.6, 0.3, 0.1]] * 2], True
        )

    assert lx.compare(scored("abc"), scored("cba")).difference == -1
    with pytest.raises(ValueError, match="different questions, choices"):
        lx.compare(scored("abc"), scored("abd"))
