"""Measure what each concept did to each choice, and pick the reason-elements."""

import numpy as np
import regex

from ..data.questions import Question
from ..element_graph import QUESTION
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import STOP_WORDS, base_words
from ..preparation import Preparation
from ..training.batching import chunks
from .case import QUESTIONS_PER_BATCH, Case, log_odds
from .explanation import ReasonElement, RejectedChoice
from .paths import Paths

RANKINGS = ("effect", "attention")
NIL_EFFECT = 0.01  # in log-odds: a change of 1% in the odds
_ELEMENTS_PER_SIDE = 2  # for and against each rejected choice
_NEGATIONS = frozenset({"no", "not", "never", "nor", "neither", "without", "cannot"})


class ChoiceEvidence:
    """The concepts of one choice's graph, with the attention that each got and the effect that it had."""

    def __init__(self, kg: KnowledgeGraph, case: Case, choice: int, text: str) -> None:
        self.choice, self.graph = choice, case.graphs[choice]
        self.attention = case.attention[choice]
        self.paths = Paths(kg, self.graph)
        self.names = [kg.concept(concept) for concept in self.graph.concepts]
        # A choice's own concepts are no reason for it: for "department store", neither "store" nor "stores".
        own_words = set(base_words(text))
        # Nor is a rival met on the way: deleting it guts the rival's graph, which says nothing of this path.
        is_a_choice = np.isin(self.graph.concepts, list(case.answer_concepts)) & (
            self.graph.node_types != QUESTION
        )
        self.candidates = [
            node
            for node in self.paths.nodes
            if not is_a_choice[node] and not own_words.issuperset(base_words(self.names[node]))
        ]
        self.effect = np.zeros(len(self.names))  # set by `measure`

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


def measure(case: Case, evidence: list[ChoiceEvidence]) -> None:
    """Really delete each concept that lies on a path, one at a time, and note its effects."""
    concepts = sorted({int(one.graph.concepts[node]) for one in evidence for node in one.paths.nodes})
    effects = case.effects(concepts)
    for one in evidence:
        nodes = one.paths.nodes
        one.effect[nodes] = effects[np.searchsorted(concepts, one.graph.concepts[nodes]), one.choice]


def word_effects(
    case: Case, question: Question, preparation: Preparation, top: int
) -> list[tuple[str, float]]:
    """Occlusion, with the graphs emptied: the fall in the answer's log-odds when a word is left out."""
    pieces = regex.split(r"(\s*\w+(?:['’-]\w+)*)", question.text)  # the odd ones are words
    found = dict.fromkeys(piece.strip() for piece in pieces[1::2])
    words = [word for word in found if word.casefold() not in STOP_WORDS - _NEGATIONS]
    texts = ["".join(piece for piece in pieces if piece.strip() != word) for word in words]
    emptied = [graph.without(graph.concepts) for graph in case.graphs]
    whole, effects = log_odds(case.logits_without([case.concepts]))[0, case.answer], []
    for batch in chunks(texts, QUESTIONS_PER_BATCH):
        tokens = preparation.tokens([(text, question.choices) for text in batch])
        logits = case.scorer.read(tokens, emptied * len(batch)).logits.view(len(batch), -1)
        effects += (whole - log_odds(logits.cpu().numpy())[:, case.answer]).tolist()
    ranked = sorted(zip(words, effects, strict=True), key=lambda pair: -pair[1])
    return [(word, effect) for word, effect in ranked[:top] if effect >= NIL_EFFECT]
