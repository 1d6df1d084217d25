import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
import torch

from benchmarks.retrieval import as_networkx, our_retrieval, plain_retrieval
from lmexplainer import Config, KnowledgeGraph, Question, read_questions
from lmexplainer.knowledge.editing import edit_graph
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION
from lmexplainer.knowledge.encodings import SentenceEncoder
from lmexplainer.knowledge.grounding import ground, ground_choice, grounded_shares
from lmexplainer.knowledge.retrieval import Retriever
from lmexplainer.knowledge.search import PathSearch, prune
from lmexplainer.knowledge.words import stem
from lmexplainer.models.gat.inputs import InputBuilder

NAMES = [
    *("Vitamin B12", "Sjögren's syndrome", "COVID-19", "Москва", "糖尿病", "मधुमेह", "C++", "C", "WHO"),
    *("read book", "knife", "hot dog", "dog", "Kidneys", "the", "fall_asleep"),
    *("sit quietly", "play ball", "write", "writ", "serve", "morn"),
    *("zorble", "green blix", "Plonkies", "potato"),
]


@pytest.fixture
def names_kg(graph_from):
    return graph_from(*((name, "IsA", "topic") for name in NAMES))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Is vitamin b12 low in SJÖGREN’S SYNDROME?", {"Vitamin B12", "Sjögren's syndrome"}),
        ("sjogren syndrome after Covid 19", {"Sjögren's syndrome", "COVID-19"}),
        ("Где москва? 什么是糖尿病的原因 मधुमेह", {"Москва", "糖尿病", "मधुमेह"}),
        ("Who uses C++?", {"C++"}),
        ("Sitting quietly, or playing ball", {"sit quietly", "play ball"}),
        ("writing and serving all morning", {"write", "serve"}),
        ("What does the WHO say?", {"WHO"}),
        ("She was reading the books with knives", {"read book", "knife"}),
        ("One kidney, falling asleep", {"Kidneys", "fall_asleep"}),
        ("hot dogs", {"hot dog", "dog"}),
        ("Zorbles, green blixes, a plonky and potatos", {"zorble", "green blix", "Plonkies"}),
        ("?! the", set()),
    ],
)
def test_grounding(names_kg, text, expected):
    assert {names_kg.concept(concept) for concept in ground(names_kg, text)} == expected


def test_a_stem_is_the_lemma_or_a_made_up_words_singular():
    words = "knives", "glass", "news", "zorbles", "blixes", "plonkies", "zorble", "glorpus"
    assert list(map(stem, words)) == [
        "knife",
        "glass",
        "news",
        "zorble",
        "blix",
        "plonky",
        "zorble",
        "glorpus",
    ]


def test_the_warning_about_grounding_names_only_the_low_share(names_kg):
    with pytest.warns(UserWarning, match="^Only 0% of the choices name a concept"):
        grounded_shares(names_kg, [Question("", "Is it a dog?", ["yes", "no"])])


def test_a_choice_that_is_a_concept_stands_for_that_alone(names_kg):
    assert ground_choice(names_kg, "a hot dog") == names_kg.find("hot dog")
    assert ground_choice(names_kg, "a sleepy dog") == names_kg.find("dog")


@pytest.mark.parametrize("seed", range(4))
def test_search_equals_networkx_on_random_graphs(graph_from, seed):
    generator = np.random.default_rng(seed)
    kg = graph_from(*((f"n{h}", f"r{r}", f"n{t}") for h, r, t in generator.integers(0, [40, 3, 40], (90, 3))))
    search, graph = PathSearch(kg), as_networkx(kg)
    for _ in range(40):
        ends = generator.permutation(kg.num_nodes).astype(np.int32)[: generator.integers(7)]
        question, answer = np.split(ends, [generator.integers(5)])
        for hops in (1, 2, 3):
            concepts, triples = plain_retrieval(graph, question, answer, hops)
            ours = our_retrieval(search, question, answer, hops)
            assert [sorted(part.tolist()) for part in ours] == [sorted(concepts), sorted(triples)]


def test_pruning_keeps_whole_paths_and_judges_them_by_their_weaker_concept():
    scores = np.float32([0.9, 0.1, 0.5, 0.6, 0.4])
    paths = np.int32([[0, 1], [2, 3], [4, 4]])
    kept = [prune(paths, scores, room).tolist() for room in range(6)]
    assert kept == [[], [4], [2, 3], [2, 3, 4], [2, 3, 4], [0, 1, 2, 3, 4]]


