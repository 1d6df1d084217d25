"""GreaseLM (Zhang et al. 2022): the language model and QA-GNN's network, run side by side and mixed.

After each of the language model's last layers comes one layer of the graph network, and then

    [token, node] <- [token, node] + MInt([token, node])

for the interaction token and the interaction node. The node is the context node. The token is the separator
that closes a choice, so that each choice has its own even when all share one sequence.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from ...config import Config
from ..gat.encoder import TextEncoder
from ..gat.graph_batch import GraphBatch
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading, Supports
from ..gat.text_batch import TextBatch
from .qagnn import QAGNN


class GreaseLM(QAGNN):
    supports = Supports(joint_reading=True)

    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim=0)  # text comes in through MInt alone
        dim = config.gat_dim
        self.mint = nn.Sequential(
            two_layer_mlp(text_dim + dim, 2 * dim, text_dim + dim), nn.Dropout(config.dropout)
        )

    def forward(self, graphs: GraphBatch, text: Tensor) -> Reading:
        raise TypeError("GreaseLM cannot read a graph after the text. Call Network.read.")

    def read_with(self, encoder: TextEncoder, text: TextBatch, graphs: GraphBatch) -> tuple[Tensor, Reading]:
        """H^LM and the graph's reading, each of which has heard from the other."""
        h, score = self.features(graphs, None)
        u, r = self.gat.type_embedding(graphs.node_types), self.gat.relation_embedding(graphs.kinds)
        tokens, nodes = interaction_tokens(text), graphs.context_nodes

        def exchange(layer: Callable[..., Tensor], hidden: Tensor) -> Tensor:
            nonlocal h
            h, flat = layer(h, u, score, r, graphs, fused=False), hidden.flatten(0, 1)
            mixed = self.mint(torch.cat([flat[tokens], h[nodes]], dim=1))
            to_token, to_node = mixed.split([flat.size(1), h.size(1)], dim=1)
            h = h.index_add(0, nodes, to_node.to(h.dtype))
            return flat.index_add(0, tokens, to_token.to(flat.dtype)).view_as(hidden)

        with encoder.after_last_layers([partial(exchange, layer) for layer in self.gat.layers]):
            vectors = encoder(text)
        return vectors, self.read_out(h, score, h[nodes], graphs)


def interaction_tokens(text: TextBatch) -> Tensor:
    """[choices]: each choice's last token, counted through all the sequences."""
    places = torch.arange(text.ids.numel(), device=text.ids.device).view_as(text.ids)
    return ((text.pooling > 0) * places[:, None]).amax(2).flatten()[text.slots]
