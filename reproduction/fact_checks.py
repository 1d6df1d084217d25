"""Do the facts that an explanation shows hold? Notebook 05 explains the checks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from lmexplainer.explain.findings import Findings
from lmexplainer.explain.odds import log_odds
from lmexplainer.explainer import Explainer
from lmexplainer.knowledge.element_graph import ANSWER
from lmexplainer.knowledge.graph import Triple
from lmexplainer.knowledge.words import base_words
from lmexplainer.models.gat.evidence import is_direct
from lmexplainer.progress import progress

from .answered import Answered
from .faithfulness import Row, figure_row, share, summarise

_SEARCHED_IN_FULL = 100  # questions on which every fact is deleted in turn


def fact_checks(all_answered: Sequence[Answered], source_concepts: Mapping[str, str], seed: int) -> list[Row]:
    """Explain each question, and check its facts. `source_concepts`, by question, are for scoring only."""
    generator = np.random.default_rng(seed)
    falls, counts, links = [], [], defaultdict(list)
    is_strongest: list[bool] = []
    for answered in progress(all_answered, desc="checking facts"):
        question = answered.question
        e = Explainer(answered.model).explain(question.text, question.choices, "attention", top=1)
        falls.append(e.support[e.answer].effect)  # 0 if it has no fact
        counts.append(len(e.facts[e.answer]))
        if len(is_strongest) < _SEARCHED_IN_FULL:
            is_strongest.append(_first_is_strongest(answered, e))
        if concept := source_concepts.get(question.id):
            for variant, is_linked in _links(answered, e, concept, generator).items():
                links[variant].append(is_linked)
    return [
        summarise("fall without the facts shown", "facts", falls),
        _median("facts shown, median", counts),
        share("first fact is the strongest of all", "facts", is_strongest),
        *(share("links the question's concept to the answer", name, marks) for name, marks in links.items()),
    ]


def _first_is_strongest(answered: Answered, e: Findings) -> bool:
    """Against deleting every fact of the answer's graph. Listing none is right only if the graph has none."""
    read = set(answered.read_for(e.answer))
    facts = [i for i, fact in enumerate(answered.facts) if read & {fact.triple, *fact.other_spellings}]
    if not facts or not e.facts[e.answer]:
        return not facts
    keep = np.arange(len(answered.facts)) != np.array(facts)[:, None]  # [trials, facts]: each deletes one
    strongest = facts[log_odds(answered.logits(keep))[:, e.answer].argmin()]
    return answered.facts[strongest].triple == e.facts[e.answer][0].triple


def _links(answered: Answered, e: Findings, concept: str, generator: np.random.Generator) -> dict[str, bool]:
    kg, graph = answered.kg, answered.graphs[e.answer]
    of_answer = {kg.concept(one) for one in graph.concepts[graph.node_types == ANSWER]}

    def joins(one: str, other: str) -> bool:
        return base_words(one) == base_words(concept) and other in of_answer

    def first_links(triples: Sequence[Triple]) -> bool:
        return any(joins(head, tail) or joins(tail, head) for head, _, tail in triples[:1])

    def shuffled(edges: np.ndarray) -> list[Triple]:
        return [kg.triple(triple) for triple in generator.permutation(edges[:, 1])]

    return {
        "the first fact": first_links([fact.triple for fact in e.facts[e.answer] if fact.triple]),
        "attention's first path": any(joins(one.stops[0], one.stops[-1]) for one in e.reason_elements),
        "a random fact": first_links(shuffled(graph.edges)),
        "a random fact from question to answer": first_links(shuffled(graph.edges[is_direct(graph)])),
    }


def _median(check: str, values: Sequence[int]) -> Row:
    draws = np.random.default_rng(0).choice(values, size=(2000, len(values)))
    low, high = np.quantile(np.median(draws, axis=1), [0.025, 0.975])
    return figure_row(check, "facts", (np.median(values), low, high), len(values))
