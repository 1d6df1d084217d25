"""Choose the device and the precision from what the machine really has."""

import os
import platform
import warnings
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        if device == "auto":
            device = next(name for name, is_there in available.items() if is_there)
        if not isinstance(device, str) or device not in available:
            raise ValueError(f"Unknown device {device!r}. Choose from: auto, {', '.join(available)}.")
        if not available[device]:
            raise ValueError(f"This machine has no {device} device that torch can use. Set device='auto'.")
        is_native = has_native_bf16(device)
        if precision == "bf16" and not is_native:
            warnings.warn("Using fp32: this device only emulates bf16, up to 200 times slower.", stacklevel=2)
        return cls(torch.device(device), bf16=is_native and precision != "fp32")

    @property
    def is_gpu(self) -> bool:
        return self.device.type != "cpu"

    def place(self, network: Any) -> Any:
        """Move a `Network` to the device, in the form that is fastest there."""
        if self.bf16:
            network.encoder.hold_frozen_weights_in_bf16()
        if self.bf16 and self.device.type == "cpu":  # there, fused attention is the slower on short texts
            network.encoder.transformer.set_attn_implementation("eager")
        return network.to(self.device)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def describe(self) -> dict[str, Any]:
        cpu: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch lacks it
        return {
            "device": torch.cuda.get_device_name() if self.device.type == "cuda" else self.device.type,
            "precision": "bf16" if self.bf16 else "fp32",
            "processor": cpu.get("cpu_name") or platform.machine(),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
        }


def launched_processes() -> PartialState:
    """The processes of `accelerate launch`, joined up; or this one alone."""
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))


def has_native_bf16(device: str) -> bool:
    """torch accepts bf16 nearly everywhere, and says nothing when it has to emulate it."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()
