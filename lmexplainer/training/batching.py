"""Which questions go together, and getting their batches to the device."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..models.gat.batch import Batch, Collator, Example

_BATCHES_PER_BUCKET = 50
_Item = TypeVar("_Item")


def epoch_plan(examples: Sequence[Example], batch_size: int, seed: int, epoch: int) -> list[list[int]]:
    """Shuffled batches of questions of similar length, so that little padding is computed.

    The plan follows from the seed and the epoch alone: a resumed run and every process make the same one.
    """
    generator = np.random.default_rng([seed, epoch])
    batches = []
    for bucket in chunks(generator.permutation(len(examples)).tolist(), batch_size * _BATCHES_PER_BUCKET):
        batches += chunks(by_length(examples, bucket), batch_size)
    return [batches[index] for index in generator.permutation(len(batches))]


def by_length(examples: Sequence[Example], indices: Sequence[int]) -> list[int]:
    return sorted(indices, key=lambda index: examples[index].tokens.size)


def chunks(items: list[_Item], size: int) -> list[list[_Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def load_steps(
    examples: Sequence[Example], steps: list[list[list[int]]], collator: Collator, device: torch.device
) -> Iterator[list[Batch]]:
    """The micro-batches of each step. For a GPU, workers collate ahead into pinned memory."""
    options = loader_options(device) if len(steps) > 8 else {}
    for micro_batches in DataLoader(_Steps(examples, steps, collator), batch_size=None, **options):
        yield [batch.to(device) for batch in micro_batches]


def loader_options(device: torch.device) -> dict[str, Any]:
    """Workers are forked, or not used at all.

    A spawned worker imports the user's script again. If that has no `__main__` guard, the worker calls
    `train` too, and waits for ever for the lock of its own run.
    """
    if device.type != "cuda":
        return {}
    if sys.platform != "linux":
        return {"pin_memory": True}
    workers = min(4, torch.get_num_threads())
    return {"pin_memory": True, "num_workers": workers, "multiprocessing_context": "fork"}


class _Steps(Dataset[Any]):
    def __init__(self, examples: Sequence[Example], steps: list[list[list[int]]], collator: Collator) -> None:
        self.examples, self.steps, self.collator = examples, steps, collator

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, step: int) -> list[Batch]:
        return [self.collator([self.examples[index] for index in micro]) for micro in self.steps[step]]
