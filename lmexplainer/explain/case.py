"""One question, encoded once, so that it can be answered again and again with its graphs altered."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from ..element_graph import ANSWER, ElementGraph
from ..model.batch import Collator, Example
from ..model.graph_batch import GraphBatch, collate_graphs
from ..model.network import Network, Scores
from ..model.text_batch import TextBatch, Tokens, collate_text
from ..training.batching import chunks
from ..training.hardware import Hardware

QUESTIONS_PER_BATCH = 16
_NODES_PER_BATCH = 3000


class Scorer:
    """A trained network's two halves, to be called apart.

    It works in fp32 on any hardware: an effect is a small difference, which bf16's rounding would swamp.
    """

    def __init__(self, network: Network, collator: Collator, device: str) -> None:
        self.hardware = Hardware.choose(device, "fp32")
        self.network, self.collator = self.hardware.place(network).eval(), collator

    @torch.no_grad()
    def encode(self, questions: Sequence[Tokens]) -> Tensor:
        """The language model's vector for every choice of every question."""
        return self.network.encoder(self._text_batch(questions))

    @torch.no_grad()
    def score(self, text: Tensor, graphs: Sequence[ElementGraph]) -> Scores:
        return self.network.score(text, self._graph_batch(graphs))

    @torch.no_grad()
    def read(self, questions: Sequence[Tokens], graphs: Sequence[ElementGraph]) -> Scores:
        """Both halves, with a graph for every choice of every question."""
        return self.network.read(self._text_batch(questions), self._graph_batch(graphs))

    def _text_batch(self, questions: Sequence[Tokens]) -> TextBatch:
        return TextBatch(*self._on_device(collate_text(questions, self.collator.encoding)))

    def _graph_batch(self, graphs: Sequence[ElementGraph]) -> GraphBatch | None:
        tables = self.collator.tables
        return None if tables is None else GraphBatch(*self._on_device(collate_graphs(graphs, tables)))

    def _on_device(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.to(self.hardware.device) for tensor in tensors]


class Case:
    def __init__(self, scorer: Scorer, example: Example, text: Tensor | None = None) -> None:
        """`text` is the language model's output for this example, if that is already at hand."""
        self.scorer, self.example, self.graphs = scorer, example, list(example.graphs)
        scores = (
            scorer.read([example.tokens], self.graphs) if text is None else scorer.score(text, self.graphs)
        )
        self.text, self.logits = scores.text, scores.logits.cpu().double().numpy()
        self.answer = int(self.logits.argmax())
        self.attention: list[np.ndarray] = []  # for each choice, a value for each concept of its graph
        self.relevance: list[np.ndarray] = []
        if scores.reading is not None:
            starts = np.cumsum([len(graph.concepts) + 1 for graph in self.graphs])[:-1]
            self.attention, self.relevance = (
                [part[1:] for part in np.split(values.cpu().numpy(), starts)]  # 0 is the context node
                for values in (scores.reading.attention, scores.reading.relevance)
            )
        self._members = [set(graph.concepts.tolist()) for graph in self.graphs]

    @property
    def concepts(self) -> set[int]:
        """Those in any choice's graph."""
        return set().union(*self._members)

    @property
    def answer_concepts(self) -> set[int]:
        """Those that some choice names."""
        return {int(c) for graph in self.graphs for c in graph.concepts[graph.node_types == ANSWER]}

    def logits_without(self, deletions: Sequence[Collection[int]]) -> np.ndarray:
        """[deletions, choices]: each set of concepts in turn is deleted from every choice's graph."""
        logits = np.tile(self.logits, (len(deletions), 1))
        if self.scorer.network.text_hears_graph:  # the whole question must be read again
            for rows in chunks(list(range(len(deletions))), QUESTIONS_PER_BATCH):
                graphs = [graph.without(deletions[row]) for row in rows for graph in self.graphs]
                scores = self.scorer.read([self.example.tokens] * len(rows), graphs)
                logits[rows] = scores.logits.view(len(rows), -1).cpu().numpy()
            return logits
        # A choice's logit reads its own graph alone, so only graphs that lose something are scored again.
        changed = [
            (row, choice)
            for row, concepts in enumerate(deletions)
            for choice, members in enumerate(self._members)
            if not members.isdisjoint(concepts)
        ]
        size = 1 + _NODES_PER_BATCH // max([1, *map(len, self._members)])
        for start in range(0, len(changed), size):
            rows, choices = map(list, zip(*changed[start : start + size], strict=True))
            graphs = [self.graphs[c].without(deletions[row]) for row, c in zip(rows, choices, strict=True)]
            logits[rows, choices] = self.scorer.score(self.text[choices], graphs).logits.cpu().numpy()
        return logits

    def effects(self, concepts: Sequence[int]) -> np.ndarray:
        """[concepts, choices]: how far each choice's log-odds fall when that one concept is deleted."""
        return log_odds(self.logits) - log_odds(self.logits_without([{concept} for concept in concepts]))


def log_odds(logits: np.ndarray) -> np.ndarray:
    """log(p / (1 - p)) for every choice, along the last axis."""
    others = np.where(np.eye(logits.shape[-1], dtype=bool), -np.inf, logits[..., None, :])
    return logits - logsumexp(others, axis=-1) if logits.size else logits
