"""Facts, margins and words: each figure is one that `predict` reproduces."""

import math

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer.explain.facts import FactSearch
from lmexplainer.knowledge.facts import Statement

from .test_explanations import log_odds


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
                assert 0 < fact.effect == pytest.approx(before - log_odds(after, choice), abs=1e-3)
            after = explainer.predict(e.question, e.choices, without=facts)
            assert e.support[choice].effect == pytest.approx(before - log_odds(after, choice), abs=1e-3)
            assert facts == sorted(facts, key=lambda fact: -fact.effect)
        removed = explainer.with_facts(remove=e.facts[e.answer]).predict(e.question, e.choices)
        assert e.probabilities_if_removed == pytest.approx(removed, abs=1e-5)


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


class MadeUpEvidence:
    """Behind the seam: the first choice's logit is a known function of the facts that are left."""

    facts = tuple(Statement(f"the {name} is on the field") for name in ("bat", "ball", "glove"))

    def __init__(self, worth):
        self.worth = worth

    def logits(self, keep):
        return np.array([[self.worth(np.array(["bat", "ball", "glove"])[row]), 0.0] for row in keep])

    def direct_facts(self):
        return [0, 1, 2]

    def shortlist(self, choice):
        return [0, 1, 2]


@pytest.mark.parametrize(
    ("worth", "expected", "against"),
    [
        (
            lambda left: 4.0 * (len(left) > 0) + 0.02 * len(left),
            ["bat", "ball", "glove"],
            None,
        ),  # any will do
        (
            lambda left: 4.0 * ("bat" in left) + 0.1 * len(left),
            ["bat"],
            None,
        ),  # the others are small beside it
        (lambda left: 4 - 3.0 * ("bat" in left) + 0.001 * len(left), [], "bat"),
    ],
)
def test_backups_are_found_and_small_facts_left_out(worth, expected, against):
    search = FactSearch(MadeUpEvidence(worth), ["field", "moon"], np.array([worth([]), 0.0]))
    facts, support = search.of_choice(0)
    assert sorted(fact.text.split()[1] for fact in facts) == sorted(expected)
    assert (support.effect > 4) == bool(expected)
    assert (support.against and support.against.text.split()[1]) == against


def test_a_long_question_costs_few_passes_of_the_language_model(explainer, sample):
    text = " ".join(question.text for question in sample["train"][:40])[-1000:]
    sequences, encoder = [], explainer.model.network.encoder
    with encoder.register_forward_pre_hook(lambda _, inputs: sequences.append(len(inputs[0].ids))):
        e = explainer.explain(text, ["kitchen", "garden", "library"])
    assert sequences == [1, 10]  # the answer, and the last ten words
    assert all(word in text for margin in e.margins for word, _ in margin.words)


def test_after_a_passage_the_word_that_decides_is_found(explainer):
    filler = (
        "yesterday morning several rather tired visitors walked slowly past large grey buildings, then asked:"
    )
    e = explainer.explain(f"{filler} which animal barks?", ["dog", "goldfish"])
    assert e.answer == 0
    assert e.margins[0].words[0][0] == "barks"
