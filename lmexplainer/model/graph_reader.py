"""From an element-graph to H^itp of section 4.4: node features, Eq. 3, the GAT, and attention pooling."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.utils import softmax

from ..config import Config
from ..element_graph import NUM_NODE_TYPES
from .gat import GAT
from .graph_batch import GraphBatch, num_edge_types

_COSINE_SCALE = 5.0  # cosines spread by about 0.2, and the layers expect inputs that spread by 1


class Reading(NamedTuple):
    vector: Tensor  # [graphs, 2 * dim]: H^itp
    attention: Tensor  # [nodes]: the pooling weights, which sum to 1 in each graph
    relevance: Tensor  # [nodes]: Eq. 3


class RelevanceMLP(nn.Module):
    """Eq. 2-3. f_enc(n | z) is the product of the two vectors, with the cosines to question and choice."""

    def __init__(self, vector_dim: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(vector_dim + 2, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, product: Tensor, cosines: Tensor) -> Tensor:
        refinement = self.mlp(torch.cat([product * product.size(1) ** 0.5, cosines], dim=1))
        # It starts from the similarity by which the graph was pruned, and learns a correction.
        return torch.sigmoid(_COSINE_SCALE * product.sum(1, keepdim=True) - 2 + refinement)


class GraphReader(nn.Module):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__()
        dim = config.gat_dim
        self.dim = 2 * dim
        self.relevance = RelevanceMLP(vector_dim)
        self.from_vector = nn.Linear(vector_dim, dim)
        self.from_scores = nn.Linear(3, dim, bias=False)
        self.from_type = nn.Embedding(NUM_NODE_TYPES, dim)
        nn.init.normal_(self.from_type.weight, std=0.5)
        self.from_text = nn.Linear(text_dim, dim) if config.text_in_graph else None
        self.gat = None
        if config.model != "no_itp":
            self.gat = GAT(config, num_relations)
            self.from_tally = nn.Embedding(num_edge_types(num_relations) * NUM_NODE_TYPES, dim)
            nn.init.normal_(self.from_tally.weight, std=0.2)
        self.norm = nn.LayerNorm(dim)
        self.pool_query = nn.Linear(dim, dim)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        context_nodes = graphs.node_starts[:-1]
        question, choice = graphs.context.float().unbind(1)
        z = normalize(question + choice)  # [graphs, vector_dim]
        vectors = graphs.vectors.float().index_copy(0, context_nodes, z)
        product = z.index_select(0, graphs.graph_of).mul_(vectors)
        sides = [side.index_select(0, graphs.graph_of).mul_(vectors).sum(1) for side in (question, choice)]
        cosines = _COSINE_SCALE * torch.stack(sides, dim=1)
        score = self.relevance(product, cosines)  # [nodes, 1]

        h = self.from_type(graphs.node_types) + self.from_vector(vectors)
        h = h + self.from_scores(torch.cat([cosines, score], dim=1))
        if self.from_text is not None:
            h = h.index_add(0, context_nodes, self.from_text(text).to(h.dtype))
        if self.gat is not None:
            h = self.gat(self._add_edge_counts(h, graphs), score, graphs)
        h = self.norm(h)

        context = h.index_select(0, context_nodes)
        logits = (self.pool_query(context).index_select(0, graphs.graph_of) * h).sum(1) / h.size(1) ** 0.5
        attention = softmax(logits, graphs.graph_of, num_nodes=len(context))
        pooled = torch.zeros_like(context).index_add_(0, graphs.graph_of, attention[:, None] * h)
        return Reading(torch.cat([context, pooled], dim=1), attention, score[:, 0])

    def _add_edge_counts(self, h: Tensor, graphs: GraphBatch) -> Tensor:
        """Eq. 4 takes a weighted mean, in which ten paths look much like one. So nodes start with counts."""
        receiver, kind, count = graphs.tallies.unbind(1)
        of_kind = self.from_tally(graphs.kinds[:, 0] * NUM_NODE_TYPES + graphs.kinds[:, 1])
        weighted = of_kind.index_select(0, kind) * count.float().log1p()[:, None]
        return h.index_add(0, receiver, weighted)
