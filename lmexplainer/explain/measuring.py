"""Take every measurement of one question, and gather them."""

from collections.abc import Sequence
from dataclasses import replace

from scipy.special import softmax

from ..data.questions import Question
from ..knowledge.element_graph import ElementGraph
from ..knowledge.graph import KnowledgeGraph, Triple
from ..knowledge.naming import fact_key, require_concepts, require_triples
from .answered import AnsweredQuestion
from .answerer import Answerer
from .concepts import ChoiceEvidence, measure
from .edits import Deletion
from .facts import FactEvidence, group_spellings
from .findings import Findings, RejectedChoice
from .words import WordEvidence


def answer_without(
    answerer: Answerer, question: Question, without: Sequence[str | Triple]
) -> AnsweredQuestion:
    """Answer with these concepts and facts deleted from every choice's graph."""
    example = answerer.builder.example(question)
    if without:
        if answerer.kg is None:
            raise ValueError(f"Cannot delete {without[0]!r}: an lm_only model reads no graph.")
        example = example._replace(graphs=_deletion(answerer.kg, example.graphs, without)(example.graphs))
    return AnsweredQuestion(answerer.scorer, example)


def find(
    answerer: Answerer, question: Question, answered: AnsweredQuestion, ranking: str, top: int
) -> Findings:
    """The words, and for a model with a graph the concepts and the facts, behind an answer."""
    rivals = [choice for choice in range(len(question.choices)) if choice != answered.answer]
    words = WordEvidence(answered, question, answerer.builder.text_format)
    wording_agrees = question.choices[words.wording.argmax()] == question.choices[answered.answer]
    findings = Findings(
        question=question.text,
        choices=question.choices,
        answer=answered.answer,
        probabilities=softmax(answered.logits).tolist(),
        probabilities_without_graph=softmax(words.wording).tolist(),
        graph=None,
        ranking=ranking,
        reason_elements=[],
        rejected=[RejectedChoice(rival, [], [], is_linked=False) for rival in rivals],
        word_effects=words.effects(top) if wording_agrees else [],
        margins=[words.margin(rival) for rival in rivals],
    )
    if (kg := answerer.kg) is None:
        return findings

    concepts = [ChoiceEvidence(kg, answered, choice, text) for choice, text in enumerate(question.choices)]
    measure(answered, concepts)
    chosen, facts = concepts[answered.answer], FactEvidence(kg, answered)
    of_choices = [facts.of_choice(one) for one in concepts]
    return replace(
        findings,
        graph=kg.name,
        reason_elements=chosen.by_effect(top) if ranking == "effect" else chosen.by_attention(top),
        rejected=[concepts[rival].as_rejected() for rival in rivals],
        facts=[carrying for carrying, _ in of_choices],
        support=[support for _, support in of_choices],
        deciding_fact=facts.deciding_fact(),
    )


def _deletion(
    kg: KnowledgeGraph, graphs: Sequence[ElementGraph], without: Sequence[str | Triple]
) -> Deletion:
    concepts: set[int] = set()
    triples: set[int] = set()
    spellings = group_spellings(kg, graphs)
    for named in without:
        if isinstance(named, str):
            concepts.update(require_concepts(kg, named))
        else:
            for triple in require_triples(kg, named):
                triples.update(spellings.get(fact_key(kg.triple(triple)), ()))
    return Deletion(concepts, triples)
