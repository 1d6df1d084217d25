import csv
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import torch

import lmexplainer as lx
from lmexplainer.knowledge.grounding import ground, ground_choice

from .conftest import SMALL

TABLE_3 = lx.Question(
    "table-3",
    "What is someone doing if he or she is sitting quietly and his or her eyes are moving?",
    ["reading", "meditate", "fall asleep", "bunk", "think"],
    0,
)
ASKED = (TABLE_3.text, TABLE_3.choices)


def log_odds(probabilities, choice):
    return math.log(probabilities[choice] / sum(p for c, p in enumerate(probabilities) if c != choice))


def elements_by_choice(e):
    yield from ((e.answer, element) for element in e.reason_elements)
    yield from ((r.choice, element) for r in e.rejected for element in r.evidence_for + r.evidence_against)


@pytest.fixture(scope="module")
def explanations(explainer, sample):
    questions = [TABLE_3, *sample["dev"][:6]]
    return [
        explainer.explain(q.text, q.choices, ranking)
        for q in questions
        for ranking in ("effect", "attention")
    ]


def test_a_moved_run_reproduces_its_predictions_from_an_empty_cache(demo_run, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path / "cache"))
    explainer = lx.Explainer.load(shutil.copytree(demo_run.path, tmp_path / "moved"))
    with (demo_run.path / "predictions.csv").open(encoding="utf-8-sig") as file:
        stored = {row[1]: row[3:] for row in csv.reader(file)}
    for question in sample["test"][:10]:
        expected = [float(cell) for cell in stored[question.id] if cell]
        assert explainer.predict(question.text, question.choices) == pytest.approx(expected, abs=1e-3)


def test_an_effect_is_what_predict_without_measures(explainer, explanations):
    checked = 0
    for e in explanations[:6]:
        for choice, element in elements_by_choice(e):
            after = explainer.predict(e.question, e.choices, without=[element.concept])
            fall = log_odds(e.probabilities, choice) - log_odds(after, choice)
            assert element.effect == pytest.approx(fall, abs=1e-3)
            checked += 1
    assert checked > 20


def test_no_concept_on_a_path_beats_the_first(explainer, explanations):
    e, by_attention = explanations[0], explainer.explain(*ASKED, "attention", top=1000)
    own = {element.stops[-1] for element in by_attention.reason_elements} | set(e.choices)
    best = max(
        (one for one in by_attention.reason_elements if one.concept not in own), key=lambda one: one.effect
    )
    assert e.reason_elements[0].concept == best.concept


def test_paths_are_true_triples_from_the_question_to_the_choice(explanations, sample_kg):
    facts = {sample_kg.triple(index) for index in range(sample_kg.num_edges)}
    for e in explanations:
        assert e.reason_elements
        for choice, one in elements_by_choice(e):
            assert set(one.path) <= facts
            assert [{head, tail} for head, _, tail in one.path] == [
                set(one.stops[i : i + 2]) for i in range(len(one.path))
            ]
            assert one.concept in one.stops
            assert sample_kg.find(one.stops[0])[0] in ground(sample_kg, e.question)
            assert sample_kg.find(one.stops[-1])[0] in ground_choice(sample_kg, e.choices[choice])


def test_rankings_are_in_order_and_effect_lists_neither_the_choice_nor_nil(explanations):
    for e in explanations:
        values = [getattr(element, e.ranking) for element in e.reason_elements]
        assert values == sorted(values, reverse=True)
        if e.ranking == "effect":
            assert min(values) >= 0.01
            assert all(one.concept not in (e.choices[e.answer], one.stops[-1]) for one in e.reason_elements)
        assert all(one.effect < 0 for rejected in e.rejected for one in rejected.evidence_against)


def test_without_the_graph_means_with_every_concept_deleted(explainer, explanations, sample_kg):
    everything = [sample_kg.concept(index) for index in range(sample_kg.num_nodes)]
    e = explanations[0]
    assert e.probabilities_without_graph == pytest.approx(explainer.predict(*ASKED, everything), abs=1e-5)
    assert e.probabilities_without_graph != pytest.approx(e.probabilities, abs=1e-2)


