"""What the network asks of anything that reads element-graphs."""

from importlib import import_module
from typing import ClassVar, NamedTuple, Protocol

from torch import Tensor

from ...config import Config
from ...registry import MODELS
from .encoder import TextEncoder
from .graph_batch import GraphBatch
from .text_batch import TextBatch


class Reading(NamedTuple):
    """What a reader makes of a batch of graphs."""

    vector: Tensor  # [graphs, the reader's dim]: H^itp
    attention: Tensor  # [nodes]: each node's share of the weights that pool its graph
    relevance: Tensor  # [nodes]: Eq. 3


class Supports(NamedTuple):
    """What a reader's class declares, so that no other code needs to know it by name."""

    attention: bool = True  # its `Reading.attention` can rank concepts
    own_score: bool = False  # its vector is one number, which is added to the choice's logit as it is
    joint_reading: bool = False  # it is a `JointReader`
    gat_checks: bool = False  # it has LMExplainer's `gat`, which the faithfulness study needs


class Reader(Protocol):
    supports: ClassVar[Supports]
    dim: int

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None: ...

    def __call__(self, graphs: GraphBatch, text: Tensor) -> Reading:
        """`text` is H^LM, with a row for each graph."""


class JointReader(Reader, Protocol):
    """One that runs beside the language model and changes its states. Each edit of a graph reruns both."""

    def require_fit(self, encoder: TextEncoder) -> None:
        """Refuse a language model that it cannot run beside."""

    def read_with(self, encoder: TextEncoder, text: TextBatch, graphs: GraphBatch) -> tuple[Tensor, Reading]:
        """H^LM, and the reading of the graphs."""


def reader_class(model: str) -> type[Reader] | None:
    """The registered class of `model`, or None if that reads no graph."""
    reader = MODELS[model].reader
    if not isinstance(reader, str):
        return reader
    module, _, name = reader.rpartition(".")
    return getattr(import_module(f"..{module}", __package__), name)
