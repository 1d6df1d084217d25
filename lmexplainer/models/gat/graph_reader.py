"""From an element-graph to H^itp of section 4.4: the GAT over the nodes' features, and attention pooling."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from ...config import Config
from ...knowledge.element_graph import NUM_NODE_TYPES
from .graph_batch import GraphBatch, gather, num_edge_types
from .layer import GAT
from .reader import NodeReader, Reading, Supports


class PoolingReader(NodeReader):
    """`no_itp`: the nodes' features, pooled as they are. No edge is read."""

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = 2 * config.gat_dim
        self.add_layers(config, num_relations)  # a seed's first weights depend on this order
        self.norm = nn.LayerNorm(config.gat_dim)
        self.pool_query = nn.Linear(config.gat_dim, config.gat_dim)

    def add_layers(self, config: Config, num_relations: int) -> None:
        """Create what `forward` uses between the features and the pooling."""

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        return self.pool(*self.features(graphs, text), graphs)

    def pool(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        """H^itp: the context node's state, and the mean of all nodes weighted by its attention to them."""
        h = self.norm(h)  # [nodes, dim]
        context = gather(h, graphs.context_nodes)  # [graphs, dim]
        query = gather(self.pool_query(context), graphs.graph_of)  # [nodes, dim]
        logits = (query * h).sum(1) / h.size(1) ** 0.5  # [nodes]
        attention = softmax(logits, graphs.graph_of, num_nodes=len(context))
        pooled = torch.zeros_like(context).index_add_(0, graphs.graph_of, attention[:, None] * h)
        return Reading(torch.cat([context, pooled], dim=1), attention, score[:, 0])


class GraphReader(PoolingReader):
    """`lmexplainer`: the GAT runs before the pooling."""

    supports = Supports(gat_checks=True)

    def add_layers(self, config: Config, num_relations: int) -> None:
        self.gat = GAT(config, num_relations)
        # A vector for each (edge type, sender's type) that a node can count. Stored weights have this name.
        self.from_tally = None
        if config.edge_counts:
            self.from_tally = nn.Embedding(num_edge_types(num_relations) * NUM_NODE_TYPES, config.gat_dim)
            nn.init.normal_(self.from_tally.weight, std=0.2)

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        h, score = self.features(graphs, text)
        if self.from_tally is not None:
            # Eq. 4 takes a weighted mean, in which ten paths look much like one. So nodes start with counts.
            receiver, kind, _ = graphs.edge_counts.unbind(1)  # [rows] each
            edge_type, sender_type, _ = graphs.kinds.unbind(1)  # [kinds] each
            kind_vectors = self.from_tally(edge_type * NUM_NODE_TYPES + sender_type)  # [kinds, dim]
            counted = gather(kind_vectors, kind) * self.count_weights(graphs, text)[:, None]  # [rows, dim]
            h = h.index_add(0, receiver, counted)
        return self.pool(self.gat(h, score, graphs), score, graphs)

    def count_weights(self, graphs: GraphBatch, text: Tensor) -> Tensor:
        """What each row of `graphs.edge_counts` weighs: the logarithm of its count."""
        return graphs.edge_counts[:, 2].float().log1p()
