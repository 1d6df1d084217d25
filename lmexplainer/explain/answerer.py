"""A trained run with a knowledge graph: it answers questions. `Explainer` and the studies build on this."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from ..data.questions import Question
from ..inputs import InputBuilder
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import LEMMATISER
from ..storage import progress
from ..training import record
from ..training.batching import by_length, chunks
from ..training.checkpoint import load_weights
from ..training.record import Run
from .answered import AnsweredQuestion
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
        examples, answered = self.builder.examples(questions), {}
        with progress(total=len(examples), desc="answering", unit=" questions") as bar:
            for batch in chunks(by_length(examples, range(len(examples))), QUESTIONS_PER_BATCH):
                texts: Sequence[Tensor | None] = [None] * len(batch)
                if not self.scorer.network.supports.joint_reading:
                    vectors = self.scorer.encode([examples[index].tokens for index in batch])
                    texts = vectors.split([len(questions[index].choices) for index in batch])
                for index, text in zip(batch, texts, strict=True):
                    answered[index] = AnsweredQuestion(self.scorer, examples[index], text)
                bar.update(len(batch))
        return [answered[index] for index in range(len(examples))]


def own_graph(run: Run) -> KnowledgeGraph | None:
    """The graph that is stored with `run`, under the name that it had in training."""
    if not (summary := run.record["graph"]):
        return None
    kg = KnowledgeGraph.load(run.path / record.GRAPH)
    kg.name = summary["name"]
    return kg
