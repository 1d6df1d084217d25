"""Facts, margins and words: each figure is one that `predict` reproduces."""

import math

import numpy as np
import pytest
import torch

import lmexplainer as lx
from lmexplainer.explain.concepts import ChoiceEvidence, measure
from lmexplainer.explain.facts import FactEvidence
from lmexplainer.explain.scorer import Scorer
from reproduction.fact_checks import fact_checks
from reproduction.steps import draw_element_graph, draw_grounding

from .test_explanations import ASKED, TABLE_3, log_odds


@pytest.fixture(scope="module")
def explanations(explainer, sample):
    return explainer.explain_all(sample["dev"][:6])


def test_each_effect_is_what_predict_without_measures(explainer, explanations):
    for e in explanations:
        assert e.facts[e.answer]
        for choice, facts in enumerate(e.facts):
            before = log_odds(e.probabilities, choice)
            for fact in facts:
                after = explainer.predict(e.question, e.choices, without=[fact.triple])
                assert fact.probabilities_without == pytest.approx(after, abs=1e-4)
                assert (
                    (0 if len(facts) == 1 else -0.2)
                    < fact.effect
                    == pytest.approx(before - log_odds(after, choice), abs=1e-3)
                )
            after = explainer.predict(e.question, e.choices, without=facts)
            assert e.support[choice].effect == pytest.approx(before - log_odds(after, choice), abs=1e-3)
            assert facts == sorted(facts, key=lambda fact: -fact.effect)


def test_a_margin_is_wording_plus_graph_and_its_words_are_real_omissions(explainer, explanations):
    e = max(explanations, key=lambda e: len(e.margins[0].words))

    def lead(probabilities, rival):
        return math.log(probabilities[e.answer] / probabilities[rival])

    assert [margin.choice for margin in e.margins] == [rival.choice for rival in e.rejected]
    for margin in e.margins:
        assert margin.wording == pytest.approx(lead(e.probabilities_without_graph, margin.choice))
        assert margin.wording + margin.graph == pytest.approx(lead(e.probabilities, margin.choice))
    rival, (word, narrowing) = e.margins[0].choice, e.margins[0].words[0]
    shorter = explainer.explain(e.question.replace(f" {word}", ""), e.choices).probabilities_without_graph
    # The emptied graph's context node is made from the text too, and only here is it made anew.
    assert e.margins[0].wording - lead(shorter, rival) == pytest.approx(narrowing, abs=0.3, rel=0.3)


def test_the_spellings_of_a_fact_go_together(demo_run, graph_from):
    spellings = [("knife", "AtLocation", "drawer"), ("knives", "AtLocation", "drawer")]
    kg = graph_from(*spellings, ("boat", "AtLocation", "lake"))
    explainer, asked = lx.Explainer.load(demo_run, kg=kg), ("Where are knives kept?", ["drawer", "lake"])
    assert set(explainer.retrieved_facts(*asked)[0]) == set(spellings)
    (fact,) = explainer.explain(*asked).facts[0]
    assert {fact.triple, *fact.other_spellings} == set(spellings)
    assert explainer.predict(*asked, spellings[1]) == explainer.predict(*asked, spellings)
    assert explainer.explain(*asked, without=[spellings[0]]).facts == [[], []]


