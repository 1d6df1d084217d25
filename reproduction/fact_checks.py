"""Do the facts that an explanation shows hold? See docs/faithfulness.md."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lmexplainer.data.questions import Question
from lmexplainer.explain.answered import AnsweredQuestion
from lmexplainer.explain.answerer import Answerer
from lmexplainer.explain.facts import FactEvidence, is_direct
from lmexplainer.explain.findings import Findings
from lmexplainer.explain.measuring import find
from lmexplainer.knowledge.element_graph import ANSWER
from lmexplainer.knowledge.graph import KnowledgeGraph, Triple
from lmexplainer.knowledge.naming import fact_key
from lmexplainer.knowledge.words import base_words
from lmexplainer.narrate.selection import told_facts
from lmexplainer.narrate.template import narrate
from lmexplainer.storage import progress

from .faithfulness import Row, figure_row, share, summarise

_SEARCHED_IN_FULL = 100  # questions on which every fact is deleted in turn


def fact_checks(
    answerer: Answerer,
    all_answered: Sequence[AnsweredQuestion],
    questions: Sequence[Question],
    question_concepts: Mapping[str, str],
    seed: int,
) -> list[Row]:
    """Explain each question, and check its facts. `question_concepts` are used for scoring only."""
    kg, generator = answerer.kg, np.random.default_rng(seed)
    assert kg is not None
    falls, counts, lengths, links = [], [], [], defaultdict(list)
    is_strongest: list[bool] = []
    for answered, question in zip(progress(all_answered, desc="checking facts"), questions, strict=True):
        e = narrate(find(answerer, question, answered, "attention", top=1))
        told = told_facts(e, e.answer)
        falls.append(e.support[e.answer].effect if told else 0.0)
        counts.append(len(told))
        by_effect = narrate(replace(e, ranking="effect"))  # without the sentence on attention
        lengths.append(len(f"{by_effect.why} {by_effect.why_not}".split()))
        if len(is_strongest) < _SEARCHED_IN_FULL:
            is_strongest.append(_first_is_strongest(kg, answered, e))
        if concept := question_concepts.get(question.id):
            for variant, is_linked in _links(kg, answered, e, concept, generator).items():
                links[variant].append(is_linked)
    return [
        summarise("fall without the facts shown", "facts", falls),
        _median("facts shown, median", counts),
        _median("words of why and why not, median", lengths),
        share("first fact is the strongest of all", "facts", is_strongest),
        *(share("links the question's concept to the answer", name, marks) for name, marks in links.items()),
    ]


def _first_is_strongest(kg: KnowledgeGraph, answered: AnsweredQuestion, e: Findings) -> bool:
    """Against deleting every fact of the answer's graph. Listing none is right only if the graph has none."""
    evidence = FactEvidence(kg, answered)
    facts = sorted({evidence.fact_of[triple] for triple in answered.graphs[e.answer].triple_ids})
    if not facts or not e.facts[e.answer]:
        return not facts
    evidence.measure(facts)
    strongest = max(facts, key=lambda fact: evidence.effect(fact, e.answer))
    return fact_key(kg.triple(strongest[0])) == fact_key(e.facts[e.answer][0].triple)


def _links(
    kg: KnowledgeGraph, answered: AnsweredQuestion, e: Findings, concept: str, generator: np.random.Generator
) -> dict[str, bool]:
    graph = answered.graphs[e.answer]
    of_answer = {kg.concept(one) for one in graph.concepts[graph.node_types == ANSWER]}

    def joins(one: str, other: str) -> bool:
        return base_words(one) == base_words(concept) and other in of_answer

    def first_links(triples: Sequence[Triple]) -> bool:
        return any(joins(head, tail) or joins(tail, head) for head, _, tail in triples[:1])

    def shuffled(edges: np.ndarray) -> list[Triple]:
        return [kg.triple(triple) for triple in generator.permutation(edges[:, 1])]

    return {
        "the first fact": first_links([fact.triple for fact in e.facts[e.answer]]),
        "attention's first path": any(joins(one.stops[0], one.stops[-1]) for one in e.reason_elements),
        "a random fact": first_links(shuffled(graph.edges)),
        "a random fact from question to answer": first_links(shuffled(graph.edges[is_direct(graph)])),
    }


def _median(check: str, values: Sequence[int]) -> Row:
    draws = np.random.default_rng(0).choice(values, size=(2000, len(values)))
    low, high = np.quantile(np.median(draws, axis=1), [0.025, 0.975])
    return figure_row(check, "facts", (np.median(values), low, high), len(values))