def test_when_nothing_grounds_the_language_model_decides_and_words_are_occluded(explainer):
    e = explainer.explain(
        "Which philosopher tutored Alexander of Macedon?", ["Aristotle", "Nietzsche", "Xzzy"]
    )
    assert (e.reason_elements, e.graph_changed_answer) == ([], False)
    assert e.basis == "model"
    assert e.facts == [[], [], []]
    assert [rival.is_linked for rival in e.rejected] == [False, False]
    assert e.word_effects
    assert {word for word, _ in e.word_effects} <= {"philosopher", "tutored", "Alexander", "Macedon"}


def test_an_explanation_saves_and_loads(explanations, tmp_path):
    e, path = explanations[0], tmp_path / "e.json"
    e.save(path)
    assert lx.Explanation.load(path) == e
    path.write_text(json.dumps(e.to_dict() | {"format_version": 99}))
    with pytest.raises(ValueError, match="newer"):
        lx.Explanation.load(path)


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("e.png", b"\x89PNG"),
        ("E.PDF", b"%PDF"),
        ("e.svg", b"<?xml"),
        ("e.html", b"<!doctype"),
        ("e.json", b"{"),
    ],
)
def test_save_writes_what_the_ending_says(explanations, tmp_path, monkeypatch, name, opening):
    monkeypatch.setenv("HOME", str(tmp_path))
    explanations[0].save(f"~/new/{name}")
    assert (tmp_path / "new" / name).read_bytes().startswith(opening)


def test_another_graph_can_be_used_and_unseen_relations_are_named(demo_run, graph_from):
    kg = graph_from(("Vitamin B12", "treats", "anaemia"), ("Vitamin B12", "IsA", "vitamin"))
    with pytest.warns(UserWarning, match="RelatedTo: treats"):
        explainer = lx.Explainer.load(demo_run.path, kg=kg)
    facts, _ = explainer.retrieved_facts("What does vitamin b12 cure?", ["anaemia", "gout"])
    assert facts == [("Vitamin B12", "treats", "anaemia"), ("Vitamin B12", "IsA", "vitamin")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.explain(*ASKED, ranking="gradient"), "effect, attention"),
        (lambda x: x.explain("What?", "one, two"), "2 to 100 choices"),
        (lambda x: x.explain("What?", {"A": "one", "B": "two"}), "a list of"),
        (lambda x: x.predict(" ", ["a", "b"]), "needs some text"),
        (lambda x: x.predict(*ASKED, without=["glassses"]), "no concept 'glassses'.*'glasses'"),
        (lambda x: x.predict(*ASKED, without=[("eye", "UsedFor")]), "head, relation, tail"),
        (lambda x: x.predict(*ASKED, without=3), "head, relation, tail"),
        (lambda x: x.predict(None, ["a", "b"]), "needs some text"),
        (lambda x: x.explain(*ASKED, top=-1), "at least 1"),
        (lambda x: x.explain(*ASKED, top="3"), "whole number"),
        (lambda x: x.explain(*ASKED, narrator="gpt-4"), "ChatNarrator"),
        (lambda x: x.explain_all([TABLE_3], ranking="gradient"), "effect, attention"),
        (lambda x: x.explain_all(3), "expected a path"),
        (lambda x: x.evaluate([replace(TABLE_3, answer=None)]), "No question has an answer"),
        (lambda x: lx.compare(x, x), "explainer.evaluate"),
        (lambda x: lx.Explainer.load(x.run, device="gpu"), "auto, cpu, cuda"),
        (lambda x: lx.Explainer.load(3), "run's folder"),
        (lambda x: lx.train("demo"), "from_profile"),
        (lambda x: lx.Config.from_profile("demo", kg=[("a", "r", "b")]), "KnowledgeGraph.load"),
        (lambda x: lx.Config.from_profile("demo", columns="text"), "must be a dict"),
        (lambda x: lx.Explanation.from_dict({"question": "?"}), "to_dict"),
        (lambda x: lx.Explanation.from_dict({"format_version": 2}), "to_dict"),
        (lambda x: lx.ChatNarrator("m", prompts="ours"), "paper, facts"),
        (lambda x: lx.ChatNarrator("m")("a text"), "explainer.explain"),
        (lambda x: lx.ChatNarrator(None), "name"),
        (lambda x: lx.ChatNarrator("m", options="hot"), "dict"),
    ],
)
def test_a_wrong_call_names_its_remedy(explainer, call, message):
    with pytest.raises(ValueError, match=message):
        call(explainer)


