"""The sentence model, behind the seam of `models/interface.py`.

    logits = A + trust * (B - A)

A is the language model's answer with the user's own facts, and B with the graph's as well. It believes
whatever it reads, so a crowd-written graph at full trust would make it worse.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...config import MINILM
from ...data.questions import Question
from ...knowledge.editing import edit_graph
from ...knowledge.encodings import SentenceEncoder
from ...knowledge.facts import SENTENCE_VERSION, Statement, has_phrase, key_of, mentions
from ...knowledge.graph import KnowledgeGraph, Triple
from ...knowledge.naming import concepts_named, require_triples
from ...knowledge.words import LEMMATISER
from ...progress import progress
from ...storage import digest
from ..interface import Named
from .background import Background
from .book import Book
from .language_model import LanguageModel, Request
from .prompt import PROMPT_VERSION, Prompt, answers_by_letter

_ENCODER_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


class SentenceModel:
    def __init__(self, lm: LanguageModel, kg: KnowledgeGraph | None, trust: float, device: str) -> None:
        self.lm, self.trust, self.by_letter = lm, trust, answers_by_letter(lm)
        encoder = SentenceEncoder(MINILM, _ENCODER_REVISION, device)
        self.book = Book(encoder)
        self._background = Background(kg, encoder) if kg and trust else None
        self._kg, self._removed = kg, dict[Named, Triple]()  # the graph's removed triples, by their keys

    @property
    def kg(self) -> KnowledgeGraph | None:
        """The graph, with the user's triples added and removed. Their sentences are in `book` alone."""
        added = [fact.triple for fact in self.book.facts if fact.triple]
        if self._kg is None:
            return KnowledgeGraph.load(added) if added else None
        return (
            edit_graph(self._kg, added, list(self._removed.values())) if added or self._removed else self._kg
        )

    @property
    def source(self) -> str | None:
        graph = self._kg.name + (" (edited)" if self._removed else "") if self._kg else None
        return " and ".join(filter(None, ["your facts" if len(self.book) else None, graph])) or None

    @property
    def description(self) -> str:
        trust = f" at trust {self.trust:g}" if self._kg and self.trust != 1 else ""
        return f"the sentence model ({Path(self.lm.name).name}), reading {self.source or 'no facts'}{trust}"

    @property
    def fingerprint(self) -> str:
        graph = self._kg and (self._kg.hash, sorted(self._removed))
        own = [(fact.text, fact.triple) for fact in self.book.facts]
        return digest(
            SENTENCE_VERSION, PROMPT_VERSION, LEMMATISER, self.lm.fingerprint, self.description, graph, own
        )

    def read(self, questions: Sequence[Question]) -> Iterator["SentenceEvidence"]:
        for question in progress(questions, desc="retrieving", unit=" questions"):
            facts = self.book.look_up(question)
            if self._background:
                of_graph = self._background.look_up(question, self._removed)
                facts += [fact for fact in of_graph if fact.triple and fact.triple not in self.book]
            prompt = Prompt(self.lm, question.choices, self.by_letter)
            text, count = prompt.fit(question.text, [fact.text for fact in facts])
            cuts = [f"the fact “{fact.text}”" for fact in facts[count:]]
            if text != question.text:
                cuts.append(f"the first {len(question.text) - len(text):,} characters of the question's text")
            yield SentenceEvidence(self, replace(question, text=text), prompt, facts[:count], cuts)

    def answer_all(self, questions: Sequence[Question]) -> list[np.ndarray]:
        all_evidence = list(self.read(questions))
        trials = [[one.requests(one.facts), one.requests([])] for one in all_evidence]
        scores = iter(self.lm.log_probabilities([request for pair in trials for t in pair for request in t]))
        return [np.stack([one.blend(next(scores), next(scores)) for _ in range(2)]) for one in all_evidence]

    def require(self, named: Sequence[Named]) -> None:
        for name in named:
            is_concept = isinstance(name, str) and (
                self.book.has_concept(name) or (self._kg and concepts_named(self._kg, name))
            )
            if not is_concept:
                self._require_fact(name)

    def with_facts(self, add: Sequence[Statement], remove: Sequence[Named]) -> "SentenceModel":
        """Added facts are the user's own. The graph is not rebuilt: its removed triples are passed over."""
        other = copy.copy(self)
        other._removed = dict(self._removed)
        for name in remove:
            self._require_fact(name)
            if not isinstance(name, str) and self._is_in_graph(name):
                other._removed[key_of(name)] = name
        other.book = self.book.edited(add, [name for name in remove if name in self.book])
        return other

    def _is_in_graph(self, name: Named) -> bool:
        if self._kg is None or isinstance(name, str) or key_of(name) in self._removed:
            return False
        kg, ends = self._kg, concepts_named(self._kg, name[0]) + concepts_named(self._kg, name[2])
        between = np.flatnonzero(np.isin(kg.head, ends) & np.isin(kg.tail, ends))
        return any(key_of(kg.triple(index)) == key_of(name) for index in between.tolist())

    def _require_fact(self, name: Named) -> None:
        if name in self.book or self._is_in_graph(name):
            return
        nearest = self.book.nearest(name)
        if self._kg and not nearest and not isinstance(name, str):
            require_triples(self._kg, name)  # it offers the graph's nearest
        remedy = (
            f"The nearest: {', '.join(map(repr, nearest))}." if nearest else "Name it as an explanation does."
        )
        raise ValueError(f"There is no fact {name!r}. {remedy}")


