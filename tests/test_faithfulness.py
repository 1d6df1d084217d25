import math

import numpy as np
import pytest
import torch

from lmexplainer import Explainer
from reproduction import faithfulness
from reproduction.answered import answer_all
from reproduction.ecqa import HumanExplanation
from reproduction.fact_checks import fact_checks
from reproduction.faithfulness import content_words
from reproduction.planted import planted_check, planted_task


def value(rows, check, variant, concepts=None):
    (row,) = (r for r in rows if (r["check"], r["variant"], r["concepts"]) == (check, variant, concepts))
    return row["value"]


@pytest.mark.parametrize("ranking", ["effect", "attention"])
def test_comprehensiveness_is_what_the_public_calls_measure(explainer, sample, ranking):
    questions, falls = sample["dev"][:3], []
    for q in questions:
        e = explainer.explain(q.text, q.choices, ranking, top=3)
        after = explainer.predict(q.text, q.choices, [element.concept for element in e.reason_elements])
        odds = [p[e.answer] / np.delete(p, e.answer).sum() for p in (e.probabilities, after)]
        falls.append(math.log(odds[0] / odds[1]))
    rows = faithfulness.deletion_checks(answer_all(explainer.model, questions))
    assert value(rows, "comprehensiveness", ranking, 3) == pytest.approx(np.mean(falls), abs=5e-3)


def test_the_checks_tell_a_model_that_reads_its_graph_from_one_that_does_not(demo_run, explainer, sample):
    rows = faithfulness.graph_checks(answer_all(explainer.model, sample["dev"]), 0)
    assert value(rows, "accuracy lost", "swapped") > 0.2
    blind = Explainer.load(demo_run.path)
    with torch.no_grad():
        blind.model.network.reader.norm.weight.zero_()
    rows = faithfulness.graph_checks(answer_all(blind.model, sample["dev"]), 0)
    assert [row["value"] for row in rows if row["check"] == "accuracy lost"] == [0, 0, 0]
    assert blind.explain(sample["dev"][1].text, sample["dev"][1].choices).reason_elements == []


def test_random_weights_change_the_ranking_and_leave_the_model_alone(explainer, sample):
    questions = sample["dev"][:12]
    before = explainer.predict(questions[0].text, questions[0].choices)
    rows = faithfulness.random_weights_check(answer_all(explainer.model, questions), 0)
    assert value(rows, "top 5 kept under random weights", "effect") < 1
    assert explainer.predict(questions[0].text, questions[0].choices) == before


def test_agreement_counts_only_words_that_the_question_does_not_have(explainer, sample):
    question = sample["dev"][3]
    given = content_words(" ".join([question.text, *question.choices]))
    top = [element.concept for element in explainer.explain(question.text, question.choices).reason_elements]
    new = [concept for concept in top if content_words(concept) - given]
    assert 0 < len(new) < len(top)
    for text, expected in ((question.text, 0), (" and ".join(top), len(new) / len(top))):
        ecqa = {question.id: HumanExplanation([], [], text)}
        rows = faithfulness.human_agreement(answer_all(explainer.model, [question]), ecqa)
        assert value(rows, "agreement with ECQA", "effect") == pytest.approx(expected, abs=1e-3)


def test_the_planted_task_adds_one_fact_for_each_question(sample_kg):
    kg, questions = planted_task(sample_kg, 20, seed=0)
    added = {kg.triple(i) for i in range(kg.num_edges)} - {
        sample_kg.triple(i) for i in range(sample_kg.num_edges)
    }
    assert added == {(q.id, "AtLocation", q.choices[q.answer]) for q in questions}
    assert kg.num_nodes == sample_kg.num_nodes + 20


def test_a_planted_fact_that_decides_the_answer_ranks_first_by_effect(explainer):
    rows = planted_check(explainer.model, 12, seed=0)
    assert value(rows, "planted fact first: decided by it", "effect") > 0.8
    assert value(rows, "planted fact first: decided by it", "degree") < 0.8


def test_the_fall_without_the_facts_is_what_the_public_calls_measure(explainer, sample):
    questions, falls = sample["dev"][:4], []
    for q in questions:
        e = explainer.explain(q.text, q.choices)
        after = explainer.predict(q.text, q.choices, without=e.facts[e.answer])
        odds = [p[e.answer] / np.delete(p, e.answer).sum() for p in (e.probabilities, after)]
        falls.append(math.log(odds[0] / odds[1]))
    rows = fact_checks(answer_all(explainer.model, questions), {}, 0)
    assert value(rows, "fall without the facts shown", "facts") == pytest.approx(np.mean(falls), abs=5e-3)
    assert value(rows, "first fact is the strongest of all", "facts") == 1


def test_intervals_are_those_of_a_mean():
    row = faithfulness.summarise("", "", [0, 1] * 200)
    assert (row["low"], row["value"], row["high"]) == pytest.approx((0.451, 0.5, 0.549), abs=0.006)


def test_a_share_has_wilsons_interval_even_at_zero():
    row = faithfulness.share("", "", [False] * 300)
    assert (row["low"], row["value"], row["high"]) == (0, 0, 0.0126)
