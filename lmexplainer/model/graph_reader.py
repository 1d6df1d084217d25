"""From an element-graph to H^itp of section 4.4: the GAT over the nodes' features, and attention pooling."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from ..config import Config
from ..element_graph import NUM_NODE_TYPES
from .gat import GAT
from .graph_batch import GraphBatch, num_edge_types
from .node_reader import NodeReader, Reading


class GraphReader(NodeReader):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, text_dim)
        dim = config.gat_dim
        self.dim = 2 * dim
        self.gat = None
        if config.model != "no_itp":
            self.gat = GAT(config, num_relations)
            self.from_tally = nn.Embedding(num_edge_types(num_relations) * NUM_NODE_TYPES, dim)
            nn.init.normal_(self.from_tally.weight, std=0.2)
        self.norm = nn.LayerNorm(dim)
        self.pool_query = nn.Linear(dim, dim)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        h, score = self.features(graphs, text)
        if self.gat is not None:
            h = self.gat(self._add_edge_counts(h, graphs), score, graphs)
        h = self.norm(h)

        context = h.index_select(0, graphs.context_nodes)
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
