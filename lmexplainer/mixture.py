"""What a model may train on beside its own questions: other benchmarks, generated questions, thinner graphs.

None of this is in the paper. docs/fact-reader.md gives the reasons.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from reproduction.reading_questions import reading_questions, with_lone_facts

from .data.datasets import load_dataset
from .knowledge.editing import edit_graph
from .knowledge.element_graph import OTHER, ElementGraph
from .knowledge.relations import relation_vocabulary
from .models.gat.batch import Collator, Example
from .models.gat.graph_batch import GraphTables
from .models.gat.inputs import InputBuilder


class Mixture:
    """The training examples of each epoch, and the `collator` that reads them and the run's own splits.

    Retrieve the run's dev and test graphs first: the collator may hold a copy of the concepts' vectors.
    """

    def __init__(self, builder: InputBuilder, own: Sequence[Example]) -> None:
        self.config, self.collator = builder.config, builder.collator
        self.real = list(own)
        for name in self.config.extra_datasets:
            self.real += builder.examples(load_dataset(name)["train"])
        self.generated: list[Example] = []
        if self.config.reading_questions and builder.retriever:
            self.generated, self.collator = _generated(builder)

    def of_epoch(self, epoch: int) -> list[Example]:
        """It follows from the seed and the epoch alone, so that a resumed run sees the same."""
        generator = np.random.default_rng([self.config.seed, epoch, 1])
        is_thinned = generator.random(len(self.real)) < self.config.thinned_share
        real = [
            thinned(example, generator.random(), generator) if thin and example.graphs else example
            for example, thin in zip(self.real, is_thinned, strict=True)
        ]
        return real + self.generated  # these keep their facts, without which they have no answer


def thinned(example: Example, keep: float, generator: np.random.Generator) -> Example:
    """As if from a graph with only the share `keep` of the triples. A triple goes for all choices or none."""
    triples = np.unique(np.concatenate([graph.edges[:, 1] for graph in example.graphs]))
    dropped = triples[generator.random(len(triples)) >= keep].tolist()
    graphs = [_without_strays(graph.without(triples=dropped)) for graph in example.graphs]
    if keep < 0.1:  # so thin a graph also lacks many of the text's own concepts
        concepts = np.unique(np.concatenate([graph.concepts for graph in graphs]))
        unknown = concepts[generator.random(len(concepts)) >= 10 * keep].tolist()
        graphs = [_without_strays(graph.without(concepts=unknown)) for graph in graphs]
    return example._replace(graphs=graphs)


def _without_strays(graph: ElementGraph) -> ElementGraph:
    """Retrieval keeps a bridge only on a path, where it has at least two links."""
    while True:
        links = np.bincount(graph.edges[:, ::2].ravel(), minlength=len(graph.concepts))
        is_stray = (graph.node_types == OTHER) & (links < 2)
        if not is_stray.any():
            return graph
        graph = graph.keeping(~is_stray)


def _generated(builder: InputBuilder) -> tuple[list[Example], Collator]:
    """Their facts are made up, so they go into a copy of the graph, which real questions never see.

    The copy's concepts and triples are numbered after the original's, in one table for both.
    """
    config, retriever, ours = builder.config, builder.retriever, builder.collator.tables
    assert retriever is not None
    assert ours is not None
    if builder.relations != relation_vocabulary([]):
        raise ValueError(
            f"Generated questions ask about ConceptNet's relations, and {retriever.kg.name} has others. "
            "Set reading_questions=0."
        )
    written = reading_questions(config.reading_questions, "train", retriever.kg, config.seed)
    written = with_lone_facts(written, config.lone_fact_share, config.seed)
    other = copy.copy(builder)
    other.use(retriever.for_edited(edit_graph(retriever.kg, add=[f for one in written for f in one.facts])))
    examples, theirs = other.examples([one.question for one in written]), other.collator.tables
    assert theirs is not None
    used = np.unique(np.concatenate([graph.concepts for example in examples for graph in example.graphs]))

    def renumbered(graph: ElementGraph) -> ElementGraph:
        concepts = len(ours.vectors) + np.searchsorted(used, graph.concepts)
        return replace(graph, concepts=concepts, edges=graph.edges + np.array([0, len(ours.relation), 0]))

    tables = GraphTables(
        torch.cat([ours.vectors, theirs.vectors[used]]),
        np.concatenate([ours.relation, theirs.relation]),
        np.concatenate([ours.flipped, theirs.flipped]),
        ours.num_relations,
    )
    examples = [example._replace(graphs=list(map(renumbered, example.graphs))) for example in examples]
    return examples, Collator(config.encoding, tables)
