"""`start_from`: go on training from the weights of a finished run. This goes beyond the paper."""

from ..bundled import BUNDLED
from ..config import ENCODER_SETTINGS, Config
from ..models.gat.network import Network
from ..storage import file_sha256
from . import record
from .checkpoint import read_tensors
from .record import Run

# What the stored weights were made for. Another value might give the same shapes, and so pass unnoticed.
_MUST_AGREE = (*ENCODER_SETTINGS, "lora_rank", "tuned_layers", "gat_dim", "gat_layers", "gat_heads")


class Start:
    """The run that `config.start_from` names, checked against `config` before any work is done."""

    def __init__(self, config: Config) -> None:
        self.run = Run.load(BUNDLED if config.start_from == "bundled" else config.start_from)
        self.weights = self.run.usable_weights()
        self.fingerprint = file_sha256(self.weights)
        # A local encoder is compared by its folder's name here, and by its contents when it is loaded.
        ours, theirs = vars(config.without_folders()), vars(self.run.config.without_folders())
        if unlike := [name for name in _MUST_AGREE if ours[name] != theirs[name]]:
            needed = ", ".join(f"{name}={getattr(self.run.config, name)!r}" for name in unlike)
            raise ValueError(f"To start from {config.start_from}, set what it has: {needed}.")

    def load_into(self, network: Network) -> None:
        """What the earlier network lacks, such as a head for graph_loss, keeps its fresh weights."""
        try:
            network.load_trained_weights(network.trained_weights() | read_tensors(self.weights)[0])
        except ValueError as error:
            raise ValueError(
                f"Cannot start from {self.run.path}: {error}. It has model={self.run.config.model!r}, "
                f"and its {record.RECORD} gives its other settings."
            ) from error
