"""Weights and checkpoints on disk, as safetensors. Each file appears whole or not at all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..migrations import upgrade_checkpoint
from ..models.gat.network import Network
from ..storage import replacing
from .optimizer import Optimizer

FORMAT_VERSION = 2


@dataclass
class Progress:
    """Where a run stands. Randomness is seeded anew from the step, so no generator state is stored."""

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # the answer's cross-entropy at each step
    dev_accuracies: list[float] = field(default_factory=list)  # after each epoch
    best_dev_probabilities: list[list[float]] = field(default_factory=list)
    hardware: list[dict[str, Any]] = field(default_factory=list)  # each kind that has worked on it

    @property
    def best_epoch(self) -> int:
        """Counted from 1; the earliest, on a tie."""
        return self.dev_accuracies.index(max(self.dev_accuracies)) + 1

    def summary(self) -> dict[str, Any]:
        """Its part of the run's record."""
        epochs = np.array_split(self.losses, len(self.dev_accuracies))
        curves = {
            "dev_accuracy": self.dev_accuracies,
            "train_loss": [round(float(losses.mean()), 4) for losses in epochs],
            "step_loss": [round(loss, 4) for loss in self.losses],
        }
        cost = {"hardware": self.hardware, "seconds": round(self.seconds, 1)}
        return cost | {"best_epoch": self.best_epoch, "curves": curves}


def save_weights(network: Network, path: Path) -> None:
    write_tensors(network.trained_weights(), path)


def load_weights(network: Network, path: Path) -> None:
    try:
        network.load_trained_weights(read_tensors(path)[0])
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}. Restore it, or delete its run.") from error


def save_checkpoint(network: Network, optimizer: Optimizer, progress: Progress, path: Path) -> None:
    notes = {"progress": asdict(progress), "optimizer_steps": optimizer.steps}
    write_tensors(network.trained_weights() | optimizer.moments(), path, **notes)


def load_checkpoint(network: Network, optimizer: Optimizer, path: Path) -> Progress:
    try:
        tensors, notes = read_tensors(path)
        for name, moment in optimizer.moments().items():
            moment.copy_(tensors.pop(name))
        network.load_trained_weights(tensors)
        optimizer.steps = upgrade_checkpoint(notes, optimizer.weights)["optimizer_steps"]
        return Progress(**notes["progress"])
    except (KeyError, ValueError) as error:
        raise ValueError(f"Cannot read {path}: {error}. Delete it to train from the start.") from error


def write_tensors(tensors: dict[str, Tensor], path: Path, **notes: Any) -> None:
    metadata = {"lmexplainer": json.dumps({"format_version": FORMAT_VERSION, **notes})}
    with replacing(path) as partial:
        save_file({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, partial, metadata)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """With the notes that `write_tensors` stored beside them."""
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["lmexplainer"])
            if notes["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer lmexplainer wrote it, and upgrading would open it")
            return {name: file.get_tensor(name) for name in file.keys()}, notes  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise ValueError(str(error)) from error
