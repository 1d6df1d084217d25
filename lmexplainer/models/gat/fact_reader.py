"""`fact_reader`, which stored runs name: the question decides what each relation is worth."""

from torch import Tensor, nn

from ...config import Config
from ...knowledge.element_graph import CONTEXT, NUM_NODE_TYPES
from .graph_batch import GraphBatch, gather, num_edge_types
from .graph_reader import GraphReader


class FactReader(GraphReader):
    """Each count of edges is multiplied by a gate, 1 + Linear(LayerNorm(H^LM)), of the edge's kind."""

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.loop_type = num_edge_types(num_relations) - 1
        self.gate_norm = nn.LayerNorm(text_dim)
        self.gate = nn.Linear(text_dim, num_edge_types(num_relations) * NUM_NODE_TYPES)
        nn.init.zeros_(self.gate.weight)  # so that training starts from LMExplainer's reader
        nn.init.zeros_(self.gate.bias)

    def count_weights(self, graphs: GraphBatch, text: Tensor) -> Tensor:
        receiver, kind, _ = graphs.edge_counts.unbind(1)
        edge_type, sender_type, receiver_type = graphs.kinds.index_select(0, kind).unbind(1)
        gates = self.gate(self.gate_norm(text))  # [graphs, edge types * node types]
        column = edge_type * NUM_NODE_TYPES + sender_type
        gate = gather(gates.flatten(), graphs.graph_of[receiver] * gates.size(1) + column)  # [rows]
        # Every graph has loops and context links. Through them, the text could answer in the graph's name.
        is_triple = (edge_type != self.loop_type) & (sender_type != CONTEXT) & (receiver_type != CONTEXT)
        return super().count_weights(graphs, text) * (1 + gate * is_triple)
