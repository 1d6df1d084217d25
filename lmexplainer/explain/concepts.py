"""The reason-elements of section 4.3.1: the concepts of a choice's graph, by attention or by effect."""

import numpy as np

from ..knowledge.element_graph import ANSWER, QUESTION
from ..knowledge.words import base_words
from ..models.gat.evidence import GraphEvidence
from .findings import ReasonElement, RejectedChoice
from .odds import NIL_EFFECT, log_odds

_ELEMENTS_PER_SIDE = 2  # for and against each rejected choice


class ChoiceConcepts:
    """The concepts on the paths to one choice, with each one's attention and effect."""

    def __init__(self, evidence: GraphEvidence, choice: int) -> None:
        self.choice, self.graph, self.paths = choice, evidence.graphs[choice], evidence.paths[choice]
        self.names = [evidence.kg.concept(concept) for concept in self.graph.concepts]
        self.attention = evidence.attention[choice]
        self.effect = np.zeros(len(self.names))  # how far the choice's log-odds fall without each
        whole = log_odds(evidence.logits_with([evidence.graphs])[0])
        for node in self.paths.nodes:
            without = log_odds(evidence.logits_without_concept[int(self.graph.concepts[node])])
            self.effect[node] = whole[choice] - without[choice]

        # A choice's own concepts are no reason for it: for "department store", neither "store" nor "stores".
        own_words = set(base_words(evidence.question.choices[choice]))
        # Nor is a rival met on the way: deleting it guts the rival's graph, which says nothing of this path.
        of_choices = np.concatenate([graph.concepts[graph.node_types == ANSWER] for graph in evidence.graphs])
        is_a_choice = np.isin(self.graph.concepts, of_choices) & (self.graph.node_types != QUESTION)
        self.candidates = [
            node
            for node in self.paths.nodes
            if not is_a_choice[node] and not own_words.issuperset(base_words(self.names[node]))
        ]

    def by_attention(self, top: int) -> list[ReasonElement]:
        """The paper's ranking."""
        attended = [node for node in self.paths.nodes if self.attention[node] > 0]  # some baselines pool few
        return self._strongest(attended, self.attention, top)

    def by_effect(self, top: int, sign: int = 1) -> list[ReasonElement]:
        """The concepts that support this choice, or with `sign=-1` count against it."""
        signed = sign * self.effect
        return self._strongest([node for node in self.candidates if signed[node] >= NIL_EFFECT], signed, top)

    def as_rejected(self) -> RejectedChoice:
        sides = self.by_effect(_ELEMENTS_PER_SIDE), self.by_effect(_ELEMENTS_PER_SIDE, sign=-1)
        return RejectedChoice(self.choice, *sides, is_linked=bool(self.paths.routes))

    def _strongest(self, nodes: list[int], scores: np.ndarray, top: int) -> list[ReasonElement]:
        elements = []
        for node in sorted(nodes, key=lambda node: -scores[node])[:top]:
            stops, triples = self.paths.through(node, scores)
            attention, effect = float(self.attention[node]), float(self.effect[node])
            elements.append(ReasonElement(self.names[node], attention, effect, triples, stops))
        return elements
