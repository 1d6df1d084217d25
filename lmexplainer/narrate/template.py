"""The default narrator: short sentences that claim only what was measured.

docs/explanations.md lists each kind of sentence, and when it is said.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..explain.findings import Fact, Findings, Margin, Narration
from ..knowledge.words import base_words, content_words
from .grammar import fact_sentence, likewise_sentence, negation_in
from .phrases import listed, percent, quoted

WORTH_TELLING = 0.4  # in log-odds: a change of the odds by half
NEAR_TIE = 1.5  # the answer's probability, as a multiple of a rival's
_STANDS_OUT = 1.5  # the first word's effect, as a multiple of the second's
_COUNTS = dict(
    enumerate(["one fact", "two facts", "three facts", "four facts", "five facts", "six facts"], 1)
)
_PLURALS = {"fact gives it": "fact gives them", "it has only": "they have only", " that too": " those too"}
_Told = TypeVar("_Told", bound=Findings)


def narrate(e: _Told) -> _Told:
    text = why(e)
    cited = [element.concept for element in e.reason_elements if element.concept in text]
    return replace(e, why=text, why_not="\n".join(why_not(e)), narration=Narration(cited=cited))


def told_facts(e: Findings, choice: int) -> list[Fact]:
    """The facts of a choice that the words and the picture show: all of them, or none if they do little."""
    is_decisive = choice == e.answer and _other_answer(e, e.support[choice].probabilities_without)
    return e.facts[choice] if is_decisive or e.support[choice].effect >= WORTH_TELLING else []


def told_objection(e: Findings, choice: int) -> Fact | None:
    """The fact against a choice, if it decides the answer, or names the choice and does much."""
    if not (fact := e.support[choice].against):
        return None
    is_decisive = choice != e.answer and _other_answer(e, fact.probabilities_without)
    does_much = -fact.effect >= max(WORTH_TELLING, e.support[choice].effect / 2)
    return fact if is_decisive or (does_much and _is_about(fact, e.choices[choice])) else None


def why(e: Findings) -> str:
    answer, facts = e.choices[e.answer], told_facts(e, e.answer)
    opening = f"{capitalised(answer)} ({percent(e.probabilities[e.answer])}),"
    sentences = [opening, _from_its_facts(e, facts) if facts else _without_facts_of_its_own(e)]
    if negations := [words for fact in facts if (words := negation_in(fact.triple[1]))]:
        sentences.append(f"Take care: the model counts a negative fact ({quoted(negations[0])}) as support.")
    if objection := told_objection(e, e.answer):
        sentences.append(f"It wins although one fact counts against it: {fact_sentence(objection.triple)}.")
    if e.choices.count(answer) > 1:
        sentences.append("The answer is listed more than once, which splits its probability.")
    if e.ranking == "attention" and e.reason_elements:
        attended = listed([quoted(element.concept) for element in e.reason_elements[:3]])
        sentences.append(f"The model paid most attention to {attended}.")
    return " ".join(sentences)


def why_not(e: Findings) -> list[str]:
    """A line for each reason, the closest rival first. Rivals that lose for the same reason share one."""
    lines, rivals_by_reason = [], defaultdict(list)
    closest_first = sorted(e.margins, key=lambda margin: -e.probabilities[margin.choice])
    for margin in {e.choices[margin.choice]: margin for margin in closest_first}.values():  # no name twice
        name, probability = e.choices[margin.choice], e.probabilities[margin.choice]
        if name == e.choices[e.answer]:
            lines.append(f"{capitalised(name)} ({percent(probability)}) repeats the answer.")
        elif e.probabilities[e.answer] < NEAR_TIE * probability:
            backing = f"{capitalised(_backing(e, margin.choice))}." if e.graph else ""
            lines.append(
                f"Nearly {name} ({percent(probability)}): the two are almost tied. {backing}".strip()
            )
        else:
            rivals_by_reason[_loses_because(e, margin)].append(margin.choice)
    for reason, rivals in rivals_by_reason.items():
        shares = [percent(e.probabilities[rival]) for rival in rivals]
        share = f"{shares[0]} each" if len(shares) > 1 and len(set(shares)) == 1 else ", ".join(shares)
        if len(rivals) > 1:
            for singular, plural in _PLURALS.items():
                reason = reason.replace(singular, plural)
        names = listed([e.choices[rival] for rival in rivals], last="or")
        lines.append(f"Not {names} ({share}): {reason}.")
    return lines


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:] if text.split()[0].islower() else text  # "iPhone" stays


def _from_its_facts(e: Findings, facts: list[Fact]) -> str:
    support, them = e.support[e.answer], "it" if len(facts) == 1 else "them"
    back_each_other = len(facts) > 1 and support.effect > 1.5 * sum(fact.effect for fact in facts)
    count = _COUNTS[len(facts)] + (" that back each other up" if back_each_other else "")
    said = f"{count}: {_sentences(facts)}."
    if other := _other_answer(e, support.probabilities_without):
        return f"mainly because of {said} Without {them}, the model would choose {other}."
    left = percent(support.probabilities_without[e.answer])
    if e.graph_changed_answer:
        rest = f"though the wording alone favours {e.choices[e.answer_without_graph]}"
    else:
        rest = f"since {_wording(_closest(e))} also points to it"
    return f"helped by {said} Without {them}, it would still win ({left}), {rest}."


def _without_facts_of_its_own(e: Findings) -> str:
    wording = _wording(_closest(e))
    if e.graph is None:
        return f"because {wording} points to it. This model reads no graph."
    if (fact := e.deciding_fact) and (other := _other_answer(e, fact.probabilities_without)):
        return (
            f"tipped by one fact: {fact_sentence(fact.triple)}. Without it, the model would choose {other}."
        )
    if e.graph_changed_answer:
        other = e.choices[e.answer_without_graph]
        return f"for no clear reason: no fact that we tried matters much, and the wording favours {other}."
    bare = percent(e.probabilities_without_graph[e.answer])
    return f"because {wording} points to it. With no facts at all, the model gives the same answer ({bare})."


def _loses_because(e: Findings, margin: Margin) -> str:
    answer, facts = e.choices[e.answer], _facts_about(e, margin.choice)
    by_wording = f"{_wording(margin)} favours {answer}"
    if e.graph is None:
        return by_wording
    backing, has_facts = _backing(e, margin.choice), bool(facts)
    if facts and (word := _key_word(margin)) and set(base_words(word)) <= set(base_words(facts[0].triple[0])):
        by_wording = (
            f"the model ties the word {quoted(word)} more closely to {answer}"  # it is in the fact too
        )
    if objection := told_objection(e, margin.choice):
        against = f"one fact counts against it: {fact_sentence(objection.triple)}"
        if -objection.effect >= margin.wording:
            return f"{backing}, but {against}" if has_facts else against
    if margin.wording >= margin.graph:
        return f"{backing}, {'but' if has_facts else 'and'} {by_wording}"
    if has_facts:
        return f"{backing}, but the facts as a whole count more for {answer}"
    if margin.wording <= -WORTH_TELLING:
        return f"the wording fits, but {backing}"
    return backing


def _backing(e: Findings, rival: int) -> str:
    """What speaks for a rival."""
    if not told_facts(e, rival):
        return "no fact gives it real support"
    if not (facts := _facts_about(e, rival)):
        return "it has only indirect support"
    head, relation, tail = facts[0].triple
    if negation_in(relation):
        return f"the model takes a negative fact as support ({fact_sentence(facts[0].triple)})"
    if base_words(tail) == base_words(e.choices[rival]):
        for fact in told_facts(e, e.answer):  # in the answer's spelling, so that rivals can share a line
            is_alike = fact.triple[1] == relation and base_words(fact.triple[0]) == base_words(head)
            if is_alike and (sentence := likewise_sentence(fact.triple[0], relation)):
                return sentence
    return fact_sentence(facts[0].triple)


def _facts_about(e: Findings, choice: int) -> list[Fact]:
    return [fact for fact in told_facts(e, choice) if _is_about(fact, e.choices[choice])]


def _is_about(fact: Fact, choice: str) -> bool:
    """Whether it shares a word with the choice. Any other fact, cited alone, would puzzle a reader."""
    head, _, tail = fact.triple
    return bool((content_words(choice) or set(base_words(choice))) & set(base_words(f"{head} {tail}")))


def _wording(margin: Margin) -> str:
    return f"the word {quoted(word)}" if (word := _key_word(margin)) else "the question's wording"


def _key_word(margin: Margin) -> str | None:
    """The word that most favours the answer over a rival, if it stands out. If not, it may mean nothing."""
    first, second, *_ = [effect for _, effect in margin.words] + [0.0, 0.0]
    stands_out = first >= max(WORTH_TELLING, margin.wording / 3, _STANDS_OUT * second)
    return margin.words[0][0] if stands_out else None


def _closest(e: Findings) -> Margin:
    """The rival that comes closest when the graphs are emptied."""
    return min(e.margins, key=lambda margin: margin.wording)


def _other_answer(e: Findings, probabilities: Sequence[float]) -> str | None:
    choice = e.choices[np.argmax(probabilities)]
    return None if choice == e.choices[e.answer] else choice


def _sentences(facts: Sequence[Fact]) -> str:
    *first, last = [fact_sentence(fact.triple) for fact in facts]
    return f"{', '.join(first)}, and {last}" if first else last
