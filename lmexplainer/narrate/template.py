"""The default narrator. Each kind of sentence is a claim about measurements, and the tests check each."""

from dataclasses import replace
from typing import TypeVar

from ..explain.findings import Fact, Findings, Narration
from ..explain.odds import WORTH_TELLING, log_odds_of
from .checking import cited_concepts
from .phrases import cited, full_stop, listed, percent, quoted
from .rivals import why_not
from .selection import is_misread, told_facts

_GUESS = 0.25  # an answer is a guess until it is this far along the way from chance to certainty
_COUNTS = ["One fact", "Two facts", "Three facts", "Four facts", "Five facts", "Six facts"]
_CAVEAT = " ConceptNet is crowd-written and can be wrong."
_Told = TypeVar("_Told", bound=Findings)


def narrate(e: _Told) -> _Told:
    if e.probabilities_if_removed is None:  # an old file lacks some measurements, and keeps its own texts
        return e
    why, rejections = _why(e, e.probabilities_if_removed), why_not(e)
    if _cites_conceptnet(e, why):
        why += _CAVEAT
    elif _cites_conceptnet(e, rejections):
        rejections += _CAVEAT
    return replace(e, why=why, why_not=rejections, narration=Narration(cited=cited_concepts(why, e)))


def _why(e: Findings, if_removed: list[float]) -> str:
    answer = f"{quoted(e.choices[e.answer])} ({percent(e.probabilities[e.answer])})"
    facts = told_facts(e, e.answer)
    if e.basis == "tie":
        tied = listed([quoted(name) for name in e.winners(e.probabilities)])
        sentences = [f"A tie: the model finds {tied} equally likely ({percent(max(e.probabilities))} each)."]
    elif e.basis == "facts":
        sentences = _from_facts(e, answer, facts, if_removed)
    else:
        sentences = _from_the_model(e, answer, facts, if_removed)

    if any(is_misread(e, fact, e.answer) for fact in facts):
        sentences.append("Take care: the model counts a negative fact as support.")
    if e.choices.count(e.choices[e.answer]) > 1:
        sentences.append("The answer is listed more than once, which splits its probability.")
    if e.ranking == "attention" and e.reason_elements:
        attended = listed([quoted(one.concept) for one in e.reason_elements[:3]])
        sentences.append(f"The model paid most attention to {attended}.")
    if e.cuts:
        sentences.append(full_stop(f"To fit its input, the model left out {listed(e.cuts)}"))
    return " ".join(sentences)


def _from_facts(e: Findings, answer: str, facts: list[Fact], if_removed: list[float]) -> list[str]:
    if not facts:
        return [
            f"The facts as a whole led the model to {answer}, though none that was tried stands out.",
            f"With no facts, {_other_outcome(e, e.probabilities_without_graph)}",
        ]
    count, named = _COUNTS[len(facts) - 1], full_stop("; ".join(map(cited, facts)))
    without, support = ("Without it", "supports") if len(facts) == 1 else ("Without them", "support")
    would_change = e.winners(if_removed) != e.winners(e.probabilities)
    if would_change and e.graph_changed_answer:
        return [f"{count} led the model to {answer}: {named}", f"{without}, {_other_outcome(e, if_removed)}"]

    left = percent(if_removed[e.answer])
    outcome = _other_outcome(e, if_removed) if would_change else f"this answer would still win ({left})."
    # The chart shows the effects of deletion alone. Where a removal does less, the reader needs the cause.
    fall = (log_odds_of(e.probabilities) - log_odds_of(if_removed))[e.answer]
    if fall <= max(0, e.support[e.answer].effect - WORTH_TELLING):
        opening = f"{without}, retrieval looks for others, and"
    elif would_change or left != percent(e.probabilities_without_graph[e.answer]):
        opening = "With only the other facts,"  # or it would seem to clash with the figure for no facts
    else:
        opening = f"{without},"
    return [f"{count} {support} {answer}: {named}", f"{opening} {outcome}"]


def _from_the_model(e: Findings, answer: str, facts: list[Fact], if_removed: list[float]) -> list[str]:
    if e.winners(if_removed) != e.winners(e.probabilities):  # its facts only make up for the others
        named = full_stop("; ".join(map(cited, e.facts[e.answer])))
        return [
            f"The facts pull both ways, and the model chose {answer}, as it does with no facts.",
            f"On its side: {named}",
            f"With only the other facts, {_other_outcome(e, if_removed)}",
        ]
    chance = 1 / len(e.choices)
    if e.probabilities[e.answer] < chance + _GUESS * (1 - chance):
        how = f"the model guessed {answer}, where chance is {percent(chance)}"
    else:
        how = f"the model chose {answer} from what it knew"
    opening = "No fact decided this:" if e.graph else "With no facts to read,"
    return [f"{opening} {how}.", *(full_stop(f"One fact agrees: {cited(fact)}") for fact in facts)]


def _other_outcome(e: Findings, probabilities: list[float]) -> str:
    winners = [quoted(name) for name in e.winners(probabilities)]
    if len(winners) > 1:
        return f"{listed(winners)} would tie."
    return full_stop(f"the model would choose {winners[0]}")


def _cites_conceptnet(e: Findings, text: str) -> bool:
    facts = [*e.retrieved, *(fact for facts in e.facts for fact in facts), *(s.against for s in e.support)]
    cites_the_graph = any(fact and not fact.is_own and fact.text in text for fact in facts)
    return cites_the_graph and "conceptnet" in (e.graph or "").casefold()