def test_a_run_without_weights_says_so(demo_run, tmp_path):
    with pytest.raises(FileNotFoundError, match="no finished run"):
        lx.Explainer.load(tmp_path)
    shutil.copy(demo_run.path / "run.json", tmp_path)
    with pytest.raises(FileNotFoundError, match="published record"):
        lx.Explainer.load(tmp_path)


def test_a_word_in_quotes_is_occluded_too(explainer):
    e = explainer.explain("Who was 'Macedon'?", ["Alexander", "Nietzsche"])
    other = explainer.explain("Who was 'Zarathustra'?", ["Alexander", "Nietzsche"])
    assert {word for word, _ in e.word_effects + other.word_effects} & {"Macedon", "Zarathustra"}


def test_a_runs_graph_is_checked_against_its_hash(demo_run, graph_from, tmp_path):
    moved = shutil.copytree(demo_run.path, tmp_path / "moved")
    graph_from(("bee", "CapableOf", "fly")).save(moved / "graph.parquet")
    with pytest.raises(ValueError, match="not the graph that this run was trained on"):
        lx.Explainer.load(moved)


def test_a_graph_of_one_fact_is_explained(demo_run, graph_from):
    explainer = lx.Explainer.load(demo_run, kg=graph_from(("wug", "AtLocation", "attic")))
    e = explainer.explain("Where is a wug?", ["attic", "cellar"])
    assert e.facts[e.answer] and e.probabilities_if_removed == e.probabilities_without_graph


def test_a_tuple_of_three_is_a_fact_and_a_list_of_three_is_concepts(demo_run, graph_from):
    kg = graph_from(("bee", "CapableOf", "fly"), ("bee", "Desires", "can"), ("bee", "Desires", "swim"))
    explainer, asked = lx.Explainer.load(demo_run, kg=kg), ("What can a bee do?", ["fly", "swim"])
    assert explainer.explain(*asked, without=("bee", "can", "fly")).without == [("bee", "can", "fly")]
    assert explainer.predict(*asked, ("bee", "can", "fly")) != explainer.predict(*asked)
    assert explainer.explain(*asked, without=["bee", "fly", "swim"]).without == ["bee", "fly", "swim"]


def test_a_trained_model_warns_of_a_negative_fact_and_refuses_a_sentence(explainer):
    for relation in ("cannot", "can't", "NotCapableOf"):
        with pytest.warns(UserWarning, match="negative fact"):
            explainer.with_facts(add=("penguin", relation, "fly"))
    with pytest.raises(ValueError, match="default model"):
        explainer.with_facts(add="A penguin cannot fly.")


def test_explain_all_does_not_replay_another_models_answers(explainer, sample):
    questions = sample["dev"][:1]
    (before,) = explainer.explain_all(questions)
    (after,) = explainer.with_facts(remove=before.facts[before.answer]).explain_all(questions)
    assert after.probabilities == pytest.approx(before.probabilities_if_removed, abs=1e-5)
    assert after.probabilities != pytest.approx(before.probabilities, abs=1e-3)


@pytest.fixture(params=["trained", "sentence"])
def load(request, demo_run):
    if request.param == "trained":
        return lambda: lx.Explainer.load(demo_run)
    return lambda: lx.Explainer.from_pretrained(SMALL, kg="sample", facts=["Milk is kept in the desk."])


def test_threads_inference_mode_and_float64_change_nothing(load, sample):
    def explain(explainer, question):
        e = explainer.explain(question.text, question.choices)
        return [*e.probabilities, *e.probabilities_if_removed]

    questions = sample["dev"][:4]
    expected = list(map(partial(explain, load()), questions))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(partial(explain, load()), questions))
    with torch.inference_mode():
        found.append(explain(load(), questions[0]))
    torch.set_default_dtype(torch.float64)
    try:
        found.append(explain(load(), questions[0]))
    finally:
        torch.set_default_dtype(torch.float32)
    for one, right in zip(found, [*expected, expected[0], expected[0]], strict=True):
        assert one == pytest.approx(right, abs=1e-4)


def test_choices_that_the_model_cannot_read_are_a_tie(load):
    explainer = load()
    assert explainer.explain("Which picture shows a bee?", ["🐝", "🐟", "🐄"]).basis == "tie"
    scores = explainer.evaluate([lx.Question("1", "Which picture shows a bee?", ["🐝", "🐟", "🐄"], 0)])
    assert scores.accuracy == pytest.approx(1 / 3)
