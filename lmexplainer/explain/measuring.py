"""Take every measurement of one question, and gather them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..data.questions import Question
from ..knowledge.facts import mentions
from ..models.gat.evidence import GraphEvidence
from ..models.interface import Evidence, Model, Named
from .concepts import ChoiceConcepts
from .facts import FactSearch
from .findings import Fact, Findings, RejectedChoice
from .words import WordSearch


def evidence_for(model: Model, question: Question, without: Sequence[Named] = ()) -> Evidence:
    model.require(without)
    (evidence,) = model.read([question])
    return evidence.without(without)


def probabilities_of(evidence: Evidence) -> list[float]:
    """With every fact kept."""
    (logits,) = evidence.logits(np.ones((1, len(evidence.facts)), bool))
    return softmax(logits).tolist()


def measure(
    model: Model, question: Question, ranking: str = "effect", top: int = 5, without: Sequence[Named] = ()
) -> Findings:
    """The facts and words behind an answer, and for a graph network its concepts."""
    evidence = evidence_for(model, question, without)
    words = WordSearch(evidence, question.text)
    search = FactSearch(evidence, question.choices, words.bare_logits)
    answer, choices = search.answer, range(len(question.choices))
    rivals = [choice for choice in choices if choice != answer]
    facts, support = zip(*map(search.of_choice, choices), strict=True)
    probabilities = if_removed = softmax(search.logits).tolist()
    if isinstance(evidence, GraphEvidence) and _are_the_whole_graph(facts[answer], evidence):
        if_removed = softmax(words.bare_logits).tolist()  # no graph is empty, so this edit cannot be made
    elif facts[answer]:  # a real edit, after which retrieval may find other facts in their place
        edited = model.with_facts([], [fact.triple or fact.text for fact in facts[answer]])
        (after,) = edited.read([question])
        if_removed = probabilities_of(after.without(without))

    retrieved = search.direct_facts()
    is_linked = [any(mentions(fact, choice) for fact in retrieved) for choice in question.choices]

    findings = Findings(
        question=question.text,
        choices=question.choices,
        answer=answer,
        probabilities=probabilities,
        probabilities_without_graph=softmax(words.bare_logits).tolist(),
        probabilities_if_removed=if_removed,
        model=model.description,
        graph=model.source,
        without=list(without),
        cuts=evidence.cuts,
        facts=list(facts),
        support=list(support),
        retrieved=retrieved,
        deciding_fact=search.deciding_fact(),
        margins=[words.margin(search.logits, answer, rival) for rival in rivals],
        word_effects=words.effects(answer, top) if words.bare_logits.argmax() == answer else [],
        ranking=ranking,
        reason_elements=[],
        rejected=[RejectedChoice(rival, [], [], is_linked[rival]) for rival in rivals],
    )
    if not isinstance(evidence, GraphEvidence) or not evidence.graphs:
        return findings
    chosen = ChoiceConcepts(evidence, answer)
    return replace(
        findings,
        reason_elements=chosen.by_effect(top) if ranking == "effect" else chosen.by_attention(top),
        rejected=[ChoiceConcepts(evidence, rival).as_rejected() for rival in rivals],
    )


def _are_the_whole_graph(facts: Sequence[Fact], evidence: GraphEvidence) -> bool:
    return bool(facts) and sum(1 + len(fact.other_spellings) for fact in facts) == evidence.kg.num_edges