def test_short_paths_first_keeps_an_odd_bridge_and_has_a_cache_of_its_own(graph_from):
    chain = "kettle", "teapot", "stove", "kitchen"
    kg = graph_from(
        *((head, "RelatedTo", tail) for head, tail in pairwise(chain)),
        *[("kettle", "IsA", "zofubak"), ("zofubak", "AtLocation", "kitchen")],
    )
    kept = {}
    for short_first in (False, True):
        retriever = Retriever(kg, Config(max_nodes=5, short_paths_first=short_first))
        ((graph,),) = retriever.retrieve_cached([("Where is a kettle?", ["kitchen"])])
        kept[short_first] = {kg.concept(bridge) for bridge in graph.bridges}
    assert kept == {False: {"teapot", "stove"}, True: {"zofubak"}}


def nodes_on_paths(graph):
    """The nodes inside a path of two or three edges from the question to the choice."""
    links = np.zeros((len(graph.concepts),) * 2, int)
    links[graph.edges[:, 0], graph.edges[:, 2]] = links[graph.edges[:, 2], graph.edges[:, 0]] = 1
    by_question, by_answer = (links @ (graph.node_types == end) > 0 for end in (QUESTION, ANSWER))
    is_first = by_question & (by_answer | (links @ by_answer > 0))
    is_second = by_answer & (links @ by_question > 0)
    return set(np.flatnonzero(is_first | is_second))


@pytest.mark.parametrize("max_nodes", [4, 12, 200])
def test_element_graphs_fit_have_no_strays_and_hold_true_triples(sample, sample_kg, max_nodes):
    retriever = Retriever(sample_kg, Config(max_nodes=max_nodes))
    graphs = [
        g for part in retriever.retrieve_cached([(q.text, q.choices) for q in sample["dev"]]) for g in part
    ]
    for graph in graphs:
        assert len(set(graph.concepts)) == len(graph.concepts) < max_nodes
        assert set(np.flatnonzero(graph.node_types == OTHER)) <= nodes_on_paths(graph)
        head, triple, tail = graph.edges.T
        assert np.array_equal(graph.concepts[[head, tail]], [sample_kg.head[triple], sample_kg.tail[triple]])
    assert max_nodes == 4 or sum(len(graph.bridges) for graph in graphs) > len(graphs)


def test_pruning_prefers_what_is_relevant(graph_from):
    kg = graph_from(
        *((end, "near", via) for via in ("war", "spectacles", "tax") for end in ("eyes", "reading"))
    )
    graph, _ = Retriever(kg, Config(max_nodes=4)).retrieve("What do the eyes do?", ["reading", "sleep"])
    assert [kg.concept(concept) for concept in graph.concepts] == ["eyes", "reading", "spectacles"]
    assert graph.node_types.tolist() == [QUESTION, ANSWER, OTHER]


def test_cached_graphs_are_those_retrieved_one_by_one(sample, sample_kg):
    retriever = Retriever(sample_kg, Config(max_nodes=16))
    prompts = [(q.text, q.choices) for q in sample["test"][:6]] + [("Zzyzx?", ["qq", "ww"])]
    for prompt, cached in zip(prompts, retriever.retrieve_cached(prompts), strict=True):
        for stored, fresh in zip(cached, retriever.retrieve(*prompt), strict=True):
            for a, b in zip(astuple(stored), astuple(fresh), strict=True):
                np.testing.assert_allclose(a, b, atol=1e-3, rtol=0)
    assert len(cached[0].concepts) == 0


def test_retrieval_sees_neither_the_answer_nor_the_question_concept(
    tmp_path, sample_kg, tiny_settings, monkeypatch
):
    builder, results = InputBuilder(Config(**tiny_settings), sample_kg), []
    for key, concept in (("A", "paper"), ("B", "dog")):
        choices = [{"label": "A", "text": "scissors"}, {"label": "B", "text": "spoon"}]
        question = {"stem": "What cuts paper?", "choices": choices, "question_concept": concept}
        (path := tmp_path / f"{key}.jsonl").write_text(
            json.dumps({"id": key, "question": question, "answerKey": key})
        )
        monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path / key))
        (example,) = builder.examples(read_questions(path))
        results.append([array.tolist() for graph in example.graphs for array in astuple(graph)])
        assert len(example.graphs[0].edges)
    assert results[0] == results[1]


