"""A trained network, called on tokens and element-graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..element_graph import ElementGraph
from ..model.batch import Collator
from ..model.graph_batch import GraphBatch, collate_graphs
from ..model.network import Network, Scores
from ..model.text_batch import TextBatch, Tokens, collate_text
from ..training.hardware import Hardware

QUESTIONS_PER_BATCH = 16


class Scorer:
    """A trained network's two halves, to be called apart.

    It works in fp32 on any hardware: an effect is a small difference, which bf16's rounding would swamp.
    """

    def __init__(self, network: Network, collator: Collator, device: str) -> None:
        self.hardware = Hardware.choose(device, "fp32")
        self.network, self.collator = self.hardware.place(network).eval().requires_grad_(False), collator

    @torch.no_grad()
    def encode(self, questions: Sequence[Tokens]) -> Tensor:
        """The language model's vector for every choice of every question."""
        return self.network.encoder(self.text_batch(questions))

    @torch.no_grad()
    def score(self, text: Tensor, graphs: Sequence[ElementGraph]) -> Scores:
        return self.network.score(text, self.graph_batch(graphs))

    @torch.no_grad()
    def read(self, questions: Sequence[Tokens], graphs: Sequence[ElementGraph]) -> Scores:
        """Both halves, with a graph for every choice of every question."""
        return self.network.read(self.text_batch(questions), self.graph_batch(graphs))

    def text_batch(self, questions: Sequence[Tokens]) -> TextBatch:
        return TextBatch(*self._on_device(collate_text(questions, self.collator.encoding)))

    def graph_batch(self, graphs: Sequence[ElementGraph]) -> GraphBatch | None:
        tables = self.collator.tables
        return None if tables is None else GraphBatch(*self._on_device(collate_graphs(graphs, tables)))

    def _on_device(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.to(self.hardware.device) for tensor in tensors]
