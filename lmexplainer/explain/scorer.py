"""A trained network, called on tokens and element-graphs."""

from collections.abc import Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from ..hardware import Hardware
from ..knowledge.element_graph import ElementGraph
from ..models.gat.batch import Collator
from ..models.gat.graph_batch import GraphBatch, collate_graphs
from ..models.gat.network import Network, Output
from ..models.gat.text_batch import TextBatch, Tokens, collate_text

QUESTIONS_PER_BATCH = 16


class Scorer:
    """A trained network's two halves, to be called apart.

    It works in fp32 on any hardware: an effect is a small difference, which bf16's rounding would swamp.
    """

    def __init__(self, network: Network, collator: Collator, device: str) -> None:
        self.hardware = Hardware.choose(device, "fp32")
        self.network, self.collator = self.hardware.place(network).eval().requires_grad_(False), collator

    @torch.no_grad()
    def encode(self, questions: Sequence[Tokens]) -> Tensor:
        """The language model's vector for every choice of every question."""
        return self.network.encoder(self.text_batch(questions))

    @torch.no_grad()
    def score(self, text: Tensor, graphs: Sequence[ElementGraph]) -> Output:
        return self.network.score(text, self.graph_batch(graphs))

    @torch.no_grad()
    def read(self, questions: Sequence[Tokens], graphs: Sequence[ElementGraph]) -> Output:
        """Both halves, with a graph for every choice of every question."""
        return self.network.read(self.text_batch(questions), self.graph_batch(graphs))

    @torch.enable_grad()
    def token_saliency(self, tokens: Tokens, graphs: Sequence[ElementGraph], choice: int) -> Tensor:
        """[question's tokens]: the size of the gradient of `choice`'s log-odds at each embedding."""
        embedded: list[Tensor] = []

        def keep(_module: nn.Module, _inputs: object, output: Tensor) -> Tensor:
            embedded.append(output.detach().requires_grad_())
            return embedded[-1].clone()  # some models add the positions in place

        transformer = self.network.encoder.transformer
        table = transformer.get_input_embeddings().weight  # in T5, two modules share it
        with ExitStack() as hooks:
            for module in transformer.modules():
                if isinstance(module, nn.Embedding) and module.weight is table:
                    hooks.enter_context(module.register_forward_hook(keep))
            logits = self.network.read(self.text_batch([tokens]), self.graph_batch(graphs)).logits
        rivals = torch.cat([logits[:choice], logits[choice + 1 :]])
        (gradient,) = torch.autograd.grad(logits[choice] - rivals.logsumexp(0), embedded[0])
        return gradient[:, : len(tokens.question)].sum(0).norm(dim=1).cpu()

    def text_batch(self, questions: Sequence[Tokens]) -> TextBatch:
        return TextBatch(*self._on_device(collate_text(questions, self.collator.encoding)))

    def graph_batch(self, graphs: Sequence[ElementGraph]) -> GraphBatch | None:
        tables = self.collator.tables
        return None if tables is None else GraphBatch(*self._on_device(collate_graphs(graphs, tables)))

    def _on_device(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.to(self.hardware.device) for tensor in tensors]
