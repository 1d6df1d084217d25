"""One question, encoded once, so that it can be answered again and again with its graphs edited."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ..knowledge.element_graph import ANSWER, ElementGraph
from ..models.gat.batch import Example
from ..training.batching import chunks
from .edits import Edit
from .scorer import QUESTIONS_PER_BATCH, Scorer

_NODES_PER_BATCH = 3000


class AnsweredQuestion:
    def __init__(self, scorer: Scorer, example: Example, text: Tensor | None = None) -> None:
        """`text` is the language model's output for this example, if that is already at hand."""
        self.scorer, self.example, self.graphs = scorer, example, list(example.graphs)
        if text is None or scorer.network.supports.joint_reading:
            scores = scorer.read([example.tokens], self.graphs)
        else:
            scores = scorer.score(text, self.graphs)
        self.text, self.logits = scores.text, scores.logits.cpu().double().numpy()
        self.answer = int(self.logits.argmax())
        self.attention: list[np.ndarray] = []  # for each choice, a value for each concept of its graph
        self.relevance: list[np.ndarray] = []
        if scores.reading is not None:
            self.attention = self._by_choice(scores.reading.attention)
            self.relevance = self._by_choice(scores.reading.relevance)

    @property
    def concepts(self) -> set[int]:
        """Those in any choice's graph."""
        return {concept for graph in self.graphs for concept in graph.concept_ids}

    @property
    def answer_concepts(self) -> set[int]:
        """Those that some choice names."""
        return {int(c) for graph in self.graphs for c in graph.concepts[graph.node_types == ANSWER]}

    def logits_after(self, edits: Sequence[Edit]) -> np.ndarray:
        """[edits, choices]: the logits with each edit in turn applied to the graphs."""
        logits = np.tile(self.logits, (len(edits), 1))
        edited = [edit(self.graphs) for edit in edits]
        if self.scorer.network.supports.joint_reading:  # the whole question must be read again
            for rows in chunks(list(range(len(edits))), QUESTIONS_PER_BATCH):
                graphs = [graph for row in rows for graph in edited[row]]
                scores = self.scorer.read([self.example.tokens] * len(rows), graphs)
                logits[rows] = scores.logits.view(len(rows), -1).cpu().numpy()
            return logits

        # A choice's logit reads its own graph alone, so only the graphs that changed are scored again.
        changed: list[tuple[int, int, ElementGraph]] = [
            (row, choice, graph)
            for row, graphs in enumerate(edited)
            for choice, graph in enumerate(graphs)
            if graph is not self.graphs[choice]
        ]
        largest = max((len(graph.concepts) + 1 for _, _, graph in changed), default=1)
        for batch in chunks(changed, 1 + _NODES_PER_BATCH // largest):
            rows, choices, graphs = map(list, zip(*batch, strict=True))
            logits[rows, choices] = self.scorer.score(self.text[choices], graphs).logits.cpu().numpy()
        return logits

    def effects(self, edits: Sequence[Edit]) -> np.ndarray:
        """[edits, choices]: how far each choice's log-odds fall under each edit."""
        return log_odds(self.logits) - log_odds(self.logits_after(edits))

    def _by_choice(self, of_node: Tensor) -> list[np.ndarray]:
        sizes = [len(graph.concepts) + 1 for graph in self.graphs]
        return [part[1:].numpy() for part in of_node.cpu().split(sizes)]  # 0 is the context node


def log_odds(logits: np.ndarray) -> np.ndarray:
    """log(p / (1 - p)) for every choice, along the last axis."""
    others = np.where(np.eye(logits.shape[-1], dtype=bool), -np.inf, logits[..., None, :])
    return logits - np.logaddexp.reduce(others, axis=-1)