def test_concepts_reached_through_a_dropped_end_have_their_vectors(graph_from):
    kg = graph_from(
        ("dog", "r", "wolf"),
        ("wolf", "r", "tax"),
        ("tax", "r", "puppy"),
        ("hound", "r", "wolf"),
        ("hound", "r", "x"),
    )
    retriever = Retriever(kg, Config(max_nodes=4))  # room for two of the question's three concepts
    retriever.retrieve("dog hound tax", ["puppy", "zzz"])
    assert retriever.vectors.table[kg.find("wolf")].float().norm() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("sentences", [5, 40])
def test_the_question_is_kept_after_a_passage(sample_kg, sentences):
    passage = (
        "The farmer keeps a cow, a horse, a dog, a pig and a sheep in the barn near a field. " * sentences
    )
    retriever = Retriever(sample_kg, Config(max_nodes=8))
    graphs = {}
    for asked in ("paper", "piano"):
        (graphs[asked],) = retriever.retrieve(f"{passage}What about {asked}?", ["goat"])
        assert sample_kg.find(asked)[0] in graphs[asked].concepts[graphs[asked].node_types == QUESTION]
    assert not np.array_equal(graphs["paper"].context, graphs["piano"].context)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.fixture
def retrieval(sample, sample_kg, tmp_path, monkeypatch):
    """Some prompts, and a check of their graphs against plain retrieval's. The cache is then empty."""
    prompts = [(q.text, q.choices) for q in sample["test"][:12]]
    plain = Retriever(sample_kg, Config(max_nodes=16))
    expected = [graph for prompt in prompts for graph in plain.retrieve(*prompt)]
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))

    def check(found):
        for one, other in zip([graph for part in found for graph in part], expected, strict=True):
            for a, b in zip(astuple(one), astuple(other), strict=True):
                np.testing.assert_allclose(a, b, atol=1e-3, rtol=0)

    return prompts, check


def test_four_threads_retrieve_what_one_does(retrieval, sample_kg):
    (prompts, check), retriever = retrieval, Retriever(sample_kg, Config(max_nodes=16))
    with ThreadPoolExecutor(4) as pool:
        check(pool.map(lambda prompt: retriever.retrieve(*prompt), prompts))


@pytest.mark.parametrize("mode", [torch.inference_mode, float64_by_default])
def test_torchs_modes_do_not_change_retrieval(retrieval, sample_kg, mode):
    prompts, check = retrieval
    with mode():
        retriever = Retriever(sample_kg, Config(max_nodes=16))
        found = [retriever.retrieve(*prompt) for prompt in prompts[:6]]
    check(found + [retriever.retrieve(*prompt) for prompt in prompts[6:]])


def test_a_read_only_cache_serves_what_it_has_and_the_rest_is_computed(retrieval, monkeypatch, tmp_path):
    (prompts, check), kg = retrieval, KnowledgeGraph.load("sample")
    Retriever(kg, Config(max_nodes=16)).retrieve_cached(prompts[:2])

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    # Permissions would not stop a test that runs as root.
    before, access = contents(), os.access
    monkeypatch.setattr(
        os, "access", lambda path, *rest: str(tmp_path) not in str(path) and access(path, *rest)
    )
    retriever = Retriever(kg, Config(max_nodes=16))
    check(retriever.retrieve_cached(prompts[:2]) + retriever.retrieve_cached(prompts[2:]))
    assert edit_graph(kg, remove=[kg.triple(0)]).num_edges < kg.num_edges
    assert contents() == before


def test_an_edited_graph_encodes_only_its_new_concepts(sample_kg, monkeypatch):
    retriever, everything = Retriever(sample_kg, Config()), np.arange(200)
    retriever.vectors.fill(everything)
    edited = edit_graph(sample_kg, add=[("aaa zorblet", "IsA", "bird")])
    vectors, encoded = retriever.for_edited(edited).vectors, []
    encode = SentenceEncoder.__call__
    monkeypatch.setattr(
        SentenceEncoder, "__call__", lambda *given: encoded.extend(given[1]) or encode(*given)
    )
    vectors.fill(everything)
    assert encoded == ["aaa zorblet"]
    expected = retriever.encoder([edited.concept(concept) for concept in everything])
    np.testing.assert_allclose(vectors.table[everything], expected, atol=1e-3)