@pytest.mark.parametrize(
    ("worth", "expected"),
    [
        (lambda left: 4.0 * (len(left) > 0) + 0.02 * len(left), ["bat", "ball", "glove"]),  # any one will do
        (lambda left: 4.2 * (len(left) > 0) - 0.02 * len(left), ["bat", "ball", "glove"]),  # each is noise
        (lambda left: 4.0 * ("bat" in left) + 0.1 * len(left), ["bat"]),  # the others are small beside it
        (lambda left: -3.0 * ("bat" in left) + 0.001 * len(left), []),
    ],
)
def test_backups_are_found_and_small_facts_left_out(demo_run, graph_from, monkeypatch, worth, expected):
    kg = graph_from(
        *((name, "AtLocation", "field") for name in ("bat", "ball", "glove")), ("x", "IsA", "moon")
    )
    answerer = lx.Explainer.load(demo_run, kg=kg)._answerer
    answered = answerer.answer(lx.Question("", "Where are a bat, a ball and a glove?", ["field", "moon"]))

    def logits(graphs):
        return [worth([kg.triple(triple)[0] for triple in graphs[0].triple_ids]), 0.0]

    answered.logits, answered.answer = np.array(logits(answered.graphs)), 0
    monkeypatch.setattr(
        answered, "logits_after", lambda edits: np.array([logits(e(answered.graphs)) for e in edits])
    )
    measure(answered, [concepts := ChoiceEvidence(kg, answered, 0, "field")])
    facts, support = FactEvidence(kg, answered).of_choice(concepts)
    assert sorted(fact.triple[0] for fact in facts) == sorted(expected)
    assert (support.effect > 4) == bool(expected)
    assert (support.against and support.against.triple[0]) == (None if expected else "bat")


def test_a_long_question_costs_few_passes_of_the_language_model(explainer, sample, monkeypatch):
    text = " ".join(question.text for question in sample["train"][:40])[-1000:]
    sequences, text_batch = [], Scorer.text_batch
    monkeypatch.setattr(Scorer, "text_batch", lambda self, q: sequences.append(len(q)) or text_batch(self, q))
    with torch.no_grad():
        e = explainer.explain(text, ["kitchen", "garden", "library"])
    assert sequences == [1, 1, 8]  # the answer, the gradient, the shortlist
    assert all(word in text for margin in e.margins for word, _ in margin.words)


def test_the_shortlist_finds_the_word_that_decides(explainer):
    filler = (
        "yesterday morning several rather tired visitors walked slowly past large grey buildings, then asked:"
    )
    e = explainer.explain(f"{filler} which animal barks?", ["dog", "goldfish"])
    assert e.answer == 0
    assert e.margins[0].words[0][0] == "barks"


def test_the_study_scores_the_link_to_a_questions_own_concept(answerer, explanations, sample):
    questions, answered = sample["dev"][:6], answerer.answer_all(sample["dev"][:6])
    firsts = [e.facts[e.answer][0].triple for e in explanations]
    joined = [
        set(triple[::2]) - {e.choices[e.answer]} for triple, e in zip(firsts, explanations, strict=True)
    ]
    linked = np.mean([len(ends) == 1 for ends in joined])
    for concepts, expected in (([min(ends) for ends in joined], linked), (["zzz"] * 6, 0)):
        rows = fact_checks(
            answerer, answered, questions, {q.id: c for q, c in zip(questions, concepts, strict=True)}, 0
        )
        values = {(row["check"], row["variant"]): row["value"] for row in rows}
        link = values["links the question's concept to the answer", "the first fact"]
        assert link == pytest.approx(expected, abs=1e-3)
    assert linked > 0.5
    assert values["first fact is the strongest of all", "facts"] == 1


def test_no_line_of_an_element_graph_passes_behind_a_box(answerer, sample):
    for question in (TABLE_3, *sample["dev"][:4]):
        graph = answerer.builder.example(question).graphs[question.answer]
        (axes,) = draw_element_graph(answerer.kg, graph).axes
        assert len(axes.lines) == len({frozenset(pair) for pair in graph.edges[:, ::2].tolist()}) > 0
        ends = np.concatenate(
            [np.stack([xy[:-1], xy[1:]], 1) for xy in (one.get_xydata() for one in axes.lines)]
        )
        points = np.linspace(ends[:, 0], ends[:, 1], 30).reshape(-1, 2)
        for box in axes.patches:
            low, high = box.get_bbox().get_points()
            assert not ((points > low + 1e-6) & (points < high - 1e-6)).all(1).any()


def test_a_long_questions_words_wrap_and_do_not_overlap():
    figure = draw_grounding(" ".join([ASKED[0]] * 2), ["eye"])
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 36
    assert all(box.count_overlaps(boxes) == 1 and box.x1 < figure.bbox.x1 for box in boxes)
