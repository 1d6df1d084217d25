"""Ground, search, score and prune. Only the text of a question and of its choices ever comes in."""

import copy
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from ..config import Config
from ..progress import in_batches
from ..storage import cached_stage, digest, reading_cache
from .element_graph import ANSWER, OTHER, QUESTION, ElementGraph, load_graphs, save_graphs
from .encodings import ConceptVectors, SentenceEncoder
from .graph import KnowledgeGraph
from .grounding import ground, ground_choice
from .search import PathSearch, prune
from .words import LEMMATISER, split_words

Prompt = tuple[str, Sequence[str]]  # a question's text and its choices

_VERSION = 2  # of the cached element-graphs: raise it when the same questions would get other graphs
_QUESTIONS_PER_PART = 1000
_PASSAGE_WORDS = 80  # a longer text is a passage, with the question as its last sentence
_BEFORE_LAST_SENTENCE = re.compile(r"(?s)^.*(?:[.!?]\s|[。！？\n])(?=\W*\w)")


class Retriever:
    def __init__(self, kg: KnowledgeGraph, config: Config, revision: str | None = None) -> None:
        """`revision` is the sentence encoder's commit on the hub; by default, its latest."""
        self.kg, self.hops, self.max_nodes = kg, config.hops, config.max_nodes
        self.short_first = config.short_paths_first
        self.encoder = SentenceEncoder(config.concept_encoder, revision, config.device)
        self.vectors = ConceptVectors(kg, self.encoder)
        self.search = PathSearch(kg)

    def for_edited(self, kg: KnowledgeGraph) -> "Retriever":
        """A retriever over an edited copy of this one's graph. They share the encoder and its work."""
        other = copy.copy(self)
        other.kg, other.search = kg, PathSearch(kg)
        if not kg.names.equals(self.kg.names):  # the concepts then have other numbers
            other.vectors = ConceptVectors(kg, self.encoder)
        return other

    def retrieve(self, text: str, choices: Sequence[str]) -> list[ElementGraph]:
        """One element-graph for each choice."""
        return self._retrieve_all([(text, choices)])

    def retrieve_cached(self, prompts: Sequence[Prompt]) -> list[list[ElementGraph]]:
        """`retrieve` for many questions, cached in parts: memory stays flat and a killed job resumes."""
        parts = in_batches(prompts, _QUESTIONS_PER_PART, "element-graphs")
        in_order = iter([graph for part in parts for graph in self._cached_part(part)])
        return [list(islice(in_order, len(choices))) for _, choices in prompts]

    def _cached_part(self, prompts: Sequence[Prompt]) -> list[ElementGraph]:
        def build(folder: Path) -> None:
            save_graphs(self._retrieve_all(prompts), folder)

        method = _VERSION, LEMMATISER, self.encoder.fingerprint, self.hops, self.max_nodes, self.short_first
        folder = cached_stage("element-graphs", (self.kg.hash, method, digest(prompts)), build)
        with reading_cache(folder):
            graphs = load_graphs(folder)
        self.vectors.fill(np.concatenate([graph.concepts for graph in graphs]))
        return graphs

    def _retrieve_all(self, prompts: Sequence[Prompt]) -> list[ElementGraph]:
        ends, texts, asked = [], [], []  # for each choice of each question
        for text, choices in prompts:
            ends += self.ground(text, choices)
            texts += [part for choice in choices for part in (text, choice)]
            asked += [self._asked_after_a_passage(text)] * len(choices)

        # Searching twice costs less than holding every path, and lets new names be encoded in large batches.
        needed = np.zeros(self.kg.num_nodes, bool)
        for question, answer in ends:
            needed[question] = needed[answer] = True
            needed[self.search.between(question, answer, self.hops)[0]] = True
        self.vectors.fill(np.flatnonzero(needed))

        contexts = self.encoder(texts).reshape(len(ends), 2, -1)
        return [
            self.element_graph(question, answer, context, in_last_sentence)
            for (question, answer), context, in_last_sentence in zip(ends, contexts, asked, strict=True)
        ]

    def _asked_after_a_passage(self, text: str) -> list[int]:
        if len(split_words(text)) <= _PASSAGE_WORDS:
            return []
        return ground(self.kg, _BEFORE_LAST_SENTENCE.sub("", text, count=1))

    def ground(self, text: str, choices: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Question concepts and answer concepts for each choice. One that is both counts as the answer's."""
        in_question = set(ground(self.kg, text))
        answers = [ground_choice(self.kg, choice) for choice in choices]
        return [
            (np.array(sorted(in_question.difference(answer)), np.int32), np.array(answer, np.int32))
            for answer in answers
        ]

    def element_graph(
        self, question: np.ndarray, answer: np.ndarray, context: np.ndarray, asked: Sequence[int] = ()
    ) -> ElementGraph:
        """Search and prune. The vectors of `question` and `answer` must have been filled.

        Where there is no room for all of `question`, the concepts in `asked` are the last to go.
        """
        z = normalize(torch.from_numpy(context).float().sum(0), dim=0)  # [dim]: the question with the choice

        def similarity(concepts: np.ndarray) -> np.ndarray:
            return (self.vectors.table.index_select(0, torch.from_numpy(concepts)).float() @ z).numpy()

        def most_similar(concepts: np.ndarray, limit: int) -> np.ndarray:
            if len(concepts) <= limit:
                return concepts
            order = np.lexsort([-similarity(concepts), ~np.isin(concepts, asked)])  # by the last key first
            return np.sort(concepts[order[:limit]])

        # However long the text, its own concepts leave some room for what lies between them.
        answer = most_similar(answer, self.max_nodes // 4)
        question = most_similar(question, self.max_nodes * 3 // 4 - len(answer))
        candidates, paths = self.search.between(question, answer, self.hops)
        self.vectors.fill(candidates)  # an end that was just dropped opens paths that no search has seen
        room = self.max_nodes - 1 - len(question) - len(answer)  # 1 is the context node
        bridges = candidates[prune(paths, similarity(candidates), room, self.short_first)]

        concepts = np.concatenate([question, answer, bridges])
        counts = len(question), len(answer), len(bridges)
        node_types = np.repeat(np.array([QUESTION, ANSWER, OTHER], np.int8), counts)
        edges = self.search.triples_among(concepts)
        return ElementGraph(concepts, node_types, similarity(concepts), edges, context)
