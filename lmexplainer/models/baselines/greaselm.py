"""GreaseLM (Zhang et al. 2022): the language model and QA-GNN's network, run side by side and mixed.

After each of the language model's last layers comes one layer of the graph network, and then

    [token, node] <- [token, node] + MInt([token, node])

for the interaction token and the interaction node. The node is the context node. The token is the separator
that closes a choice, so that each choice has its own even when all share one sequence.
"""

import threading
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...config import Config
from ..gat.encoder import TextEncoder, find_layers
from ..gat.graph_batch import GraphBatch, gather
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

    def require_fit(self, encoder: TextEncoder) -> None:
        depth = len(find_layers(encoder.transformer)[1])
        if depth != encoder.transformer.config.num_hidden_layers:  # ALBERT runs one layer many times
            raise ValueError("greaselm needs an encoder whose layers are not shared. Choose another.")
        if len(self.gat.layers) > depth:
            raise ValueError(f"greaselm pairs each graph layer with an encoder's. Set gat_layers to {depth}.")

    def read_with(self, encoder: TextEncoder, text: TextBatch, graphs: GraphBatch) -> tuple[Tensor, Reading]:
        """H^LM and the graph's reading, each of which has heard from the other."""
        h, score, filled = self.start(graphs, None)
        u, r = self.gat.type_embedding(filled.node_types), self.gat.relation_embedding(filled.kinds)
        tokens, nodes, thread = interaction_tokens(text), graphs.context_nodes, threading.get_ident()

        def exchange(graph_layer: nn.Module, _text_layer: nn.Module, _inputs: Any, output: Any) -> Any:
            nonlocal h
            if threading.get_ident() != thread:  # another thread's pass through the same language model
                return output
            hidden = output if isinstance(output, Tensor) else output[0]  # [sequences, tokens, text_dim]
            h, flat = graph_layer(h, u, score, r, filled), hidden.flatten(0, 1)
            mixed = self.mint(torch.cat([gather(flat, tokens), gather(h, nodes)], dim=1))
            to_token, to_node = mixed.split([flat.size(1), h.size(1)], dim=1)
            h = h.index_add(0, nodes, to_node.to(h.dtype))
            hidden = flat.index_add(0, tokens, to_token.to(flat.dtype)).view_as(hidden)
            return hidden if isinstance(output, Tensor) else (hidden, *output[1:])

        last_layers = find_layers(encoder.transformer)[1][-len(self.gat.layers) :]
        with ExitStack() as hooks:
            for text_layer, graph_layer in zip(last_layers, self.gat.layers, strict=True):
                hooks.enter_context(text_layer.register_forward_hook(partial(exchange, graph_layer)))
            vectors = encoder(text)
        return vectors, self.without_filler(self.read_out(h, score, h[filled.context_nodes], filled), graphs)


def interaction_tokens(text: TextBatch) -> Tensor:
    """[choices]: each choice's last token, counted through all the sequences."""
    places = torch.arange(text.ids.numel(), device=text.ids.device).view_as(text.ids)  # [sequences, tokens]
    is_of_choice = text.pooling > 0  # [sequences, most choices in one, tokens]
    return (is_of_choice * places[:, None]).amax(2).flatten()[text.slots]
