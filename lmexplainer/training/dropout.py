"""Dropout for CPUs, where torch's own spends up to a third of a training step on drawing its masks."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16  # of one draw, so the chance of being dropped is p to within 1 / 65,536


class FastDropout(nn.Dropout):
    """Cuts four draws from each 64 random bits. Those follow from torch's seed, so runs still repeat."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and 0 < self.p < 1):
            return super().forward(values)
        bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw(values.numel() // 4 + 1)
        is_kept = bits.view(np.uint16)[: values.numel()] >= int(self.p * _LEVELS)
        mask = torch.from_numpy(is_kept.view(np.uint8)).view(values.shape).to(values.dtype)
        return values * mask.div_(1 - self.p)


def use_fast_dropout(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if type(module) is nn.Dropout:
            network.set_submodule(name, FastDropout(module.p).train(module.training))
