"""The default narrator: short sentences that claim only what was measured.

docs/explanations.md lists each kind of sentence, and when it is said.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ..explain.findings import Fact, Findings, Narration
from .grammar import asks_for_a_denial, fact_sentence, negation_in
from .phrases import capitalised, listed, percent, quoted, wording_that
from .rivals import why_not
from .selection import key_words, other_answer, rules_out, told_facts, told_objection

_COUNTS = dict(
    enumerate(["one fact", "two facts", "three facts", "four facts", "five facts", "six facts"], 1)
)
_Told = TypeVar("_Told", bound=Findings)


def narrate(e: _Told) -> _Told:
    text = why(e)
    cited = [element.concept for element in e.reason_elements if element.concept in text]
    return replace(e, why=text, why_not="\n".join(why_not(e)), narration=Narration(cited=cited))


def why(e: Findings) -> str:
    answer, facts = e.choices[e.answer], told_facts(e, e.answer)
    opening = f"{capitalised(answer)} ({percent(e.probabilities[e.answer])}),"
    sentences = [opening, _from_its_facts(e, facts) if facts else _without_facts_of_its_own(e)]
    as_support = [fact for fact in facts if not any(rules_out(e, fact, one.choice) for one in e.margins)]
    negations = [words for fact in as_support if (words := negation_in(fact.triple[1]))]
    if negations and not asks_for_a_denial(e.question):
        sentences.append(f"Take care: the model counts a negative fact ({quoted(negations[0])}) as support.")
    if objection := told_objection(e, e.answer):
        sentences.append(f"It wins although one fact counts against it: {fact_sentence(objection.triple)}.")
    if e.choices.count(answer) > 1:
        sentences.append("The answer is listed more than once, which splits its probability.")
    if e.ranking == "attention" and e.reason_elements:
        attended = listed([quoted(element.concept) for element in e.reason_elements[:3]])
        sentences.append(f"The model paid most attention to {attended}.")
    return " ".join(sentences)


def _from_its_facts(e: Findings, facts: list[Fact]) -> str:
    support, them = e.support[e.answer], "it" if len(facts) == 1 else "them"
    back_each_other = len(facts) > 1 and support.effect > 1.5 * sum(fact.effect for fact in facts)
    count = _COUNTS[len(facts)] + (" that back each other up" if back_each_other else "")
    said = f"{count}: {_sentences(facts)}."
    if other := other_answer(e, support.probabilities_without):
        return f"mainly because of {said} Without {them}, the model would choose {other}."
    left = percent(support.probabilities_without[e.answer])
    if e.graph_changed_answer:
        rest = f"though the wording alone favours {e.choices[e.answer_without_graph]}"
    else:
        rest = f"since {_wording_points(e)} to it too"
    return f"helped by {said} Without {them}, this answer would still win ({left}), {rest}."


def _without_facts_of_its_own(e: Findings) -> str:
    points = _wording_points(e)
    if e.graph is None:
        return f"because {points} to it. This model reads no graph."
    if (fact := e.deciding_fact) and (other := other_answer(e, fact.probabilities_without)):
        return (
            f"tipped by one fact: {fact_sentence(fact.triple)}. Without it, the model would choose {other}."
        )
    if e.graph_changed_answer:
        other = e.choices[e.answer_without_graph]
        return f"for no clear reason: no fact that we tried matters much, and the wording favours {other}."
    bare = percent(e.probabilities_without_graph[e.answer])
    return f"because {points} to it. With no facts at all, the model gives the same answer ({bare})."


def _wording_points(e: Findings) -> str:
    """Against the rival that comes closest when the graphs are emptied."""
    closest = min(e.margins, key=lambda margin: margin.wording)
    return wording_that(key_words(e, closest), "point")


def _sentences(facts: Sequence[Fact]) -> str:
    *first, last = [fact_sentence(fact.triple) for fact in facts]
    return f"{', '.join(first)}, and {last}" if first else last
