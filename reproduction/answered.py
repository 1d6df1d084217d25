"""Many questions, each read once by the language model, to be answered again with their graphs altered."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from lmexplainer.data.questions import Question
from lmexplainer.models.gat.batch import Example, by_length
from lmexplainer.models.gat.evidence import GraphEvidence
from lmexplainer.models.gat.model import GraphModel
from lmexplainer.progress import in_batches

_QUESTIONS_PER_BATCH = 16


class Answered(GraphEvidence):
    """Evidence for the checks, which rank the concepts of one choice only: that of `answer`."""

    def __init__(self, model: GraphModel, question: Question, example: Example, text: Tensor) -> None:
        """`text` is H^LM, with a row for each choice."""
        super().__init__(model, question, example)
        self.example, self.text = example, text
        self.output = model.run_on_vectors(text, self.graphs)
        (self.whole_logits,) = self.logits_with([self.graphs])
        self.answer = int(self.whole_logits.argmax())

    @cached_property
    def logits_without_concept(self) -> dict[int, np.ndarray]:
        concepts = self.graphs[self.answer].concepts[self.paths[self.answer].nodes].tolist()
        trials = [[graph.without([concept]) for graph in self.graphs] for concept in concepts]
        return dict(zip(concepts, self.logits_with(trials), strict=True))

    @property
    def relevance(self) -> np.ndarray:
        """Eq. 3 for each concept of the answer's graph."""
        assert self.output.reading is not None
        of_graph = self.output.reading.relevance.cpu().split([len(g.concepts) + 1 for g in self.graphs])
        return of_graph[self.answer][1:].numpy()  # 0 is the context node


def answer_all(model: GraphModel, questions: Sequence[Question]) -> list[Answered]:
    """With cached graphs, and the language model run on batches of similar length."""
    examples = model.builder.examples(questions)
    answered = {}
    for batch in in_batches(by_length(examples, range(len(examples))), _QUESTIONS_PER_BATCH, "answering"):
        graphs = [graph for index in batch for graph in examples[index].graphs]
        texts = model.run([examples[index].tokens for index in batch], graphs).text
        for index, text in zip(batch, texts.split([len(questions[i].choices) for i in batch]), strict=True):
            answered[index] = Answered(model, questions[index], examples[index], text)
    return [answered[index] for index in range(len(questions))]
