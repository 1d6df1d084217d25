"""Join the two halves of the package: turn questions into what the network reads."""

import warnings
from collections.abc import Mapping, Sequence

from ...config import Config
from ...data.questions import Question
from ...knowledge.graph import KnowledgeGraph
from ...knowledge.relations import map_relations, relation_vocabulary
from ...knowledge.retrieval import Retriever
from ...pretrained import latest_revision, load_tokenizer, load_transformer
from .batch import Collator, Example
from .graph_batch import GraphTables
from .network import Network
from .text_batch import TextFormat


class InputBuilder:
    """Tokens and element-graphs for one Config, in training and in explaining alike."""

    def __init__(
        self,
        config: Config,
        kg: KnowledgeGraph | None,
        relations: list[str] | None = None,
        revisions: Mapping[str, str | None] | None = None,
    ) -> None:
        """A trained model brings its `relations` and its encoders' `revisions`. A new one takes today's."""
        self.config, self.revisions = config, dict(revisions or latest_revisions(config))
        tokenizer = load_tokenizer(config.encoder, self.revisions["encoder"])
        self.text_format = TextFormat(tokenizer, config.answer_cue, config.pair_encoding)
        self.retriever: Retriever | None = None
        self.relations: list[str] = []
        self.collator = Collator(config.encoding, tables=None)
        if kg is not None:
            self.relations = relations or relation_vocabulary(list(kg.relation_counts))
            self.use(Retriever(kg, config, self.revisions["concept_encoder"]))

    def use(self, retriever: Retriever) -> None:
        """Take element-graphs from `retriever`, and map its graph's relations onto the model's."""
        kg = retriever.kg
        indices, flips, unseen = map_relations(kg.relations, self.relations)
        if self.retriever:  # an edit is told only of the relations that it brings
            unseen = [relation for relation in unseen if relation not in self.retriever.kg.relations]
        if unseen:
            warnings.warn(
                f"The model was not trained on these relations, and reads them as {self.relations[0]}: "
                f"{', '.join(unseen)}.",
                stacklevel=4,
            )
        vectors = retriever.vectors.table
        tables = GraphTables(vectors, indices[kg.relation], flips[kg.relation], len(self.relations))
        self.retriever, self.collator = retriever, Collator(self.config.encoding, tables)

    def example(self, question: Question) -> Example:
        graphs = self.retriever.retrieve(question.text, question.choices) if self.retriever else []
        (tokens,) = self.text_format.tokenize([(question.text, question.choices)])
        return Example(tokens, graphs, question.answer)

    def examples(self, questions: Sequence[Question]) -> list[Example]:
        """`example` for a whole split, with the element-graphs cached."""
        prompts = [(question.text, question.choices) for question in questions]
        graphs = self.retriever.retrieve_cached(prompts) if self.retriever else [[] for _ in prompts]
        answers = [question.answer for question in questions]
        return list(map(Example, self.text_format.tokenize(prompts), graphs, answers))

    def new_network(self) -> Network:
        vector_dim = self.retriever.encoder.dim if self.retriever else 0
        transformer = load_transformer(self.config.encoder, self.revisions["encoder"])
        return Network(self.config, transformer, vector_dim, len(self.relations))


def latest_revisions(config: Config) -> dict[str, str]:
    """The hub's commit of each encoder that `config` needs."""
    revisions = {"encoder": latest_revision(config.encoder)}
    if config.uses_graph:
        revisions["concept_encoder"] = latest_revision(config.concept_encoder)
    return revisions
