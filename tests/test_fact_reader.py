"""The model that goes beyond the paper: its gate, its generated questions and its thinned graphs."""

import tomllib

import numpy as np
import pytest
import torch

import lmexplainer as lx
from lmexplainer.mixture import Mixture, thinned
from lmexplainer.models.gat.inputs import InputBuilder
from reproduction.reading_questions import KINDS, PHRASINGS, reading_questions, with_lone_facts
from reproduction.tables import row_key

SPLITS = ("train", "dev", "test")


@pytest.fixture
def builder(tiny_settings, sample_kg):
    mixture = {"model": "fact_reader", "reading_questions": 10, "thinned_share": 0.5}
    return InputBuilder(lx.Config.from_profile("demo", **tiny_settings | mixture), sample_kg)


def test_no_two_splits_share_a_phrasing_a_verb_or_a_name():
    seen = []
    for split in SPLITS:
        wording = tomllib.loads((PHRASINGS / f"{split}.toml").read_text("utf-8"))
        phrasings = {text for texts in wording["phrasings"].values() for text in texts}
        names = {n for one in reading_questions(200, split, None) for f in one.facts for n in (f[0], f[2])}
        seen += phrasings | names | set(wording["verbs"])
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize("split", SPLITS)
def test_counting_links_cannot_answer_a_generated_question(split):
    written = reading_questions(100, split, None)
    assert {one.kind for one in written} == set(KINDS)
    assert len({one.question.answer for one in written}) > 1
    for kind, question, facts in written:
        links = [sum(choice in (head, tail) for head, _, tail in facts) for choice in question.choices]
        of_answer = links.pop(question.answer)
        assert (of_answer, set(links)) == (0 if kind == "ruled out" else 1, {1})


def test_a_lone_fact_leads_to_the_answer_and_to_no_rival():
    written = reading_questions(100, "train", None)
    assert with_lone_facts(written, 0, seed=0) == written
    for before, (kind, question, facts) in zip(written, with_lone_facts(written, 1, seed=0), strict=True):
        named = {name for head, _, tail in facts for name in (head, tail)}
        if kind == "ruled out":
            assert facts == before.facts
        else:
            assert named & set(question.choices) == {question.choices[question.answer]}
            assert len(facts) == (2 if kind == "two steps" else 1)


def test_lone_facts_reach_the_training_graphs(tiny_settings, sample_kg):
    def triples(share):
        settings = tiny_settings | {"reading_questions": 20, "lone_fact_share": share}
        mixture = Mixture(InputBuilder(lx.Config.from_profile("demo", **settings), sample_kg), [])
        return sum(len(graph.edges) for example in mixture.generated for graph in example.graphs)

    assert triples(1) < triples(0)


def test_a_generated_question_is_collated_with_its_own_facts(builder, sample):
    real = builder.examples(sample["train"][:3])
    mixture = Mixture(builder, real)
    tables, written = mixture.collator.tables, reading_questions(10, "train", builder.retriever.kg)
    for example, one in zip(mixture.generated, written, strict=True):
        read = {builder.relations[tables.relation[t]] for graph in example.graphs for t in graph.triple_ids}
        assert {relation.lower() for _, relation, _ in one.facts} & {name.lower() for name in read}
    network = builder.new_network().eval()
    assert torch.equal(network(mixture.collator(real)), network(builder.collator(real)))


def test_an_epoch_follows_from_its_number_alone(builder, sample):
    mixture = Mixture(builder, builder.examples(sample["train"][:30]))

    def triples(epoch):
        return [list(graph.triple_ids) for example in mixture.of_epoch(epoch) for graph in example.graphs]

    first, second, first_again = triples(0), triples(1), triples(0)
    assert first == first_again != second


def test_thinning_only_takes_triples_away(builder, sample):
    for seed, example in enumerate(builder.examples(sample["train"][:20])):
        assert all(not len(g.edges) for g in thinned(example, 0, np.random.default_rng(seed)).graphs)
        whole = thinned(example, 1, np.random.default_rng(seed))
        half = thinned(example, 0.5, np.random.default_rng(seed))
        assert all(
            set(a.triple_ids) <= set(b.triple_ids) for a, b in zip(half.graphs, whole.graphs, strict=True)
        )


def test_the_gate_starts_open_and_then_lets_the_question_weigh_a_fact(build, sample):
    network, batch_of = build(model="fact_reader")
    graphs, reader = batch_of(sample["dev"][:1]).graphs, network.reader
    texts = torch.randn(2, len(graphs.context_nodes), network.encoder.dim)
    assert torch.equal(*(reader(graphs, text).vector for text in texts))
    for weight in reader.gate.parameters():
        torch.nn.init.normal_(weight)
    assert not torch.allclose(*(reader(graphs, text).vector for text in texts))


def test_a_mixture_never_fills_one_of_the_papers_rows():
    assert row_key(lx.Config.from_profile("cpu", thinned_share=0.1))[1] == "lmexplainer + mixture"
    assert not any(lx.Config.from_profile(profile).has_mixture for profile in ("cpu", "paper"))
