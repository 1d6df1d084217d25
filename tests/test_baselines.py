"""What all baselines must do. test_baseline_mechanisms.py has what sets each apart."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import lmexplainer as lx
from lmexplainer.explain.odds import log_odds
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.batch import Collator, Example
from lmexplainer.models.gat.fast_layer import attend_by_scatter
from lmexplainer.models.gat.graph_batch import GraphTables
from lmexplainer.models.gat.layer import FastGATLayer
from lmexplainer.models.gat.network import Network
from lmexplainer.models.gat.text_batch import Tokens
from lmexplainer.pretrained import load_transformer
from lmexplainer.training.loading import open_run
from lmexplainer.training.trainer import Trainer, accuracy
from reproduction.tables import BASELINES

from .test_network import QUESTIONS
from .test_retrieval import float64_by_default

CONCEPTS, RELATIONS, CHOICES = 40, 4, 3
GRAPH_MODELS = ["lmexplainer", "no_itp", "fact_reader", *BASELINES]
SUMS_OF_ROWS = ("index_add", "index_put", "_index_put", "scatter_add", "scatter_reduce", "embedding_dense")


class Kernels(TorchDispatchMode):
    """Records each kernel's name and its inputs. Views compute nothing, so they are left out."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if not kernel.is_view:
            self.calls.append((kernel.__name__, list(filter(torch.is_tensor, tree_leaves(args)))))
        return kernel(*args, **(kwargs or {}))


@pytest.fixture
def gpu_path(monkeypatch):
    monkeypatch.setattr(FastGATLayer, "attend", staticmethod(attend_by_scatter))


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


@pytest.mark.parametrize("model", GRAPH_MODELS)
def test_no_sum_of_rows_is_in_bf16(build, gpu_path, model):
    network, batch = build(model=model, text_in_graph=True)
    questions = batch(QUESTIONS)
    with Kernels() as kernels:
        with torch.autocast("cpu", torch.bfloat16):
            loss, _ = network.loss(questions)
        loss.backward()
    in_bf16 = {name for name, tensors in kernels.calls if any(t.dtype == torch.bfloat16 for t in tensors)}
    assert any(name.startswith("mm") for name in in_bf16)
    assert any(name.startswith("index_add") for name, _ in kernels.calls)
    assert [name for name in in_bf16 if name.startswith(SUMS_OF_ROWS)] == []


@pytest.mark.parametrize("model", GRAPH_MODELS)
@pytest.mark.parametrize(
    ("types", "edges"),
    [([], []), ([QUESTION], []), ([ANSWER], []), ([QUESTION, ANSWER], []), ([QUESTION, ANSWER], [0, 0, 1])],
)
def test_no_kernel_gets_an_empty_tensor(build, gpu_path, model, types, edges):
    network, _ = build(model=model)
    edges, vectors = np.int32(edges).reshape(-1, 3), np.ones((2, 384), "f2")
    graph = ElementGraph(np.arange(len(types)), np.int8(types), np.zeros(len(types)), edges, vectors)
    tables = GraphTables(torch.from_numpy(vectors), np.zeros(1, int), np.zeros(1, bool), 17)
    batch = Collator("one_pass", tables)([Example(Tokens([101, 102], [[2009, 102]] * 2), [graph] * 2, 0)])
    with torch.no_grad(), Kernels() as kernels:
        assert network(batch).isfinite().all()
    assert {name for name, tensors in kernels.calls if not all(t.numel() for t in tensors)} == set()


@pytest.mark.parametrize("model", GRAPH_MODELS)
def test_threads_and_torchs_modes_do_not_change_the_logits(build, model):
    network, batch = build(model=model)
    batches = [batch([question]) for question in QUESTIONS] * 4
    with torch.inference_mode():
        expected = list(map(network, batches))
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(network, batches)), expected)
    with float64_by_default():
        torch.testing.assert_close(network(batch(QUESTIONS[:1])), expected[0])


@pytest.mark.parametrize("model", GRAPH_MODELS)
@pytest.mark.usefixtures("two_threads")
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

    model_of_run = open_run(run)
    builder, (case,) = model_of_run.builder, model_of_run.read([question])
    example = builder.example(question)
    deleted = [graph.without([example.graphs[question.answer].concepts[0]]) for graph in example.graphs]
    after = model_of_run.network(builder.collator([example._replace(graphs=deleted)]))[0].numpy()
    whole, without = case.logits_with([case.graphs, deleted])
    assert without == pytest.approx(after, abs=1e-5)
    assert abs(log_odds(whole) - log_odds(without)).max() > 1e-4
    if model == "counter":
        with pytest.raises(ValueError, match="no attention"):
            explainer.explain(question.text, question.choices, "attention")
    else:
        assert case.attention[question.answer].sum() == pytest.approx(1)
        attended = explainer.explain(question.text, question.choices, "attention", top=99).reason_elements
        assert all(element.attention > 0 for element in attended)
