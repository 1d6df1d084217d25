"""Which questions go together, and getting their batches to the device."""

import heapq
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import DataLoader

from ..models.gat.batch import Batch, Collator, Example, by_length
from ..progress import chunks

_BATCHES_PER_BUCKET = 50


def epoch_plan(examples: Sequence[Example], batch_size: int, seed: int, epoch: int) -> list[list[int]]:
    """Shuffled batches of questions of similar length, so that little padding is computed.

    The plan follows from the seed and the epoch alone: a resumed run and every process make the same one.
    """
    generator = np.random.default_rng([seed, epoch])
    batches = []
    for bucket in chunks(generator.permutation(len(examples)).tolist(), batch_size * _BATCHES_PER_BUCKET):
        batches += chunks(by_length(examples, bucket), batch_size)
    return [batches[index] for index in generator.permutation(len(batches))]


def largest(examples: Sequence[Example], count: int) -> list[Example]:
    """The `count` questions that together need the most memory."""

    def text_length(example: Example) -> int:
        return len(example.tokens.question) + max(map(len, example.tokens.choices))

    def graph_size(example: Example) -> tuple[int, int]:
        return len(example.tokens.choices), sum(len(graph.edges) for graph in example.graphs)

    # One long text is enough, since the others are padded to its length.
    return [max(examples, key=text_length), *heapq.nlargest(count - 1, examples, key=graph_size)]


def load_steps(
    examples: Sequence[Example], steps: list[list[list[int]]], collator: Collator, device: torch.device
) -> Iterator[list[Batch]]:
    """The micro-batches of each step, on the device. `steps` has their questions' indices."""

    def collate(step: Any) -> list[Batch]:
        return [collator([examples[index] for index in indices]) for indices in step]

    is_cuda = device.type == "cuda"
    loader = iter(DataLoader(cast(Any, steps), batch_size=None, collate_fn=collate, pin_memory=is_cuda))
    # A CPU has no time to spare for working ahead.
    for micro_batches in loader if device.type == "cpu" else _prefetched(loader, is_cuda):
        yield [batch.to(device) for batch in micro_batches]


def _prefetched(loader: Iterator[list[Batch]], is_cuda: bool) -> Iterator[list[Batch]]:
    """A thread collates one step ahead. Worker processes would use up file descriptors and /dev/shm."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        if is_cuda:  # a new thread would pin its memory through the first GPU, not through this process's
            thread.submit(torch.cuda.set_device, torch.cuda.current_device())
        upcoming = thread.submit(next, loader, None)
        while (micro_batches := upcoming.result()) is not None:
            upcoming = thread.submit(next, loader, None)
            yield micro_batches