def usual_trust(kg: KnowledgeGraph | None) -> float:
    """Low for ConceptNet, under any name, and for the sample that imitates it. A user's own graph gets 1."""
    is_conceptnet = kg and kg.num_edges > 100_000 and {"RelatedTo", "AtLocation"} <= set(kg.relations)
    return 0.3 if is_conceptnet or (kg and kg.name in ("sample", "sample (edited)")) else 1.0


@dataclass(frozen=True)
class SentenceEvidence:
    model: SentenceModel
    question: Question  # its text is cut to fit
    prompt: Prompt
    facts: list[Statement]  # the user's own first
    cuts: list[str]
    most_words = 0  # each word would cost as much as a fact, and say less

    def logits(self, keep: np.ndarray) -> np.ndarray:
        trials = [[self.facts[fact] for fact in np.flatnonzero(is_kept)] for is_kept in keep]
        return self._answers([self.requests(facts) for facts in trials])

    def logits_without_facts(self, texts: Sequence[str]) -> np.ndarray:
        texts = [text[-len(self.question.text) :] for text in texts]
        return self._answers([(self.prompt.request(text, []),) * 2 for text in texts])

    def read_for(self, choice: int) -> list[Named]:
        """All choices share one prompt, and so all facts."""
        facts = sorted(self.facts, key=lambda fact: not mentions(fact, self.question.choices[choice]))
        return [fact.triple or fact.text for fact in facts]

    def direct_facts(self) -> list[int]:
        return list(range(len(self.facts)))

    def shortlist(self, choice: int) -> list[int]:
        return self.direct_facts()

    def without(self, named: Sequence[Named]) -> "SentenceEvidence":
        """A text that is no fact is a concept, and takes along each fact that names it."""
        keys = set(map(key_of, named))
        concepts = [name for name in named if isinstance(name, str) and name not in self.model.book]

        def is_deleted(fact: Statement) -> bool:
            return bool(fact.keys & keys) or any(has_phrase(fact.text, name) for name in concepts)

        return replace(self, facts=[fact for fact in self.facts if not is_deleted(fact)])

    def requests(self, facts: Sequence[Statement]) -> tuple[Request, Request]:
        """For A and for B. Where they are the same, the language model runs once."""
        own = [fact.text for fact in facts if fact.is_own or self.model.trust == 1]
        both = [fact.text for fact in facts]
        return self.prompt.request(self.question.text, own), self.prompt.request(self.question.text, both)

    def blend(self, own: np.ndarray, both: np.ndarray) -> np.ndarray:
        return (own + self.model.trust * (both - own))[self.prompt.option_of]

    def _answers(self, pairs: Sequence[tuple[Request, ...]]) -> np.ndarray:
        scores = self.model.lm.log_probabilities([request for pair in pairs for request in pair])
        return np.stack([self.blend(own, both) for own, both in zip(scores[::2], scores[1::2], strict=True)])
