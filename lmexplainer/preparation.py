"""Join the two halves of the package: turn questions into what the network reads."""

import warnings
from collections.abc import Sequence

from .config import Config
from .data.questions import Question
from .knowledge.graph import KnowledgeGraph
from .knowledge.relations import map_relations, relation_vocabulary
from .knowledge.retrieval import Retriever
from .model.batch import Collator, Example
from .model.graph_batch import GraphTables
from .model.network import Network
from .model.text_batch import Tokens, tokenize
from .pretrained import load_tokenizer, load_transformer


class Preparation:
    def __init__(self, config: Config, kg: KnowledgeGraph | None, relations: list[str] | None = None) -> None:
        """`relations` are those of a trained model. A new model takes its relations from `kg`."""
        self.config, self.tokenizer = config, load_tokenizer(config.encoder)
        self.retriever, self.relations, tables = None, [], None
        if kg is not None:
            self.retriever = Retriever(kg, config)
            self.relations = relations or relation_vocabulary(list(kg.relation_counts))
            indices, flips, unseen = map_relations(kg.relations, self.relations)
            if unseen:
                warnings.warn(
                    f"The model was not trained on these relations, and reads them as {self.relations[0]}: "
                    f"{', '.join(unseen)}.",
                    stacklevel=3,
                )
            vectors = self.retriever.vectors.table
            tables = GraphTables(vectors, indices[kg.relation], flips[kg.relation], len(self.relations))
        self.collator = Collator(config.encoding, tables)

    def tokens(self, prompts: Sequence[tuple[str, Sequence[str]]]) -> list[Tokens]:
        return tokenize(self.tokenizer, prompts, self.config.answer_cue)

    def example(self, question: Question) -> Example:
        graphs = self.retriever.retrieve(question.text, question.choices) if self.retriever else []
        return Example(self.tokens([(question.text, question.choices)])[0], graphs, question.answer)

    def examples(self, questions: Sequence[Question]) -> list[Example]:
        """`example` for a whole split, with the element-graphs cached."""
        prompts = [(question.text, question.choices) for question in questions]
        graphs = self.retriever.retrieve_cached(prompts) if self.retriever else [[] for _ in prompts]
        answers = [question.answer for question in questions]
        return list(map(Example, self.tokens(prompts), graphs, answers))

    def new_network(self) -> Network:
        vector_dim = self.retriever.encoder.dim if self.retriever else 0
        return Network(self.config, load_transformer(self.config.encoder), vector_dim, len(self.relations))
