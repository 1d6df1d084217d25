"""Measure what each concept did to each choice, and pick the reason-elements."""

import numpy as np

from ..knowledge.element_graph import QUESTION
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import base_words
from .answered import AnsweredQuestion, log_odds
from .edits import Deletion
from .findings import NIL_EFFECT, ReasonElement, RejectedChoice
from .paths import PathFinder

RANKINGS = ("effect", "attention")
_ELEMENTS_PER_SIDE = 2  # for and against each rejected choice


class ChoiceEvidence:
    """The concepts of one choice's graph, with the attention that each got and the effect that it had."""

    def __init__(self, kg: KnowledgeGraph, answered: AnsweredQuestion, choice: int, text: str) -> None:
        self.choice, self.graph = choice, answered.graphs[choice]
        self.attention = answered.attention[choice]
        self.paths = PathFinder(kg, self.graph)
        self.names = [kg.concept(concept) for concept in self.graph.concepts]
        # A choice's own concepts are no reason for it: for "department store", neither "store" nor "stores".
        own_words = set(base_words(text))
        # Nor is a rival met on the way: deleting it guts the rival's graph, which says nothing of this path.
        is_a_choice = np.isin(self.graph.concepts, list(answered.answer_concepts)) & (
            self.graph.node_types != QUESTION
        )
        self.candidates = [
            node
            for node in self.paths.nodes
            if not is_a_choice[node] and not own_words.issuperset(base_words(self.names[node]))
        ]
        # Set by `measure`: how far deleting each concept lowers the choice's log-odds, and its own logit.
        self.effect, self.logit_fall = np.zeros((2, len(self.names)))

    def order_by_attention(self) -> list[int]:
        """The paper's ranking (section 4.3.1), of the nodes that have a path to show."""
        attended = (node for node in self.paths.nodes if self.attention[node] > 0)  # some baselines pool few
        return sorted(attended, key=lambda node: -self.attention[node])

    def order_by_effect(self, sign: int = 1) -> list[int]:
        """The nodes that support this choice, or with `sign=-1` count against it, strongest first."""
        signed = sign * self.effect
        return sorted(
            (node for node in self.candidates if signed[node] >= NIL_EFFECT), key=lambda n: -signed[n]
        )

    def by_attention(self, top: int) -> list[ReasonElement]:
        return [self._element(node, self.attention) for node in self.order_by_attention()[:top]]

    def by_effect(self, top: int, sign: int = 1) -> list[ReasonElement]:
        return [self._element(node, sign * self.effect) for node in self.order_by_effect(sign)[:top]]

    def as_rejected(self) -> RejectedChoice:
        sides = self.by_effect(_ELEMENTS_PER_SIDE), self.by_effect(_ELEMENTS_PER_SIDE, sign=-1)
        return RejectedChoice(self.choice, *sides, is_linked=bool(self.paths.routes))

    def _element(self, node: int, scores: np.ndarray) -> ReasonElement:
        stops, triples = self.paths.through(node, scores)
        return ReasonElement(
            self.names[node], float(self.attention[node]), float(self.effect[node]), triples, stops
        )


def measure(answered: AnsweredQuestion, evidence: list[ChoiceEvidence]) -> None:
    """Really delete each concept that lies on a path, one at a time, and note its effects."""
    concepts = sorted({int(one.graph.concepts[node]) for one in evidence for node in one.paths.nodes})
    logits = answered.logits_after([Deletion(concepts=[concept]) for concept in concepts])
    effects = log_odds(answered.logits) - log_odds(logits)
    for one in evidence:
        nodes = one.paths.nodes
        rows = np.searchsorted(concepts, one.graph.concepts[nodes])
        one.effect[nodes] = effects[rows, one.choice]
        one.logit_fall[nodes] = answered.logits[one.choice] - logits[rows, one.choice]
