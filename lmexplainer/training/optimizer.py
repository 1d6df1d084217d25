"""RAdam with one rate for the language model and another for the rest, and the schedule of both."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from ..config import Config
from ..models.gat.network import Network

_WARM_UP = 0.06  # share of all steps


class Optimizer:
    """torch's RAdam, with its state under the weights' names so that a checkpoint needs no pickle."""

    def __init__(self, network: Network, config: Config) -> None:
        self.weights = network.trained_weights()
        members = defaultdict(list)
        for name, weight in self.weights.items():
            rate = config.encoder_lr if name.startswith("encoder.") else config.graph_lr
            is_decayed = config.decay_biases or weight.dim() > 1  # biases and layer norms are vectors
            members[rate, config.weight_decay if is_decayed else 0.0].append(weight)
        groups = [
            {"params": weights, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), weights in members.items()
        ]
        self._radam = torch.optim.RAdam(groups, betas=(0.9, config.beta2), decoupled_weight_decay=True)
        for weight in self.weights.values():  # torch would make these at a weight's first step
            moments = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
            self._radam.state[weight] = {"step": torch.tensor(0.0), **moments}

    def step(self, rate_factor: float) -> None:
        for group in self._radam.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor
        self._radam.step()

    def moments(self) -> dict[str, Tensor]:
        return {
            f"{kind}/{name}": self._radam.state[weight][key]
            for kind, key in (("mean", "exp_avg"), ("square", "exp_avg_sq"))
            for name, weight in self.weights.items()
        }

    @property
    def steps(self) -> dict[str, int]:
        """How often each weight has been updated. The encoder's fall behind in frozen epochs."""
        return {name: int(self._radam.state[weight]["step"]) for name, weight in self.weights.items()}

    @steps.setter
    def steps(self, steps: Mapping[str, int]) -> None:
        for name, weight in self.weights.items():
            self._radam.state[weight]["step"].fill_(steps[name])


def rate_factor(schedule: str, step: int, total_steps: int) -> float:
    """Constant, or a linear warm-up and then a linear fall to zero."""
    if schedule == "constant":
        return 1.0
    rising = (step + 1) / (_WARM_UP * total_steps)
    falling = (1 - step / total_steps) / (1 - _WARM_UP)
    return min(rising, falling, 1.0)
