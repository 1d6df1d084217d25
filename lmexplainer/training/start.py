"""`start_from`: go on training from the weights of a finished run. This goes beyond the paper."""

from pathlib import Path

from ..bundled import BUNDLED
from ..config import Config
from ..models.gat.network import Network
from ..storage import file_sha256
from . import record
from .checkpoint import read_weights
from .record import Run

# What the stored weights were made for. Another value might give the same shapes, and so pass unnoticed.
_MUST_AGREE = (
    "encoder",
    "lora_rank",
    "tuned_layers",
    "concept_encoder",
    "gat_dim",
    "gat_layers",
    "gat_heads",
)


class Start:
    """The run that `config.start_from` names, checked against `config` before any work is done."""

    def __init__(self, config: Config) -> None:
        self.run = Run.load(BUNDLED if config.start_from == "bundled" else config.start_from)
        self.run.require_known_method()
        self.weights: Path = self.run.path / record.WEIGHTS
        if not self.weights.is_file():
            raise FileNotFoundError(
                f"{self.run.path} has a record but no weights, so nothing can start from it. Train it first."
            )
        theirs = {name: getattr(self.run.config, name) for name in _MUST_AGREE}
        if unlike := [
            f"{name}={value!r}" for name, value in theirs.items() if getattr(config, name) != value
        ]:
            raise ValueError(f"To start from {config.start_from}, set what it has: {', '.join(unlike)}.")

    def fingerprint(self) -> str:
        return file_sha256(self.weights)

    def load_into(self, network: Network) -> None:
        """What the earlier network lacks, such as the fact reader's gate, keeps its fresh weights."""
        try:
            network.load_trained_weights(network.trained_weights() | read_weights(self.weights))
        except ValueError as error:
            raise ValueError(
                f"Cannot start from {self.run.path}: {error}. It has model={self.run.config.model!r}, "
                f"and its {record.RECORD} gives its other settings."
            ) from error

    def blend_into(self, network: Network, share: float) -> None:
        """w <- (1 - share) w + share w_start, which wins back some of what the new training forgot.

        This is the weight-space ensemble of Wortsman et al. (2022). Weights that the start lacks are kept.
        """
        weights = network.trained_weights()
        for name, earlier in read_weights(self.weights).items():
            weights[name].detach().lerp_(earlier.to(weights[name]), share)
