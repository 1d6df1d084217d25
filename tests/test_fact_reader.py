"""The fact reader, which only stored runs have, and the generated questions that test a model's reading."""

import tomllib

import pytest
import torch

import lmexplainer as lx
from reproduction.reading_questions import KINDS, PHRASINGS, reading_questions

SPLITS = ("dev", "test")


def test_no_two_splits_share_a_phrasing_or_a_verb():
    seen = []
    for split in SPLITS:
        wording = tomllib.loads((PHRASINGS / f"{split}.toml").read_text("utf-8"))
        phrasings = {text for texts in wording["phrasings"].values() for text in texts}
        seen += phrasings | set(wording["verbs"])
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize("split", SPLITS)
def test_counting_links_cannot_answer_a_generated_question(split):
    written = reading_questions(25, split)
    assert {one.kind for one in written} == set(KINDS)
    assert len({one.question.answer for one in written}) > 1
    for _, question, facts in written:
        links = [sum(choice in (head, tail) for head, _, tail in facts) for choice in question.choices]
        of_answer = links.pop(question.answer)
        assert (of_answer, set(links)) == (1, {1})


def test_the_gate_starts_open_and_then_lets_the_question_weigh_a_fact(build, sample):
    network, batch_of = build(model="fact_reader")
    graphs, reader = batch_of(sample["dev"][:1]).graphs, network.reader
    texts = torch.randn(2, len(graphs.context_nodes), network.encoder.dim)
    assert torch.equal(*(reader(graphs, text).vector for text in texts))
    for weight in reader.gate.parameters():
        torch.nn.init.normal_(weight)
    assert not torch.allclose(*(reader(graphs, text).vector for text in texts))


def test_training_one_is_refused_with_what_to_use_instead(tmp_path):
    with pytest.raises(ValueError, match=r"sentence model.*Explainer\.load"):
        lx.train(lx.Config.from_profile("demo", model="fact_reader", output_dir=tmp_path))
    assert not list(tmp_path.iterdir())
