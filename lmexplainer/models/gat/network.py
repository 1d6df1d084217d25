"""The whole model of section 4.4: P(a | q) is proportional to exp(MLP(H^LM, H^itp))."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ...config import Config
from .batch import Batch
from .encoder import TextEncoder
from .graph_batch import GraphBatch, gather
from .reader import Reading, Supports, reader_class
from .text_batch import TextBatch


class Output(NamedTuple):
    logits: Tensor  # [choices]
    text: Tensor  # [choices, dim]: H^LM
    graph_logits: Tensor | None = None  # [choices]: the graph's own prediction, which is part of `logits`
    reading: Reading | None = None


class AnswerHead(nn.Module):
    """An MLP with a linear shortcut, through which the encoder learns even while hidden units are off."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.shortcut = nn.Linear(inputs, 1, bias=False)  # the softmax over choices would cancel a bias
        self.mlp = nn.Sequential(
            nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, 1, bias=False)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        """[choices, inputs] -> [choices]"""
        with torch.autocast(vectors.device.type, enabled=False):  # bf16 would round logits to 2 or 3 digits
            return (self.shortcut(vectors.float()) + self.mlp(vectors.float()))[:, 0]


class Network(nn.Module):
    """The language model, the reader that `config.model` names, and the answer head."""

    def __init__(self, config: Config, transformer: Any, vector_dim: int, num_relations: int) -> None:
        super().__init__()
        self.config = config
        self.encoder = TextEncoder(transformer, config)
        self.reader: Any = None  # a `NodeReader`, or a module like one
        self.supports = Supports()
        self.graph_head: nn.Module | None = None
        graph_dim = 0
        if reader := reader_class(config.model):
            self.reader = reader(config, vector_dim, num_relations, self.encoder.dim)
            self.supports, graph_dim = reader.supports, self.reader.dim
            if self.supports.joint_reading:
                self.reader.require_fit(self.encoder)
            if self.supports.own_score:
                self.graph_head = nn.Flatten(0)
            elif config.graph_loss:
                self.graph_head = AnswerHead(graph_dim, config.gat_dim, config.dropout)
        self.head = AnswerHead(self.encoder.dim + graph_dim, config.gat_dim, config.dropout)
        self.head_dropout = nn.Dropout(config.dropout if config.outer_dropout else 0.0)

    def read(self, text: TextBatch, graphs: GraphBatch | None) -> Output:
        """Score every choice."""
        if self.supports.joint_reading and graphs is not None:
            return self._answer(*self.reader.read_with(self.encoder, text, graphs))
        return self.score(self.encoder(text), graphs)

    def score(self, text: Tensor, graphs: GraphBatch | None) -> Output:
        """text: H^LM, [choices, dim], with a graph for each row. Explanations alter the graphs and repeat."""
        if self.reader is None or graphs is None:
            return Output(self.head(self.head_dropout(text)), text)
        return self._answer(text, self.reader(graphs, text))

    def _answer(self, text: Tensor, reading: Reading) -> Output:
        logits = self.head(self.head_dropout(torch.cat([text, reading.vector], dim=1)))
        if self.graph_head is None:
            return Output(logits, text, None, reading)
        graph_logits = self.graph_head(reading.vector)
        return Output(logits + graph_logits, text, graph_logits, reading)

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [questions, most choices], with -inf where a question has fewer choices."""
        return _by_question(self.read(batch.text, batch.graphs).logits, batch)

    def loss(self, batch: Batch, tune_encoder: bool = True) -> tuple[Tensor, Tensor]:
        """Summed over the batch: what training minimises, and the answer's own cross-entropy."""
        with nullcontext() if tune_encoder else self.encoder.frozen():
            scores = self.read(batch.text, batch.graphs)
        objective = answer_loss = _cross_entropy(scores.logits, batch)
        # Whichever half learns first leaves the other little to learn from, so each may also answer alone.
        if scores.graph_logits is not None:
            objective = objective + self.config.graph_loss * _cross_entropy(scores.graph_logits, batch)
        if self.reader is not None and self.config.text_loss:
            text_logits = self.head(pad(scores.text, (0, self.reader.dim)))  # zeros in place of H^itp
            objective = objective + self.config.text_loss * _cross_entropy(text_logits, batch)
        return objective, answer_loss.detach()

    def trained_weights(self) -> dict[str, Tensor]:
        """All that a run must store. The frozen weights come from the pretrained encoder."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    @torch.no_grad()
    def load_trained_weights(self, stored: dict[str, Tensor]) -> None:
        weights = self.trained_weights()
        if {name: w.shape for name, w in weights.items()} != {name: w.shape for name, w in stored.items()}:
            raise ValueError("the weights do not fit the run's settings")
        for name, weight in weights.items():
            weight.copy_(stored[name])


def _cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    return cross_entropy(_by_question(logits, batch), batch.answers, reduction="sum")


def _by_question(logits: Tensor, batch: Batch) -> Tensor:
    # By index, not by boolean mask, which would make a GPU report back to the host.
    index = batch.is_choice.flatten().cumsum(0) - 1  # a place with no choice repeats the one before it
    padded = gather(logits, index).view_as(batch.is_choice)  # [questions, most choices]
    return padded.masked_fill(~batch.is_choice, -torch.inf)
