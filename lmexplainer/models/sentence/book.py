"""A user's own facts, and the search for those that a person would look up."""

import copy
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from ...data.questions import Question
from ...knowledge.encodings import SentenceEncoder
from ...knowledge.facts import Statement, has_phrase, key_of, terms
from ..interface import Named

MAX_FACTS = 1_000_000
LONGEST_QUERY = 60  # words, from the end of the text: a passage comes before its question
_MOST_READ = 6
_WORDS_WEIGHT = 0.3  # of shared words beside the cosine. They find names that the sentence encoder never met
_LEAST_SCORE, _MOST_BEHIND = 0.35, 0.17  # a fact under the first, or this far behind the best, is unrelated
_CHAIN_STARTS, _CHAIN_COST = 8, 0.05


class _Queries(NamedTuple):
    vectors: np.ndarray  # [queries, dim]
    words: list[str]  # those that some fact has
    weights: np.ndarray  # [queries, words]: each word's share of a query. Rare words count for more

    def score(self, vectors: np.ndarray, has_word: Any) -> np.ndarray:
        """[facts, dim], [facts, words] -> [facts]: halfway between its best query and its average one.

        By the best alone, each wrong choice would bring along a fact that only shares its words.
        """
        scores = vectors @ self.vectors.T + _WORDS_WEIGHT * (has_word @ self.weights.T)  # [facts, queries]
        return (scores.max(1) + scores.mean(1)) / 2


class Book:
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

    def has_concept(self, name: str) -> bool:
        return any(has_phrase(fact.text, name) for fact in self.facts)

    @property
    def facts(self) -> list[Statement]:
        return [self._facts[row] for row in np.flatnonzero(self._is_kept)]

    def nearest(self, name: Named) -> list[str]:
        text = name if isinstance(name, str) else " ".join(name)
        shared = self._shared(terms(text)) * self._is_kept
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
        queries = self._queries(question)
        has_word = self._has_word[:, self._columns(queries.words)]  # [facts, the queries' words]
        scores = np.where(self._is_kept, queries.score(self._vectors, has_word), -np.inf)
        best = np.argsort(-scores, kind="stable")[: min(_CHAIN_STARTS, len(self))].tolist()
        found = [(float(scores[row]), [row]) for row in best]
        found += [chain for row in best for chain in self._chain_from(row, queries, has_word)]
        found.sort(key=lambda one: -one[0])

        least = max(_LEAST_SCORE, found[0][0] - _MOST_BEHIND)
        rows: dict[int, None] = {}
        for score, chain in found:
            if score >= least and len(rows.keys() | chain) <= _MOST_READ:
                rows.update(dict.fromkeys(chain))
        if rows:
            rows.update(dict.fromkeys(self._for_other_choices(question, list(rows), scores)))
        return [self._facts[row] for row in rows]

    def _for_other_choices(self, question: Question, read: list[int], scores: np.ndarray) -> list[int]:
        """For each choice that no fact in `read` names, the best that does, on the subject of the first.

        Without this, a rule that is worded like the question would hide another that contradicts it.
        """
        asked = terms(question.text)
        subject = asked & terms(self._facts[read[0]].text)
        is_related = (self._shared(subject) > 0) & (scores >= _LEAST_SCORE)  # [facts]
        rows = set()
        for words in filter(None, (terms(choice) - asked for choice in question.choices)):
            names_it = self._shared(words) == len(words)  # [facts]
            if not names_it[read].any() and len(links := np.flatnonzero(names_it & is_related)):
                rows.add(int(links[scores[links].argmax()]))
        return sorted(rows, key=lambda row: (-scores[row], row))[:_MOST_READ]

    def _chain_from(
        self, first: int, queries: _Queries, has_word: csr_array
    ) -> list[tuple[float, list[int]]]:
        """The best second step, if there is one, with the score of both steps together.

        It shares a word with the first that the question lacks, and has one of the question's that is new.
        """
        links = terms(self._facts[first].text).difference(queries.words)
        has_link = self._has_word[:, self._columns(sorted(links))]  # [facts, links]
        seconds = np.flatnonzero((has_link.sum(1) > 0) & self._is_kept)
        of_first = has_word[[first]].toarray()
        seconds = seconds[(has_word[seconds].toarray() > of_first).any(1)]
        if not len(seconds):
            return []
        joined = self._vectors[seconds] + self._vectors[first]
        joined /= np.linalg.norm(joined, axis=1, keepdims=True)
        scores = queries.score(joined, np.maximum(has_word[seconds].toarray(), of_first))
        # A word that only these two facts have is a sure link, and a common one is hardly any.
        sureness = self._rarity(self._is_kept @ has_link) / self._rarity(2)  # [links]
        scores -= _CHAIN_COST + _WORDS_WEIGHT * (1 - (has_link[seconds].toarray() * sureness).max(1))
        return [(float(scores.max()), [first, int(seconds[scores.argmax()])])]

    def _queries(self, question: Question) -> _Queries:
        """The question with each choice. After a passage, its last sentence also counts alone."""
        text = " ".join(question.text.split()[-LONGEST_QUERY:])
        last_sentence = re.split(r"(?<=[.!?])\s+(?=\S+ \S+ \S+)", text)[-1]
        texts = sorted(
            {f"{asked} {choice}" for asked in (text, last_sentence) for choice in question.choices}
        )
        of_text = [terms(text) for text in texts]
        words = sorted(set().union(*of_text))
        is_known = np.array([word in self._column_of for word in words], bool)
        counts = np.zeros(len(words))
        counts[is_known] = self._is_kept @ self._has_word[:, self._columns(words)]
        weights = np.array([[word in some for word in words] for some in of_text]) * self._rarity(counts)
        weights /= np.maximum(weights.sum(1, keepdims=True), 1e-9)  # [queries, words]
        known = [word for word in words if word in self._column_of]
        return _Queries(self._encoder(texts).astype(np.float32), known, weights[:, is_known])

    def _shared(self, words: set[str]) -> np.ndarray:
        """[facts]: how many of `words` each has."""
        return self._has_word[:, self._columns(words)].sum(1)

    def _rarity(self, counts: np.ndarray | int) -> np.ndarray:
        """The inverse document frequency of words that so many facts have."""
        return np.log1p(len(self) / (1 + counts))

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
        self._vectors = np.concatenate([self._vectors, self._encoder.cached([f.text for f in new])])
        self._is_kept = np.concatenate([self._is_kept, np.ones(len(new), bool)])
        self._facts = self._facts + new
