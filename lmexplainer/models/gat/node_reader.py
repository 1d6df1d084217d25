"""What every reader of element-graphs starts from: node features, and the relevance score of Eq. 3."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from .graph_batch import GraphBatch
from .reader import Supports

_COSINE_SCALE = 5.0  # cosines spread by about 0.2, and the layers expect inputs that spread by 1


class RelevanceMLP(nn.Module):
    """Eq. 2-3. f_enc(n | z) is the product of the two vectors, with the cosines to question and choice."""

    def __init__(self, vector_dim: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(vector_dim + 2, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, product: Tensor, cosines: Tensor) -> Tensor:
        refinement = self.mlp(torch.cat([product * product.size(1) ** 0.5, cosines], dim=1))
        # It starts from the similarity by which the graph was pruned, and learns a correction.
        return torch.sigmoid(_COSINE_SCALE * product.sum(1, keepdim=True) - 2 + refinement)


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
        question, choice = graphs.context.float().unbind(1)
        z = normalize(question + choice)  # [graphs, vector_dim]
        vectors = graphs.vectors.float().index_copy(0, graphs.context_nodes, z)
        product = z.index_select(0, graphs.graph_of).mul_(vectors)
        sides = [side.index_select(0, graphs.graph_of).mul_(vectors).sum(1) for side in (question, choice)]
        cosines = _COSINE_SCALE * torch.stack(sides, dim=1)
        score = self.relevance(product, cosines)

        h = self.from_type(graphs.node_types) + self.from_vector(vectors)
        h = h + self.from_scores(torch.cat([cosines, score], dim=1))
        if self.from_text is not None:
            h = h.index_add(0, graphs.context_nodes, self.from_text(text).to(h.dtype))
        return self.input_dropout(h), score
