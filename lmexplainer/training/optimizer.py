"""RAdam with one rate for the language model and another for the rest, and the schedule of both."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from ..config import Config
from ..model.network import Network

_BETA1, _EPSILON = 0.9, 1e-8
_WARM_UP = 0.06  # share of all steps


class RAdam:
    """`torch.optim.RAdam` with decoupled weight decay, run by AdamW's fused kernel.

    After its first five steps, RAdam is Adam at a rectified rate. torch has no fused RAdam, and its
    plain one makes a dozen passes over the weights where the fused kernel makes one.
    """

    def __init__(self, network: Network, config: Config) -> None:
        self.config, self.weights = config, network.trained_weights()
        self.means = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}
        self.squares = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}
        self.steps = {"encoder": 0, "graph": 0}  # they differ after frozen epochs

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        for group, rate in (("encoder", self.config.encoder_lr), ("graph", self.config.graph_lr)):
            names = [
                name
                for name, weight in self.weights.items()
                if weight.grad is not None and name.startswith("encoder.") == (group == "encoder")
            ]
            if names:
                self.steps[group] += 1
                self._update(names, rate * rate_factor, self.steps[group])

    def _update(self, names: list[str], rate: float, step: int) -> None:
        weights, means, squares = (
            [of[name] for name in names] for of in (self.weights, self.means, self.squares)
        )
        grads: list[Any] = [weight.grad for weight in weights]
        beta2, decay = self.config.beta2, self.config.weight_decay
        rho_limit = 2 / (1 - beta2) - 1
        rho = rho_limit - 2 * step * beta2**step / (1 - beta2**step)
        if rho <= 5:  # too few gradients to estimate their variance: plain momentum
            for weight, grad, mean, square in zip(weights, grads, means, squares, strict=True):
                mean.lerp_(grad, 1 - _BETA1)
                square.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
                weight.mul_(1 - rate * decay).sub_(mean, alpha=rate / (1 - _BETA1**step))
            return
        rectifier = ((rho - 4) * (rho - 2) * rho_limit / ((rho_limit - 4) * (rho_limit - 2) * rho)) ** 0.5
        counters = list(torch.full((len(names),), step - 1.0, device=weights[0].device))
        adamw(
            *(weights, grads, means, squares, [], counters),
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=_BETA1,
            beta2=beta2,
            lr=rate * rectifier,
            weight_decay=decay / rectifier,  # the decay is not rectified
            eps=_EPSILON / (1 - beta2**step) ** 0.5,  # RAdam adds it before the bias correction
        )

    def moments(self) -> dict[str, Tensor]:
        kinds = {"mean": self.means, "square": self.squares}
        return {f"{kind}/{name}": tensor for kind, of in kinds.items() for name, tensor in of.items()}


def rate_factor(schedule: str, step: int, total_steps: int) -> float:
    """Constant, or a linear warm-up and then a linear fall to zero."""
    if schedule == "constant":
        return 1.0
    return min((step + 1) / (_WARM_UP * total_steps), (1 - step / total_steps) / (1 - _WARM_UP), 1.0)
