"""A trained network with a knowledge graph, behind the seam of `models/interface.py`."""

import copy
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor

from ...data.questions import Question
from ...knowledge.editing import edit_graph
from ...knowledge.element_graph import ElementGraph
from ...knowledge.facts import Statement, relation_words
from ...knowledge.graph import KnowledgeGraph, Triple
from ...knowledge.naming import require_concepts, require_triples
from ...progress import in_batches
from ...storage import digest
from ..interface import Named
from .batch import by_length
from .evidence import GraphEvidence, emptied
from .graph_batch import GraphBatch, collate_graphs
from .inputs import InputBuilder
from .network import Network, Output
from .text_batch import TextBatch, Tokens, collate_text

_QUESTIONS_PER_BATCH = 16
_NEGATION = re.compile(r"(?i)\b(not|no|never|cannot)\b|n['’]t\b")


class GraphModel:
    """It works in fp32 on any device: an effect is a small difference, which bf16's rounding would swamp."""

    def __init__(self, network: Network, builder: InputBuilder, name: str, weights_hash: str) -> None:
        self.network, self.builder = network.eval().requires_grad_(False), builder
        self._name, self._weights_hash = name, weights_hash
        self.added: dict[Named, Statement] = {}  # the facts that a user added, by their keys
        self._device = next(network.parameters()).device
        # No edit of the graph changes H^LM, so edited copies of this model share the last question's.
        self.text_vectors = lru_cache(maxsize=1)(self._text_vectors)

    @property
    def kg(self) -> KnowledgeGraph | None:
        return self.builder.retriever.kg if self.builder.retriever else None

    @property
    def source(self) -> str | None:
        return self.kg.name if self.kg else None

    @property
    def description(self) -> str:
        return f"{self._name}, reading {self.source or 'no graph'}"

    @property
    def fingerprint(self) -> str:
        added = [fact.text for fact in self.added.values()]
        return digest(self._weights_hash, self.description, self.kg and self.kg.hash, added)

    def read(self, questions: Sequence[Question]) -> Iterator[GraphEvidence]:
        for question in questions:
            yield GraphEvidence(self, question, self.builder.example(question))

    def answer_all(self, questions: Sequence[Question]) -> list[np.ndarray]:
        examples = self.builder.examples(questions)
        logits = {}
        for batch in in_batches(by_length(examples, range(len(examples))), _QUESTIONS_PER_BATCH, "answering"):
            tokens = [examples[index].tokens for index in batch]
            graphs = [graph for index in batch for graph in examples[index].graphs]
            whole = self.run(tokens, graphs)
            if self.network.supports.joint_reading:
                bare = self.run(tokens, emptied(graphs))
            else:
                bare = self.run_on_vectors(whole.text, emptied(graphs))
            both = torch.stack([whole.logits, bare.logits]).cpu().double()  # [2, the batch's choices]
            for index, part in zip(batch, both.split([len(t.choices) for t in tokens], dim=1), strict=True):
                logits[index] = part.numpy()
        return [logits[index] for index in range(len(questions))]

    def require(self, named: Sequence[Named]) -> None:
        for name in named:
            if self.kg is None:
                raise ValueError(f"Cannot delete {name!r}: an lm_only model reads no graph.")
            if isinstance(name, str):
                require_concepts(self.kg, name)
            else:
                require_triples(self.kg, name)

    def with_facts(self, add: Sequence[Statement], remove: Sequence[Named]) -> "GraphModel":
        if self.kg is None:
            raise ValueError("An lm_only model reads no graph, so it has no facts to edit.")
        added = graph_triples(add, self.network.config.model)
        other = self.with_graph(edit_graph(self.kg, added, _only_triples(remove)))
        other.added = self.added | {key: fact for fact in add for key in fact.keys}
        return other

    def with_graph(self, kg: KnowledgeGraph) -> "GraphModel":
        """The same network, reading an edited copy of this one's graph."""
        assert self.builder.retriever is not None
        other = copy.copy(self)
        other.builder = copy.copy(self.builder)
        other.builder.use(self.builder.retriever.for_edited(kg))
        return other

    @torch.no_grad()
    def run(self, questions: Sequence[Tokens], graphs: Sequence[ElementGraph]) -> Output:
        """The whole network, with a graph for every choice of every question."""
        return self.network.read(self._text_batch(questions), self._graph_batch(graphs))

    @torch.no_grad()
    def run_on_vectors(self, text: Tensor, graphs: Sequence[ElementGraph]) -> Output:
        """The graph's half alone. `text` is H^LM, with a row for each graph."""
        return self.network.score(text, self._graph_batch(graphs))

    @torch.no_grad()
    def _text_vectors(self, text: str, choices: tuple[str, ...]) -> Tensor:
        return self.network.encoder(self._text_batch(self.builder.text_format.tokenize([(text, choices)])))

    def _text_batch(self, questions: Sequence[Tokens]) -> TextBatch:
        return send_to_device(collate_text(questions, self.builder.collator.encoding), self._device)

    def _graph_batch(self, graphs: Sequence[ElementGraph]) -> GraphBatch | None:
        tables = self.builder.collator.tables
        return None if tables is None else send_to_device(collate_graphs(graphs, tables), self._device)


def graph_triples(facts: Sequence[Statement], model: str) -> list[Triple]:
    """A user's facts, for a graph network."""
    triples = _only_triples([fact.triple or fact.text for fact in facts])
    negative = [triple for triple in triples if _NEGATION.search(relation_words(triple[1]))]
    if negative and model != "fact_reader":
        warnings.warn(
            f"This model counts links and hardly reads them, so the negative fact {negative[0]} may count "
            "as support. The default model, lx.Explainer.load(facts=...), reads negative facts.",
            stacklevel=4,
        )
    return triples


def _only_triples(facts: Sequence[Named]) -> list[Triple]:
    for fact in facts:
        if isinstance(fact, str):
            raise ValueError(
                f"This model reads triples such as ('bee', 'can', 'fly'), and {fact!r:.60} is none. "
                "The default model, lx.Explainer.load(facts=...), reads sentences."
            )
    return [fact for fact in facts if not isinstance(fact, str)]
