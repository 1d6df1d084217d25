"""A trained run with a knowledge graph: it answers questions. `Explainer` and the studies build on this."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..data.questions import Question
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import LEMMATISER
from ..models.gat.batch import Example
from ..models.gat.inputs import InputBuilder
from ..storage import progress
from ..training import record
from ..training.batching import by_length, chunks
from ..training.checkpoint import load_weights
from ..training.record import Run
from .answered import AnsweredQuestion
from .edits import emptied
from .scorer import QUESTIONS_PER_BATCH, Scorer


class Answerer:
    def __init__(self, run: Run, kg: KnowledgeGraph | None, device: str = "auto") -> None:
        """Every setting, and each encoder's revision, is the one that the run was trained with."""
        run.require_known_method()
        self.run, self.kg = run, kg
        config = replace(run.config, device=device)
        self.builder = InputBuilder(config, kg, run.record["relations"], run.record.get("revisions"))
        network = self.builder.new_network()
        load_weights(network, run.path / record.WEIGHTS)
        self.scorer = Scorer(network, self.builder.collator, device)
        if kg and (trained_with := run.record["versions"].get("simplemma", LEMMATISER)) != LEMMATISER:
            warnings.warn(
                f"This model was trained with simplemma {trained_with}, and {LEMMATISER} may find other "
                f"concepts in a text. For the same answers: pip install simplemma=={trained_with}",
                stacklevel=4,
            )

    def answer(self, question: Question, text: Tensor | None = None) -> AnsweredQuestion:
        """`text` is the language model's output for this question, if that is already at hand."""
        return AnsweredQuestion(self.scorer, self.builder.example(question), text)

    def answer_all(self, questions: Sequence[Question]) -> list[AnsweredQuestion]:
        """`answer` for many, with cached graphs and the language model run on batches."""
        answered = {}
        for batch in self._batches(questions):
            vectors = self.scorer.encode([example.tokens for example in batch.values()])
            texts = vectors.split([len(example.tokens.choices) for example in batch.values()])
            for (index, example), text in zip(batch.items(), texts, strict=True):
                answered[index] = AnsweredQuestion(self.scorer, example, text)
        return [answered[index] for index in range(len(questions))]

    def logits_with_and_without_graphs(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """[2, choices] for each question, from one pass of the language model. Nothing is explained."""
        logits = {}
        for batch in self._batches(questions):
            tokens = [example.tokens for example in batch.values()]
            graphs = [graph for example in batch.values() for graph in example.graphs]
            whole = self.scorer.read(tokens, graphs)
            if self.scorer.network.supports.joint_reading:
                bare = self.scorer.read(tokens, emptied(graphs))
            else:
                bare = self.scorer.score(whole.text, emptied(graphs))
            both = torch.stack([whole.logits, bare.logits]).cpu().double()
            for index, part in zip(batch, both.split([len(t.choices) for t in tokens], dim=1), strict=True):
                logits[index] = part.numpy()
        return [logits[index] for index in range(len(questions))]

    def with_edited_graph(self, kg: KnowledgeGraph) -> "Answerer":
        """The same network, reading an edited copy of this one's graph."""
        assert self.builder.retriever is not None
        other = copy.copy(self)
        other.kg, other.builder, other.scorer = kg, copy.copy(self.builder), copy.copy(self.scorer)
        other.builder.use(self.builder.retriever.for_edited(kg))
        other.scorer.collator = other.builder.collator
        return other

    def _batches(self, questions: Sequence[Question]) -> Iterator[dict[int, Example]]:
        """Questions of similar length, each under its index in `questions`."""
        examples = self.builder.examples(questions)
        with progress(total=len(examples), desc="answering", unit=" questions") as bar:
            for indices in chunks(by_length(examples, range(len(examples))), QUESTIONS_PER_BATCH):
                yield {index: examples[index] for index in indices}
                bar.update(len(indices))


def own_graph(run: Run) -> KnowledgeGraph | None:
    """The graph that is stored with `run`, under the name that it had in training."""
    if not (summary := run.record["graph"]):
        return None
    kg = KnowledgeGraph.load(run.path / record.GRAPH)
    kg.name = summary["name"]
    return kg
