"""A prepared question, and a batch of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from accelerate.utils import send_to_device
from torch import Tensor

from ...knowledge.element_graph import ElementGraph
from .graph_batch import GraphBatch, GraphTables, collate_graphs
from .text_batch import TextBatch, Tokens, collate_text


class Example(NamedTuple):
    tokens: Tokens
    graphs: Sequence[ElementGraph]  # one for each choice, or none for a model without a graph
    answer: int | None


class Batch(NamedTuple):
    text: TextBatch
    graphs: GraphBatch | None
    is_choice: Tensor  # [questions, most choices]
    answers: Tensor  # [questions]; -1 where unknown

    def to(self, device: torch.device) -> "Batch":
        return Batch(*send_to_device(list(self), device, non_blocking=device.type == "cuda"))


def by_length(examples: Sequence[Example], indices: Sequence[int]) -> list[int]:
    """Texts of similar length need little padding."""
    return sorted(indices, key=lambda index: examples[index].tokens.size)


@dataclass(frozen=True)
class Collator:
    encoding: str
    tables: GraphTables | None

    def __call__(self, examples: Sequence[Example]) -> Batch:
        graphs = [graph for example in examples for graph in example.graphs]
        counts = [len(example.tokens.choices) for example in examples]
        return Batch(
            text=collate_text([example.tokens for example in examples], self.encoding),
            graphs=None if self.tables is None else collate_graphs(graphs, self.tables),
            is_choice=torch.arange(max(counts)) < torch.tensor(counts)[:, None],
            answers=torch.tensor([-1 if example.answer is None else example.answer for example in examples]),
        )
