"""A user's own facts, and the search for those that a person would look up."""

import copy
import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from scipy.sparse import csr_array, vstack

from ...data.questions import Question
from ...knowledge.encodings import SentenceEncoder
from ...knowledge.facts import Statement, key_of, terms
from ...knowledge.vector_cache import cached_vectors
from ..interface import Named

MAX_FACTS = 1_000_000
_MOST_READ = 6
_WORDS_WEIGHT = 0.3  # of shared words beside the cosine. They find names that the sentence encoder never met
_LEAST_SCORE, _MOST_BEHIND = 0.35, 0.3  # a fact under the first, or this far behind the best, is unrelated
_CHAIN_STARTS, _CHAIN_COST = 8, 0.1


class Book:
    """score(fact) = the best, over the choices, of cosine(fact, query) + 0.3 * the query's words that it has.

    A query is the question with one choice. Rare words count for more, by inverse document frequency.
    """

    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self._facts: list[Statement] = []  # a removed one keeps its row, so that an edit is quick
        self._is_kept = np.zeros(0, bool)
        self._vectors = np.zeros((0, encoder.dim), np.float32)
        self._has_word = csr_array((0, 0), dtype=np.float32)  # [facts, vocabulary]
        self._column_of: dict[str, int] = {}
        self._row_of: dict[Named, int] = {}  # by each fact's keys

    def __contains__(self, name: Named) -> bool:
        return key_of(name) in self._row_of

    def __len__(self) -> int:
        return int(self._is_kept.sum())

    def has_words(self, concept: str) -> bool:
        """Whether some fact has all of the concept's words."""
        words = terms(concept)
        return bool(words) and len(words) in self._has_word[:, self._columns(words)].sum(1)

    @property
    def facts(self) -> list[Statement]:
        return [self._facts[row] for row in np.flatnonzero(self._is_kept)]

    def nearest(self, name: Named) -> list[str]:
        text = name if isinstance(name, str) else " ".join(name)
        shared = self._has_word[:, self._columns(terms(text))].sum(1) * self._is_kept
        candidates = [self._facts[row].text for row in np.argsort(-shared)[:50] if self._is_kept[row]]
        return get_close_matches(text, candidates, cutoff=0.5)

    def edited(self, add: Sequence[Statement], remove: Sequence[Named]) -> "Book":
        if len(self._facts) + len(add) > MAX_FACTS:
            raise ValueError(f"The limit is {MAX_FACTS:,} facts. Give more as a graph of triples, with kg=.")
        book = copy.copy(self)
        book._row_of, book._is_kept = dict(self._row_of), self._is_kept.copy()
        for row in {self._row_of[key_of(name)] for name in remove}:
            book._is_kept[row] = False
            for key in self._facts[row].keys:
                del book._row_of[key]
        new: list[Statement] = []
        for fact in add:
            if book._row_of.keys().isdisjoint(keys := fact.keys):
                book._row_of.update(dict.fromkeys(keys, len(self._facts) + len(new)))
                new.append(fact)
        if new:
            book._append(new)
        return book

    def look_up(self, question: Question) -> list[Statement]:
        """The facts to read, the most promising first."""
        if not len(self):
            return []
        queries = queries_of(question)
        vectors = self._encoder(queries).astype(np.float32)  # [queries, dim]
        words = sorted(set().union(*map(terms, queries)) & self._column_of.keys())
        has_word = self._has_word[:, self._columns(words)]  # [facts, words]
        weights = self._word_weights(words, has_word, queries)  # [words, queries]
        scores = (self._vectors @ vectors.T + _WORDS_WEIGHT * (has_word @ weights)).max(1)
        scores[~self._is_kept] = -np.inf
        best = np.argsort(-scores, kind="stable")[:_CHAIN_STARTS].tolist()
        found = [(float(scores[row]), [row]) for row in best if self._is_kept[row]]

        # A second step shares a word with the first that the question lacks, and is scored together with it.
        for _, (first,) in list(found):
            links = self._columns(terms(self._facts[first].text).difference(words))
            seconds = np.flatnonzero((self._has_word[:, links].sum(1) > 0) & self._is_kept)
            of_first = has_word[[first]].toarray()
            of_both = np.maximum(has_word[seconds].toarray(), of_first)  # [seconds, words]
            adds_a_word = (of_both > of_first).any(1)
            seconds, of_both = seconds[adds_a_word], of_both[adds_a_word]
            joined = self._vectors[seconds] + self._vectors[first]
            cosines = joined @ vectors.T / np.linalg.norm(joined, axis=1, keepdims=True)
            chain_scores = (cosines + _WORDS_WEIGHT * (of_both @ weights)).max(1) - _CHAIN_COST
            if len(seconds):
                found.append((float(chain_scores.max()), [first, int(seconds[chain_scores.argmax()])]))

        found.sort(key=lambda one: -one[0])
        least = max(_LEAST_SCORE, found[0][0] - _MOST_BEHIND)
        rows: dict[int, None] = {}
        for score, chain in found:
            if score >= least and len(rows.keys() | chain) <= _MOST_READ:
                rows.update(dict.fromkeys(chain))
        return [self._facts[row] for row in rows]

    def _word_weights(self, words: list[str], has_word: csr_array, queries: list[str]) -> np.ndarray:
        """[words, queries]: each word's share of a query, by inverse document frequency."""
        counts = dict(zip(words, self._is_kept @ has_word, strict=True))
        weights = np.zeros((len(words), len(queries)))
        for column, query in enumerate(queries):
            rarity = {word: np.log1p(len(self) / (1 + counts.get(word, 0))) for word in terms(query)}
            total = sum(sorted(rarity.values())) or 1
            weights[:, column] = [rarity.get(word, 0) / total for word in words]
        return weights

    def _columns(self, words: Sequence[str] | set[str]) -> list[int]:
        return [self._column_of[word] for word in words if word in self._column_of]

    def _append(self, new: list[Statement]) -> None:
        self._column_of = dict(self._column_of)
        rows, columns = [], []
        for row, fact in enumerate(new):
            for word in terms(fact.text):
                rows.append(row)
                columns.append(self._column_of.setdefault(word, len(self._column_of)))
        of_new = csr_array(
            (np.ones(len(rows), np.float32), (rows, columns)), (len(new), len(self._column_of))
        )
        of_old = self._has_word.copy()
        of_old.resize(len(self._facts), len(self._column_of))
        self._has_word = vstack([of_old, of_new], format="csc")
        self._vectors = np.concatenate([self._vectors, cached_vectors(self._encoder, [f.text for f in new])])
        self._is_kept = np.concatenate([self._is_kept, np.ones(len(new), bool)])
        self._facts = self._facts + new


def queries_of(question: Question) -> list[str]:
    """The question with each choice. After a passage, its last sentence also counts alone."""
    text = " ".join(question.text.split()[-60:])
    last_sentence = re.split(r"(?<=[.!?])\s+(?=\S+ \S+ \S+)", text)[-1]
    return sorted({f"{asked} {choice}" for asked in (text, last_sentence) for choice in question.choices})
