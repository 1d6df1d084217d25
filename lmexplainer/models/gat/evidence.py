"""One question with its element-graphs, answered again and again with parts of them deleted."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...data.questions import Question
from ...knowledge.element_graph import ANSWER, QUESTION, ElementGraph
from ...knowledge.facts import Statement, fact_sentence, key_of
from ...knowledge.graph import KnowledgeGraph
from ...knowledge.naming import concepts_named, fact_key
from ...knowledge.paths import PathFinder
from ...progress import chunks
from ..interface import Named
from .batch import Example
from .network import Output

if TYPE_CHECKING:
    from .model import GraphModel

Graphs = Sequence[ElementGraph]  # one for each choice
_NODES_PER_BATCH = 3000
_TRIED_FOR_THE_ANSWER, _TRIED_FOR_A_RIVAL = 32, 12


class GraphEvidence:
    most_words = 10

    def __init__(self, model: "GraphModel", question: Question, example: Example) -> None:
        self.model, self.question, self.tokens, self.graphs = model, question, example.tokens, example.graphs

    @property
    def kg(self) -> KnowledgeGraph:
        assert self.model.kg is not None  # lm_only has no graphs, so nothing asks it
        return self.model.kg

    @property
    def cuts(self) -> list[str]:
        form = self.model.builder.text_format
        whole = form.tokenizer.tokenize(self.question.text.strip(), verbose=False)
        kept = len(self.tokens.question) - len(form.opening) - len(form.middle)
        return ["the start of the question's text"] if kept < len(whole) else []

    @cached_property
    def facts(self) -> list[Statement]:
        facts = []
        for spellings in self._spellings:
            first, *others = map(self.kg.triple, spellings)
            own = self.model.added.get(key_of(first)) if self.model.added else None
            text = own.text if own else fact_sentence(first)
            facts.append(Statement(text, first, tuple(others), is_own=own is not None))
        return facts

    def logits(self, keep: np.ndarray) -> np.ndarray:
        trials = []
        for is_kept in keep:
            deleted = [triple for fact in np.flatnonzero(~is_kept) for triple in self._spellings[fact]]
            trials.append([graph.without(triples=deleted) for graph in self.graphs])
        return self.logits_with(trials)

    def logits_without_facts(self, texts: Sequence[str]) -> np.ndarray:
        """Every concept is deleted. The context nodes stay, so this is not an `lm_only` model."""
        graphs = emptied(self.graphs)
        if list(texts) == [self.question.text]:
            return self.logits_with([graphs])
        tokens = self.model.builder.text_format.tokenize([(text, self.question.choices) for text in texts])
        return _logits_of(self.model.run(tokens, graphs * len(texts))).reshape(len(texts), -1)

    def read_for(self, choice: int) -> list[Named]:
        if not self.graphs:
            return []
        graph = self.graphs[choice]
        direct_first = np.argsort(~is_direct(graph), kind="stable")
        return [self.kg.triple(triple) for triple in graph.edges[direct_first, 1]]

    def direct_facts(self) -> list[int]:
        triples = [triple for graph in self.graphs for triple in graph.edges[is_direct(graph), 1].tolist()]
        return sorted({self._fact_of[triple] for triple in triples})

    def shortlist(self, choice: int) -> list[int]:
        """Deleting a concept deletes its facts, so a fact seldom matters unless both of its concepts do."""
        if not self.graphs:
            return []
        graph, whole = self.graphs[choice], _logits_of(self.output)
        without = [self.logits_without_concept.get(concept, whole) for concept in graph.concepts.tolist()]
        importance = np.array([abs(whole[choice] - logits[choice]) for logits in without])  # [nodes]
        head, _, tail = graph.edges.T
        promise = np.where(is_direct(graph), np.inf, importance[head] * importance[tail])  # [edges]
        size = _TRIED_FOR_THE_ANSWER if choice == whole.argmax() else _TRIED_FOR_A_RIVAL
        triples = graph.edges[np.argsort(-promise, kind="stable"), 1].tolist()
        return list(dict.fromkeys(self._fact_of[triple] for triple in triples))[:size]

    def without(self, named: Sequence[Named]) -> "GraphEvidence":
        concepts, triples = [], []
        for name in named:
            if isinstance(name, str):
                concepts += concepts_named(self.kg, name)
            else:
                deleted = [index for index, fact in enumerate(self.facts) if key_of(name) in fact.keys]
                triples += [triple for fact in deleted for triple in self._spellings[fact]]
        graphs = [graph.without(concepts, triples) for graph in self.graphs]
        return GraphEvidence(self.model, self.question, Example(self.tokens, graphs, None))

    # The rest is beyond the seam: only a graph network has concepts, paths and attention.

    @cached_property
    def output(self) -> Output:
        """The network's, with nothing deleted."""
        if self.model.network.supports.joint_reading:
            return self.model.run([self.tokens], self.graphs)
        text = self.model.text_vectors(self.question.text, tuple(self.question.choices))
        return self.model.run_on_vectors(text, self.graphs)

    @cached_property
    def attention(self) -> list[np.ndarray]:
        """For each choice, each concept's share of the weights that pool its graph."""
        assert self.output.reading is not None
        of_graph = self.output.reading.attention.cpu().split([len(g.concepts) + 1 for g in self.graphs])
        return [weights[1:].numpy() for weights in of_graph]  # 0 is the context node

    @cached_property
    def paths(self) -> list[PathFinder]:
        return [PathFinder(self.kg, graph) for graph in self.graphs]

    @cached_property
    def logits_without_concept(self) -> dict[int, np.ndarray]:
        """For each concept on a path, the logits with it deleted from every graph."""
        pairs = zip(self.graphs, self.paths, strict=True)
        concepts = sorted({int(graph.concepts[node]) for graph, paths in pairs for node in paths.nodes})
        trials = [[graph.without([concept]) for graph in self.graphs] for concept in concepts]
        return dict(zip(concepts, self.logits_with(trials), strict=True))

    def logits_with(self, trials: Sequence[Graphs]) -> np.ndarray:
        """[trials, choices]: the logits with each trial's graphs in place of the retrieved ones."""
        logits = np.tile(_logits_of(self.output), (len(trials), 1))
        changed = [
            (trial, choice)
            for trial, graphs in enumerate(trials)
            for choice, graph in enumerate(graphs)
            if graph is not self.graphs[choice]
        ]
        if self.model.network.supports.joint_reading:  # the graphs reach the text, so all is read again
            for rows in chunks(sorted({trial for trial, _ in changed}), size=16):
                graphs = [graph for trial in rows for graph in trials[trial]]
                output = self.model.run([self.tokens] * len(rows), graphs)
                logits[rows] = _logits_of(output).reshape(len(rows), -1)
            return logits

        # A choice's logit reads its own graph alone, so only the graphs that changed are scored again.
        largest = max((len(graph.concepts) + 1 for graph in self.graphs), default=1)
        for batch in chunks(changed, size=1 + _NODES_PER_BATCH // largest):
            rows, choices = [trial for trial, _ in batch], [choice for _, choice in batch]
            graphs = [trials[trial][choice] for trial, choice in batch]
            logits[rows, choices] = _logits_of(self.model.run_on_vectors(self.output.text[choices], graphs))
        return logits

    @cached_property
    def _spellings(self) -> list[list[int]]:
        """For each fact the ids of its triples, such as knife's and knives'. The heaviest comes first."""
        groups = defaultdict(list)
        triples = {triple for graph in self.graphs for triple in graph.triple_ids}
        for triple in sorted(triples, key=lambda triple: (-self.kg.weight[triple], triple)):
            groups[fact_key(self.kg.triple(triple))].append(triple)
        return list(groups.values())

    @cached_property
    def _fact_of(self) -> dict[int, int]:
        return {triple: fact for fact, spellings in enumerate(self._spellings) for triple in spellings}


def is_direct(graph: ElementGraph) -> np.ndarray:
    """[edges]: whether a triple joins a concept of the question to one of the choice."""
    head, tail = graph.node_types[graph.edges[:, 0]], graph.node_types[graph.edges[:, 2]]
    return ((head == QUESTION) & (tail == ANSWER)) | ((head == ANSWER) & (tail == QUESTION))


def emptied(graphs: Graphs) -> list[ElementGraph]:
    return [graph.without(graph.concepts.tolist()) for graph in graphs]


def _logits_of(output: Output) -> np.ndarray:
    return output.logits.cpu().double().numpy()
