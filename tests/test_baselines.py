"""What all baselines must do. test_baseline_mechanisms.py has what sets each apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import lmexplainer as lx
from lmexplainer.explain.answered import log_odds
from lmexplainer.explain.answerer import Answerer
from lmexplainer.explain.edits import Deletion
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.batch import Collator, Example
from lmexplainer.models.gat.graph_batch import GraphTables
from lmexplainer.models.gat.network import Network
from lmexplainer.models.gat.text_batch import Tokens
from lmexplainer.pretrained import load_transformer
from lmexplainer.registry import BASELINES
from lmexplainer.training.trainer import Trainer, accuracy

from .test_network import QUESTIONS

CONCEPTS, RELATIONS, CHOICES = 40, 4, 3


def graph_task(count, seed, by_concepts):
    """Every choice has the same text, and a question concept joined to its own through two bridges.

    The right choice is the one whose last triples have relation 0, where its rivals' have 1.
    Or, `by_concepts`, it is the one whose concept is the question's.
    """
    generator = np.random.default_rng(seed)
    types, examples = np.int8([QUESTION, ANSWER, OTHER, OTHER]), []
    for answer in generator.integers(CHOICES, size=count):
        graphs = []
        for choice in range(CHOICES):
            concepts = generator.choice(CONCEPTS, 4, replace=False)
            last = int(choice != answer and not by_concepts)
            if by_concepts and choice == answer:
                concepts[1] = concepts[0]
            edges = [
                [0, generator.integers(2, 4), 2],
                [2, last, 1],
                [0, generator.integers(2, 4), 3],
                [3, last, 1],
            ]
            graphs.append(ElementGraph(concepts, types, np.zeros(4), np.int32(edges), np.ones((2, 16), "f2")))
        examples.append(Example(Tokens([101, 2054, 102], [[2009, 102]] * CHOICES), graphs, answer))
    return examples


def accuracy_after_training(settings, model, by_concepts):
    torch.manual_seed(0)
    config = lx.Config.from_profile("demo", **settings, model=model, graph_lr=1e-2, encoder_lr=0)
    tables = GraphTables(
        torch.randn(CONCEPTS, 16), np.arange(RELATIONS), np.zeros(RELATIONS, bool), RELATIONS
    )
    collator = Collator(config.encoding, tables)
    trainer = Trainer(Network(config, load_transformer(config.encoder), 16, RELATIONS), collator, config)
    # The loss leaves its plateau abruptly, at a step that depends on the processor's rounding.
    losses = []
    while len(losses) < 200 and max(losses[-5:], default=1) > 0.1:
        batch = collator(graph_task(16, len(losses), by_concepts))
        losses.append(trainer.step([batch], 16, 1.0, tune_encoder=False))
    unseen = graph_task(100, 1000, by_concepts)
    return accuracy(trainer.predict(unseen), unseen)


@pytest.mark.parametrize("model", BASELINES)
def test_it_learns_a_task_that_only_the_graph_can_solve(tiny_settings, model):
    assert accuracy_after_training(tiny_settings, model, by_concepts=model == "gconattn") > 0.9


@pytest.mark.parametrize(("model", "by_concepts"), [("gconattn", False), ("counter", True)])
def test_each_task_defeats_the_model_that_is_blind_to_it(tiny_settings, model, by_concepts):
    assert accuracy_after_training(tiny_settings, model, by_concepts) < 0.5


@pytest.mark.parametrize("model", BASELINES)
def test_predictions_ignore_the_batch_and_the_order_of_choices(build, model):
    network, batch = build(model=model, text_in_graph=True)
    for row, question in zip(network(batch(QUESTIONS)), QUESTIONS, strict=True):
        reversed_alone = network(batch([replace(question, choices=question.choices[::-1])]))[0]
        torch.testing.assert_close(row[: len(question.choices)], reversed_alone.flip(0), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("model", BASELINES)
def test_every_weight_learns_under_the_papers_settings_and_in_bf16(build, sample, model):
    network, batch = build(model=model, encoding="per_choice", text_in_graph=True, graph_loss=0, dropout=0.2)
    questions = batch([*QUESTIONS, *sample["dev"][:4]])
    with torch.autocast("cpu", torch.bfloat16):  # emulated or not, at this size
        logits = network(questions)
        network.train().loss(questions)[0].backward()
    torch.testing.assert_close(logits, network.eval()(questions), atol=0.1, rtol=0)
    assert [name for name, w in network.trained_weights().items() if not w.grad.abs().sum() > 0] == []


@pytest.mark.parametrize("model", BASELINES)
def test_gradients_repeat_to_the_bit_as_resuming_needs(build, sample, model):
    network, batch = build(model=model, gat_dim=64, max_nodes=64)
    questions, weights = batch(sample["dev"][:16]), list(network.trained_weights().values())
    first, second = (torch.autograd.grad(network.loss(questions)[0], weights) for _ in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.parametrize("model", BASELINES)
def test_a_batch_with_no_concept_trains(build, model):
    network, batch = build(model=model)
    nothing = batch([lx.Question("", "Zzyzx qwfp?", ["xxqq", "qqxx"], 0)])
    assert len(nothing.graphs.node_types) == 2
    network.loss(nothing)[0].backward()
    assert all(w.grad.isfinite().all() for w in network.trained_weights().values() if w.grad is not None)


@pytest.mark.filterwarnings("ignore:This run ended at chance")
@pytest.mark.parametrize("model", BASELINES)
def test_a_run_reopens_and_its_effects_are_real_deletions(tiny_settings, sample, tmp_path, model):
    settings = {
        "model": model,
        "epochs": 1,
        "batch_size": 280,
        "micro_batch_size": 280,
        "output_dir": tmp_path,
    }
    run = lx.train(lx.Config.from_profile("demo", **tiny_settings, **settings))
    explainer, question = lx.Explainer.load(run.path), sample["dev"][0]
    e = explainer.explain(question.text, question.choices)
    stored = (run.path / "predictions.csv").read_text().splitlines()[1].split(",")[3:]
    assert e.probabilities == pytest.approx([float(p) for p in stored if p], abs=1e-5)

    answerer = Answerer(run, explainer.kg)
    example, network = answerer.builder.example(question), answerer.scorer.network
    case, concept = answerer.answer(question), example.graphs[question.answer].concepts[0]
    deleted = example._replace(graphs=[graph.without([concept]) for graph in example.graphs])
    after = network(answerer.builder.collator([deleted]))[0].detach().numpy()
    effects = case.effects([Deletion([concept])])[0]
    assert effects == pytest.approx(log_odds(case.logits) - log_odds(after), abs=1e-5)
    assert abs(effects).max() > 1e-4
    if model == "counter":
        with pytest.raises(ValueError, match="no attention"):
            explainer.explain(question.text, question.choices, "attention")
    else:
        assert case.attention[question.answer].sum() == pytest.approx(1)
        attended = explainer.explain(question.text, question.choices, "attention", top=99).reason_elements
        assert all(element.attention > 0 for element in attended)
