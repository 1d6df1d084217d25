"""Can RoBERTa-large's frozen lower layers be made cheaper, on a processor without bf16?

Two ways are tried: reading their output from a cache, and running them in int8.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

import lmexplainer as lx
from lmexplainer.config import ROBERTA_LARGE
from lmexplainer.explain.answerer import Answerer
from lmexplainer.models.gat.network import Network
from lmexplainer.training.batching import epoch_plan
from lmexplainer.training.trainer import Trainer

from .encoder import typical_batches
from .measuring import Figures, race
from .workload import prepared, some_dev_questions

SCORED = 300


class Cached(nn.Module):
    """Stands in for the frozen layers on one batch, as a cache in memory would."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.layers = layers
        self.output: Tensor | None = None

    def forward(self, hidden: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if self.output is None:
            for layer in self.layers:
                hidden = layer(hidden, *arguments, **options)
            self.output = hidden
        return self.output


def _forms(network: Network) -> dict[str, nn.ModuleList]:
    """The language model's layers, with the frozen ones in each form."""
    layers, count = list(network.encoder.transformer.encoder.layer), network.config.tuned_layers
    frozen, tuned = layers[:-count], layers[-count:]
    in_int8 = [quantize_dynamic(layer, {nn.Linear: per_channel_dynamic_qconfig}) for layer in frozen]
    lower = {"fp32": frozen, "cached": [Cached(frozen)], "int8": in_int8}
    return {name: nn.ModuleList([*some, *tuned]) for name, some in lower.items()}


def _step_seconds(kg: str) -> Figures:
    """Of one batch of 16 questions, of the median length."""
    builder, examples = prepared(kg, 320, encoder=ROBERTA_LARGE, precision="fp32")
    network, sizes = builder.new_network().train(), [example.tokens.size for example in examples]
    trainer, forms = Trainer(network, builder.collator, builder.config), _forms(network)
    (indices,) = typical_batches(epoch_plan(examples, 16, 0, 0), sizes, 1)
    batch = builder.collator([examples[index] for index in indices])

    def step(form: str) -> None:
        network.encoder.transformer.encoder.layer = forms[form]
        trainer.step([batch], len(indices), 0.1)

    def graph_alone() -> None:
        text = torch.zeros(int(batch.is_choice.sum()), network.encoder.dim)
        network.score(text, batch.graphs).logits.sum().backward()

    step("cached")  # fills the cache, and compiles the edge loop
    return race({form: partial(step, form) for form in forms} | {"graph_alone": graph_alone})


def _answers(kg: str) -> Figures:
    """The bundled model, which was trained without int8."""
    explainer, questions = lx.Explainer.load(kg=kg, device="cpu"), some_dev_questions(SCORED)
    answerer = Answerer(explainer.run, explainer.kg)
    forms, answers = _forms(answerer.scorer.network), {}
    for form in ("fp32", "int8"):
        answerer.scorer.network.encoder.transformer.encoder.layer = forms[form]
        logits = answerer.logits_with_and_without_graphs(questions)
        answers[form] = np.array([with_graph.argmax() for with_graph, _ in logits])
    right = [question.answer for question in questions]
    return {
        "questions": SCORED,
        "accuracy": {form: np.mean(some == right) for form, some in answers.items()},
        "answers_changed": int(np.sum(answers["fp32"] != answers["int8"])),
    }


def run(kg: str) -> Figures:
    return {"seconds": _step_seconds(kg), **_answers(kg)}
