"""Look up a graph's facts for a language model, which believes whatever it reads: so few, and good ones."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...data.questions import Question
from ...knowledge.encodings import SentenceEncoder
from ...knowledge.facts import Statement, fact_sentence, key_of
from ...knowledge.graph import KnowledgeGraph
from ...knowledge.grounding import ground, ground_choice
from ..interface import Named
from .book import LONGEST_QUERY

_VAGUE = (
    "Antonym",
    "DerivedFrom",
    "DistinctFrom",
    "FormOf",
    "HasContext",
    "RelatedTo",
    "SimilarTo",
    "Synonym",
)
_LEAST_COSINE = 0.55
_MOST_READ, _MOST_ABOUT_THE_QUESTION = 6, 2
_FEW_FACTS = 20  # a concept with no more is specific enough to be worth looking up for its own sake
_MOST_SCORED = 40  # for one choice


class _Found(NamedTuple):
    choice: int | None  # None for a fact about the question alone
    triples: tuple[int, ...]  # one fact, or both steps of a chain


class Background:
    def __init__(self, kg: KnowledgeGraph, encoder: SentenceEncoder) -> None:
        self.kg, self._encoder = kg, encoder
        is_vague = np.isin(kg.relations, _VAGUE)
        triples = np.flatnonzero(~is_vague[kg.relation])
        ends = np.concatenate([kg.head[triples], kg.tail[triples]])
        order = np.argsort(ends, kind="stable")
        # Each concept's range of triples, in either direction, and the concept at their other end.
        self._starts = np.concatenate([[0], np.bincount(ends, minlength=kg.num_nodes).cumsum()])
        self._triples = np.tile(triples, 2)[order]
        self._others = np.concatenate([kg.tail[triples], kg.head[triples]])[order]

    def look_up(self, question: Question, removed: Collection[Named]) -> list[Statement]:
        """The best fact or chain for each choice, and the best about the question alone."""
        text = " ".join(question.text.split()[-LONGEST_QUERY:])
        asked = ground(self.kg, text)
        found = []
        for choice, name in enumerate(question.choices):
            named = ground_choice(self.kg, name)
            links = self._links(set(asked) - set(named), named, removed)
            found += [_Found(choice, triples) for triples in links]
        if not found:  # "Can a zorble swim?"
            about = self._links(asked, asked, removed) + self._about(asked, removed)
            found = [_Found(None, triples) for triples in dict.fromkeys(about)]
        if not found:
            return []

        sentences = [". ".join(self._statement(triple).text for triple in one.triples) for one in found]
        queries = [text if one.choice is None else f"{text} {question.choices[one.choice]}" for one in found]
        plain = [sentence.replace("“", "").replace("”", "") for sentence in sentences]
        cosines = (self._encoder(plain).astype(np.float32) * self._encoder(queries)).sum(1)
        chosen: list[_Found] = []
        for cosine, _, one in sorted(zip(-cosines, sentences, found, strict=True), key=lambda row: row[:2]):
            room = _MOST_ABOUT_THE_QUESTION if one.choice is None else 1
            if -cosine >= _LEAST_COSINE and sum(other.choice == one.choice for other in chosen) < room:
                chosen.append(one)
        facts = [self._statement(triple) for one in chosen[:_MOST_READ] for triple in one.triples]
        return list({key_of(fact.triple or ""): fact for fact in facts}.values())

    def _links(self, starts: Collection[int], ends: list[int], removed: Collection[Named]) -> list[tuple]:
        """The triples that join `starts` to `ends`; if there is none, chains of two from a specific start."""
        direct = [(triple,) for start in sorted(starts) for triple in self._between(start, ends)]
        if direct := self._kept(direct, removed):
            return direct
        chains = []
        for start in filter(self._is_specific, sorted(starts)):
            for first, middle in zip(
                self._triples[self._span(start)], self._others[self._span(start)], strict=True
            ):
                chains += [
                    (first, second) for second in self._between(middle, [e for e in ends if e != start])
                ]
        return self._kept(chains, removed)

    def _about(self, concepts: list[int], removed: Collection[Named]) -> list[tuple]:
        specific = filter(self._is_specific, concepts)
        return self._kept([(triple,) for c in specific for triple in self._triples[self._span(c)]], removed)

    def _between(self, start: int, ends: list[int]) -> np.ndarray:
        return self._triples[self._span(start)][np.isin(self._others[self._span(start)], ends)]

    def _kept(self, chains: list[tuple], removed: Collection[Named]) -> list[tuple]:
        def is_kept(chain: tuple) -> bool:
            return not any(key_of(self.kg.triple(triple)) in removed for triple in chain)

        return list(filter(is_kept, chains))[:_MOST_SCORED]

    def _is_specific(self, concept: int) -> bool:
        return self._starts[concept + 1] - self._starts[concept] <= _FEW_FACTS

    def _span(self, concept: int) -> slice:
        return slice(self._starts[concept], self._starts[concept + 1])

    def _statement(self, index: int) -> Statement:
        triple = self.kg.triple(index)
        return Statement(fact_sentence(triple), triple)
