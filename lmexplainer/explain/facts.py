"""Measure which facts carry a choice. A fact is a triple with its other spellings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ..knowledge.element_graph import ANSWER, QUESTION, ElementGraph
from ..knowledge.graph import KnowledgeGraph, Triple
from ..knowledge.naming import fact_key
from .answered import AnsweredQuestion, log_odds
from .concepts import ChoiceEvidence
from .edits import Deletion
from .findings import Fact, Support

Spellings = tuple[int, ...]  # the ids of the triples that make one fact

SMALLEST_EFFECT = 0.05  # in log-odds; what falls short is not listed
_TRIED_FOR_THE_ANSWER, _TRIED_FOR_A_RIVAL = 32, 12
_TRIED_TOGETHER = 6
_MOST_FACTS, _MOST_SPARES = 4, 6
_NOISE = 0.2
_ENOUGH = 0.75  # of what the most facts do together; the rest is small beside the strongest


def group_spellings(kg: KnowledgeGraph, graphs: Sequence[ElementGraph]) -> dict[Triple, Spellings]:
    """The facts of all `graphs`, under their `fact_key`. The spelling with the highest weight comes first."""
    groups = defaultdict(list)
    ids = {triple for graph in graphs for triple in graph.triple_ids}
    for triple in sorted(ids, key=lambda triple: (-kg.weight[triple], triple)):
        groups[fact_key(kg.triple(triple))].append(triple)
    return {key: tuple(triples) for key, triples in groups.items()}


def is_direct(graph: ElementGraph) -> np.ndarray:
    """[edges]: whether a triple joins a concept of the question to one of the choice."""
    head, tail = graph.node_types[graph.edges[:, 0]], graph.node_types[graph.edges[:, 2]]
    return ((head == QUESTION) & (tail == ANSWER)) | ((head == ANSWER) & (tail == QUESTION))


class FactEvidence:
    """The facts of one question. Each is deleted from every choice's graph, as `predict` deletes it."""

    def __init__(self, kg: KnowledgeGraph, answered: AnsweredQuestion) -> None:
        self._kg, self._answered, self._log_odds = kg, answered, log_odds(answered.logits)
        facts = group_spellings(kg, answered.graphs).values()
        self.fact_of = {triple: fact for fact in facts for triple in fact}
        self._logits_without: dict[Spellings, np.ndarray] = {}

    def of_choice(self, concepts: ChoiceEvidence) -> tuple[list[Fact], Support]:
        """The facts that carry a choice, strongest first, and what they do together.

        The choice's `concepts` must have been measured.
        """
        choice = concepts.choice
        shortlist = self._shortlist(concepts)
        self.measure(shortlist)
        by_effect = sorted(shortlist, key=lambda fact: -self.effect(fact, choice))
        in_favour = [fact for fact in by_effect if self._supports(fact, choice)]

        graph = concepts.graph
        direct = {self.fact_of[triple] for triple in graph.edges[is_direct(graph), 1].tolist()}
        direct_first = sorted(in_favour[1:], key=lambda fact: fact not in direct)
        carrying, logits = self._carrying(in_favour[:1], direct_first[:_TRIED_TOGETHER], choice, _MOST_FACTS)
        # Where many direct facts stand in for each other, each one's own effect is noise, of either sign.
        spares = [fact for fact in by_effect if fact in direct and self.effect(fact, choice) > -_NOISE]
        if len(spares) > 1 and self._fall_without(spares, choice) > 1 + 2 * self._fall(logits, choice):
            first = in_favour[:1] or spares[:1]
            others = [fact for fact in spares if fact not in first]
            carrying, logits = self._carrying(first, others, choice, _MOST_SPARES)
        opposed = [fact for fact in by_effect if self._opposes(fact, choice) and fact not in carrying]
        support = Support(
            effect=self._fall(logits, choice),
            probabilities_without=softmax(logits).tolist(),
            against=self._described(opposed[-1], choice) if opposed else None,
        )
        return [self._described(fact, choice) for fact in by_effect if fact in carrying], support

    def deciding_fact(self) -> Fact | None:
        """Of all the facts tried, the strongest without which the answer is another."""
        answer = self._answered.answer
        deciding = [fact for fact, logits in self._logits_without.items() if logits.argmax() != answer]
        strongest = max(deciding, key=lambda fact: self.effect(fact, answer), default=None)
        return self._described(strongest, answer) if strongest else None

    def measure(self, facts: Sequence[Spellings]) -> None:
        """Delete each of `facts` alone, unless that has been done."""
        new = [fact for fact in facts if fact not in self._logits_without]
        logits = self._answered.logits_after([Deletion(triples=fact) for fact in new])
        self._logits_without.update(zip(new, logits, strict=True))

    def effect(self, fact: Spellings, choice: int) -> float:
        return self._fall(self._logits_without[fact], choice)

    def _shortlist(self, concepts: ChoiceEvidence) -> list[Spellings]:
        """The direct facts, then the likeliest others.

        Deleting a concept deletes its facts, so a fact seldom matters unless both of its concepts do.
        """
        graph, matters = concepts.graph, np.abs(concepts.logit_fall)
        head, triple, tail = graph.edges.T
        promise = np.where(is_direct(graph), np.inf, matters[head] * matters[tail])
        in_order = triple[np.argsort(-promise, kind="stable")].tolist()
        size = _TRIED_FOR_THE_ANSWER if concepts.choice == self._answered.answer else _TRIED_FOR_A_RIVAL
        return list(dict.fromkeys(self.fact_of[one] for one in in_order))[:size]

    def _carrying(
        self, first: list[Spellings], others: list[Spellings], choice: int, most: int
    ) -> tuple[list[Spellings], np.ndarray]:
        """The few facts to show, and the logits without them all.

        Delete `first`, then whichever of `others` does most once that is gone, and so on. This finds facts
        that back each other up: alone each does little, since the others stand in for it.
        """
        if not first:
            return [], self._answered.logits
        chain, others, logits = list(first), list(others), [self._logits_without[first[0]]]
        while others and len(chain) < most:
            tried = self._answered.logits_after([_deleting([*chain, fact]) for fact in others])
            best = int(log_odds(tried)[:, choice].argmin())
            chain.append(others.pop(best))
            logits.append(tried[best])

        falls = [self._fall(row, choice) for row in logits]
        if max(falls) < SMALLEST_EFFECT:
            return [], self._answered.logits
        last = next(index for index, fall in enumerate(falls) if fall >= _ENOUGH * max(falls))
        return chain[: last + 1], logits[last]

    def _supports(self, fact: Spellings, choice: int) -> bool:
        """A fact can also raise a choice's odds by hurting a rival. Support raises its own logit."""
        return self.effect(fact, choice) > 0 and self._logit_fall(fact, choice) > 0

    def _opposes(self, fact: Spellings, choice: int) -> bool:
        """Any support for a rival lowers a choice's odds. An objection does so mostly by its own logit."""
        effect = self.effect(fact, choice)
        return effect < -SMALLEST_EFFECT and self._logit_fall(fact, choice) < effect / 2

    def _logit_fall(self, fact: Spellings, choice: int) -> float:
        return self._answered.logits[choice] - self._logits_without[fact][choice]

    def _fall(self, logits: np.ndarray, choice: int) -> float:
        return float(self._log_odds[choice] - log_odds(logits)[choice])

    def _fall_without(self, facts: list[Spellings], choice: int) -> float:
        return self._fall(self._answered.logits_after([_deleting(facts)])[0], choice)

    def _described(self, fact: Spellings, choice: int) -> Fact:
        in_graph = self._answered.graphs[choice].triple_ids
        first, *others = map(self._kg.triple, sorted(fact, key=lambda triple: triple not in in_graph))
        return Fact(first, self.effect(fact, choice), softmax(self._logits_without[fact]).tolist(), others)


def _deleting(facts: Sequence[Spellings]) -> Deletion:
    return Deletion(triples=[triple for fact in facts for triple in fact])
