"""Look up a graph's facts for a language model, which believes whatever it reads: so few, and good ones."""

from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ...data.questions import Question
from ...knowledge.encodings import SentenceEncoder
from ...knowledge.facts import Statement, fact_sentence, key_of, terms
from ...knowledge.graph import KnowledgeGraph
from ...knowledge.grounding import ground, ground_choice
from ...knowledge.relations import VERBS
from ..interface import Named
from .book import LONGEST_QUERY

Chain = tuple[int, ...]  # the ids of one triple, or of both steps of a chain
_VAGUE = "Antonym DerivedFrom DistinctFrom FormOf HasContext RelatedTo SimilarTo Synonym".split()  # noqa: SIM905
_LEAST_COSINE = 0.6
_MOST_READ, _MOST_ABOUT_THE_QUESTION = 6, 2
_FEW_FACTS = 20  # a concept with no more is specific enough to be worth looking up for its own sake
_MOST_SCORED = 40  # for one choice


class _Found(NamedTuple):
    choice: int | None  # None for a fact about the question alone
    triples: Chain


class Background:
    def __init__(self, kg: KnowledgeGraph, encoder: SentenceEncoder) -> None:
        self.kg, self._encoder = kg, encoder
        self._links_without = lru_cache(maxsize=4)(partial(_Links, kg))

    def look_up(self, question: Question, removed: Collection[Named]) -> list[Statement]:
        """The best fact or chain for each choice; if there is none, the best about the question alone."""
        text = " ".join(question.text.split()[-LONGEST_QUERY:])
        if not (found := self._candidates(text, question.choices, removed)):
            return []
        sentences = [". ".join(self._statement(triple).text for triple in one.triples) for one in found]
        sentences = [sentence.replace("“", "").replace("”", "") for sentence in sentences]
        queries = [text if one.choice is None else f"{text} {question.choices[one.choice]}" for one in found]
        cosines = (self._encoder(sentences).astype(np.float32) * self._encoder(queries)).sum(1)

        chosen: list[_Found] = []
        for row in np.lexsort((sentences, -cosines)):
            room = _MOST_ABOUT_THE_QUESTION if found[row].choice is None else 1
            taken = sum(other.choice == found[row].choice for other in chosen)
            if cosines[row] >= _LEAST_COSINE and taken < room:
                chosen.append(found[row])
        triples = [triple for one in chosen[:_MOST_READ] for triple in one.triples]
        return list({key_of(self.kg.triple(triple)): self._statement(triple) for triple in triples}.values())

    def _candidates(self, text: str, choices: list[str], removed: Collection[Named]) -> list[_Found]:
        def kept(chains: list[Chain]) -> list[Chain]:
            return [one for one in chains if not any(key_of(self.kg.triple(t)) in removed for t in one)]

        # A vague relation is read only where the question asks for it: "What is the opposite of big?"
        unasked = [name for name in _VAGUE if not terms(f"{name} {VERBS.get(name, '')}") & terms(text)]
        links, asked = self._links_without(tuple(unasked)), ground(self.kg, text)
        found = []
        for choice, name in enumerate(choices):
            named = ground_choice(self.kg, name)
            starts = [concept for concept in asked if concept not in named]
            # One stray word of a long choice does not stand for it.
            named = [one for one in named if 2 * len(terms(self.kg.concept(one))) >= len(terms(name))]
            chains = kept(links.direct(starts, named)) or kept(links.two_steps(starts, named))
            found += [_Found(choice, chain) for chain in chains[:_MOST_SCORED]]
        if found:
            return found
        within = kept(links.direct(asked, asked)) or kept(links.two_steps(asked, asked))  # "Can a wug swim?"
        chains = within[:_MOST_SCORED] + kept(links.around(asked))[:_MOST_SCORED]
        return [_Found(None, chain) for chain in dict.fromkeys(chains)]

    def _statement(self, index: int) -> Statement:
        triple = self.kg.triple(index)
        return Statement(fact_sentence(triple), triple)


class _Links:
    """Each concept's triples, in either direction, but for those of some relations."""

    def __init__(self, kg: KnowledgeGraph, left_out: tuple[str, ...]) -> None:
        triples = np.flatnonzero(~np.isin(kg.relations, left_out)[kg.relation])
        heads, tails = kg.head[triples], kg.tail[triples]
        order = np.argsort(ends := np.concatenate([heads, tails]), kind="stable")
        self._starts = np.concatenate([[0], np.bincount(ends, minlength=kg.num_nodes).cumsum()])
        self._triples, self._other_ends = np.tile(triples, 2)[order], np.concatenate([tails, heads])[order]

    def direct(self, starts: list[int], ends: list[int]) -> list[Chain]:
        return [(triple,) for start in starts for triple, other in self._of(start) if other in ends]

    def two_steps(self, starts: list[int], ends: list[int]) -> list[Chain]:
        chains: list[Chain] = []
        for start in filter(self._is_specific, starts):
            other_ends = [end for end in ends if end != start]
            for first, middle in self._of(start):
                chains += [(first, *second) for second in self.direct([middle], other_ends)]
        return chains

    def around(self, concepts: list[int]) -> list[Chain]:
        return [(triple,) for one in filter(self._is_specific, concepts) for triple, _ in self._of(one)]

    def _of(self, concept: int) -> Iterator[tuple[int, int]]:
        span = slice(self._starts[concept], self._starts[concept + 1])
        return zip(self._triples[span].tolist(), self._other_ends[span].tolist(), strict=True)

    def _is_specific(self, concept: int) -> bool:
        return self._starts[concept + 1] - self._starts[concept] <= _FEW_FACTS
