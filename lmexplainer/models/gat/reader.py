"""What every reader of element-graphs starts from: node features, and the relevance score of Eq. 3."""

from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from ...registry import MODELS
from .graph_batch import GraphBatch, gather

_COSINE_SCALE = 5.0  # cosines spread by about 0.2, and the layers expect inputs that spread by 1
_MIDDLE_COSINE = 0.4  # a concept this similar to the text starts with a score of one half


class Reading(NamedTuple):
    """What a reader makes of a batch of graphs."""

    vector: Tensor  # [graphs, the reader's dim]: H^itp
    attention: Tensor  # [nodes]: each node's share of the weights that pool its graph
    relevance: Tensor  # [nodes]: Eq. 3


class Supports(NamedTuple):
    """What a reader's class declares, so that no other code needs to know it by name."""

    attention: bool = True  # its `Reading.attention` can rank concepts
    own_score: bool = False  # its vector is one number, which is added to the choice's logit as it is
    joint_reading: bool = False  # it runs beside the encoder: see GreaseLM's `read_with` and `require_fit`
    gat_checks: bool = False  # it has LMExplainer's `gat`, which the faithfulness study needs


class RelevanceMLP(nn.Module):
    """Eq. 2-3: n = sigmoid(MLP(f_enc(concept | z))), where z is the question with the choice."""

    def __init__(self, vector_dim: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(vector_dim + 2, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, product: Tensor, cosines: Tensor) -> Tensor:
        """product: [nodes, vector_dim], of each concept's vector and z; cosines: [nodes, 2] -> [nodes, 1]."""
        f_enc = torch.cat([product * product.size(1) ** 0.5, cosines], dim=1)  # scaled to spread by about 1
        # The score starts from the cosine by which the graph was pruned, and the MLP learns a correction.
        cosine_with_z = product.sum(1, keepdim=True)
        first_guess = _COSINE_SCALE * (cosine_with_z - _MIDDLE_COSINE)
        return torch.sigmoid(first_guess + self.mlp(f_enc))


class NodeReader(nn.Module):
    """The base of a reader. A subclass sets `dim`, and its `forward(graphs, text)` gives a `Reading`.

    Args:
        config: the run's settings. Nodes get `config.gat_dim` features.
        vector_dim: the width of a concept's sentence vector.
        num_relations: how many relations the model tells apart.
        text_dim: the width of H^LM, or 0 to keep it out of the graph whatever `text_in_graph` says.
    """

    supports: ClassVar[Supports] = Supports()
    dim: int

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__()
        dim = config.gat_dim
        self.relevance = RelevanceMLP(vector_dim)
        self.from_vector = nn.Linear(vector_dim, dim)
        self.from_scores = nn.Linear(3, dim, bias=False)
        self.from_type = nn.Embedding(NUM_NODE_TYPES, dim)
        nn.init.normal_(self.from_type.weight, std=0.5)
        self.from_text = nn.Linear(text_dim, dim) if config.text_in_graph and text_dim else None
        self.input_dropout = nn.Dropout(config.dropout if config.outer_dropout else 0.0)

    def features(self, graphs: GraphBatch, text: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each node's first state, [nodes, gat_dim], and its relevance score, [nodes, 1]."""
        question, choice = graphs.context.float().unbind(1)  # [graphs, vector_dim] each
        z = normalize(question + choice)
        vectors = graphs.vectors.float().index_copy(0, graphs.context_nodes, z)  # a context node's is z

        def product_with(per_graph: Tensor) -> Tensor:  # [graphs, vector_dim] -> [nodes, vector_dim]
            return gather(per_graph, graphs.graph_of).mul_(vectors)

        cosines = torch.stack([product_with(question).sum(1), product_with(choice).sum(1)], dim=1)
        cosines = _COSINE_SCALE * cosines  # [nodes, 2]
        score = self.relevance(product_with(z), cosines)

        h = self.from_type(graphs.node_types) + self.from_vector(vectors)
        h = h + self.from_scores(torch.cat([cosines, score], dim=1))
        if self.from_text is not None:
            h = h.index_add(0, graphs.context_nodes, self.from_text(text).to(h.dtype))
        return self.input_dropout(h), score


def reader_class(model: str) -> Any:
    """The registered class of `model`, or None if that reads no graph."""
    reader = MODELS[model].reader
    if not isinstance(reader, str):
        return reader
    module, _, name = reader.rpartition(".")
    return getattr(import_module(f"..{module}", __package__), name)
