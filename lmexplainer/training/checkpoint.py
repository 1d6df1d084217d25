"""Weights and checkpoints on disk, as safetensors. Each file appears whole or not at all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..models.gat.network import Network
from ..storage import replacing
from .optimizer import Optimizer, group_of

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


def save_weights(network: Network, path: Path) -> None:
    _save(network.trained_weights(), path, {})


def load_weights(network: Network, path: Path) -> None:
    try:
        network.load_trained_weights(read_weights(path))
    except ValueError as error:
        raise ValueError(
            f"Cannot read {path}: {error}. Restore it, or delete the run to train again."
        ) from error


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return _load(path)[0]
    except (SafetensorError, KeyError) as error:
        raise ValueError(str(error)) from error


def copy_with_encoder_in_bf16(source: Path, target: Path) -> None:
    """For shipping. The graph's side stays in fp32, since explanations measure small differences in it."""
    weights = _load(source)[0]
    _save(
        {name: w.bfloat16() if name.startswith("encoder.") else w for name, w in weights.items()}, target, {}
    )


def save_checkpoint(network: Network, optimizer: Optimizer, progress: Progress, path: Path) -> None:
    notes = {"progress": asdict(progress), "optimizer_steps": optimizer.steps}
    _save({**network.trained_weights(), **optimizer.moments()}, path, notes)


def load_checkpoint(network: Network, optimizer: Optimizer, path: Path) -> Progress:
    try:
        tensors, notes = _load(path)
        for name, moment in optimizer.moments().items():
            moment.copy_(tensors.pop(name))
        network.load_trained_weights(tensors)
        steps = notes["optimizer_steps"]
        if notes["format_version"] == 1:  # it counted steps for each group, and not for each weight
            steps = {name: steps[group_of(name)] for name in optimizer.weights}
        optimizer.steps = steps
        return Progress(**notes["progress"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"Cannot read {path}: {error}. Delete it to train from the start.") from error


def _save(tensors: dict[str, Tensor], path: Path, notes: dict[str, Any]) -> None:
    metadata = {"lmexplainer": json.dumps({"format_version": FORMAT_VERSION, **notes})}
    with replacing(path) as partial:
        save_file({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, partial, metadata)


def _load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with safe_open(path, "pt") as file:
        notes = json.loads((file.metadata() or {})["lmexplainer"])
        if notes["format_version"] > FORMAT_VERSION:
            raise ValueError("a newer lmexplainer wrote it, and upgrading would open it")
        return {name: file.get_tensor(name) for name in file.keys()}, notes  # noqa: SIM118
