"""The default narrator: sentences built from the paths, which claim only what was measured."""

from dataclasses import replace
from typing import TypeVar

from ..explain.findings import NIL_EFFECT, Findings, Narration, ReasonElement, RejectedChoice
from .phrases import listed, path_sentence, percent, quoted

_NARRATED_ELEMENTS = 3
_Told = TypeVar("_Told", bound=Findings)


def narrate(e: _Told) -> _Told:
    told = e.reason_elements[:_NARRATED_ELEMENTS]
    why = [f"The model chose {_choice(e, e.answer)}.", *_reasons(e, told), graph_verdict(e)]
    if e.choices.count(e.choices[e.answer]) > 1:
        why.append("The answer is listed more than once, which splits its probability and hides effects.")
    rejected = sorted(e.rejected, key=lambda one: -e.probabilities[one.choice])
    why_not = [_rejection(e, one) for one in rejected]
    cited = [element.concept for element in told]
    return replace(e, why=" ".join(why), why_not=" ".join(why_not), narration=Narration(cited=cited))


def graph_verdict(e: Findings) -> str:
    """What the graph did. Every display shows this, whoever narrates."""
    alone = e.probabilities_without_graph
    if e.graph_changed_answer:
        return (
            f"The graph changed the answer: without it, the model would choose "
            f"{quoted(e.choices[e.answer_without_graph])} ({percent(max(alone))})."
        )
    verdict = "The language model alone decided: " + (
        "this model reads no graph."
        if e.graph is None
        else f"without the graph the answer is the same ({percent(alone[e.answer])})."
    )
    if not e.word_effects:
        return f"{verdict} Leaving out any one content word of the question does not weaken it."
    words = listed([f"{quoted(word)} ({effect:.2f})" for word, effect in e.word_effects[:_NARRATED_ELEMENTS]])
    return f"{verdict} Its log-odds fall most when the question loses {words}."


def _reasons(e: Findings, elements: list[ReasonElement]) -> list[str]:
    if not elements:
        return [] if e.graph is None else ["No concept on a path from the question measurably supports it."]
    first = "Its strongest evidence is" if e.ranking == "effect" else "It paid most attention to"
    sentences: list[str] = []
    previous = None
    for opening, element in zip((first, "Next comes", "Then comes"), elements, strict=False):
        # The deletion is measured; the path is only what the graph says. The wording keeps the two apart.
        link = (
            "It lies on the same path"
            if element.path == previous
            else f"In the graph, {path_sentence(element.path)}"
        )
        sentences.append(
            f"{opening} {quoted(element.concept)}: {_deletion(element.effect, not previous)}. {link}."
        )
        previous = element.path
    return sentences


def _deletion(effect: float, is_first: bool) -> str:
    odds = "the answer's log-odds" if is_first else "them"
    if abs(effect) < NIL_EFFECT:
        return f"deleting it hardly changes {odds}"
    return f"deleting it {'lowers' if effect > 0 else 'raises'} {odds} by {abs(effect):.2f}"


def _rejection(e: Findings, rejected: RejectedChoice) -> str:
    choice = _choice(e, rejected.choice)
    if e.choices[rejected.choice] == e.choices[e.answer]:
        return f"{choice} repeats the answer."
    if e.graph is None:
        return f"The language model ranked {choice} lower."
    if not rejected.is_linked:
        return f"Retrieval found no path from the question to {choice}."
    if not rejected.evidence_for and not rejected.evidence_against:
        return f"No concept on a path to {choice} measurably counts for or against it."
    support, objection = "has no measurable support", "no concept on its paths counts against it"
    if rejected.evidence_for:
        element = rejected.evidence_for[0]
        support = f"gains {element.effect:.2f} from {quoted(element.concept)} ({path_sentence(element.path)})"
    if rejected.evidence_against:
        element = rejected.evidence_against[0]
        objection = f"it loses {-element.effect:.2f} to {quoted(element.concept)}"
    joint = "but" if rejected.evidence_for and rejected.evidence_against else "and"
    return f"{choice} {support}, {joint} {objection}."


def _choice(e: Findings, index: int) -> str:
    return f"{quoted(e.choices[index])} ({percent(e.probabilities[index])})"
