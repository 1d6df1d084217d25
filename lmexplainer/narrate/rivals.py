"""The "why not": for each rival, what speaks for it, and what outweighs that."""

from collections import defaultdict
from itertools import product

from ..explain.findings import Fact, Findings, Margin
from ..knowledge.words import base_words
from .grammar import CONTRASTS, asks_for_a_denial, fact_sentence, likewise_sentence, negation_in
from .phrases import capitalised, listed, percent, quoted, wording_that
from .selection import WORTH_TELLING, is_about, key_words, told_facts, told_objection

NEAR_TIE = 1.25  # the answer's probability, as a multiple of a rival's
_DISTANT = 0.02  # under this probability, any rival but the closest gets a shorter reason
_PLURALS = {
    "fact gives it": "fact gives them",
    "facts support it": "facts support them",
    "a fact supports it": "facts support them",
    "it is contrasted": "they are contrasted",
    "alone it is": "alone they are",
    "It loses": "They lose",
    " that too": " those too",
}


def why_not(e: Findings) -> list[str]:
    """A line for each reason, the closest rival first. Rivals that lose for the same reason share one."""
    lines, rivals_by_reason = [], defaultdict(list)
    closest_first = sorted(e.margins, key=lambda margin: -e.probabilities[margin.choice])
    for margin in {e.choices[margin.choice]: margin for margin in closest_first}.values():  # no name twice
        name, probability = e.choices[margin.choice], e.probabilities[margin.choice]
        if name == e.choices[e.answer]:
            lines.append(f"{capitalised(name)} ({percent(probability)}) repeats the answer.")
        elif e.probabilities[e.answer] < NEAR_TIE * probability:
            backing = f" {capitalised(_backing(e, margin.choice))}." if e.graph else ""
            tie = f"is almost tied with {e.choices[e.answer]}"
            lines.append(f"{capitalised(name)} ({percent(probability)}) {tie}.{backing}")
        else:
            is_distant = probability < _DISTANT and margin is not closest_first[0]
            rivals_by_reason[_loses_because(e, margin, is_distant)].append(margin.choice)
    for reason, rivals in rivals_by_reason.items():
        shares = [percent(e.probabilities[rival]) for rival in rivals]
        share = f"{shares[0]} each" if len(shares) > 1 and len(set(shares)) == 1 else ", ".join(shares)
        if len(rivals) > 1:
            for singular, plural in _PLURALS.items():
                reason = reason.replace(singular, plural)
        names = listed([e.choices[rival] for rival in rivals], last="or")
        lines.append(f"Not {names} ({share}): {reason}.")
    return lines


def _loses_because(e: Findings, margin: Margin, is_distant: bool) -> str:
    answer, facts = e.choices[e.answer], _direct_facts(e, margin.choice)
    words = key_words(e, margin, is_brief=is_distant)
    if e.graph is None:
        return _by_wording(answer, words, facts)
    backing = _backing(e, margin.choice, is_distant)
    if (objection := told_objection(e, margin.choice)) and -objection.effect >= margin.wording:
        against = f"one fact counts against it: {fact_sentence(objection.triple)}"
        return f"{backing}, but {against}" if facts else against
    if margin.wording >= margin.graph:
        return f"{backing}, {'but' if facts else 'and'} {_by_wording(answer, words, facts)}"
    if margin.wording >= WORTH_TELLING or is_distant:
        return f"{backing}, but the model gives the facts for {answer} more weight" if facts else backing
    bare = [percent(e.probabilities_without_graph[choice]) for choice in (margin.choice, e.answer)]
    place = "ahead" if margin.wording <= -WORTH_TELLING else "about level"
    start = f"on the wording alone it is {place} ({bare[0]} against {bare[1]})"
    if not facts:
        return f"{start}, but {backing}"
    return f"{backing}, and {start}. It loses only because the model weighs the link to {answer} more heavily"


def _by_wording(answer: str, words: list[str], facts: list[Fact]) -> str:
    if not words:
        return f"the wording as a whole favours {answer}"
    if facts and len(words) == 1 and is_about(facts[0], words[0]):
        # The word is in the rival's fact too, so "it favours the answer" would read as a contradiction.
        return f"the model ties the word {quoted(words[0])} more closely to {answer}"
    return f"{wording_that(words, 'favour')} {answer}"


def _backing(e: Findings, rival: int, is_distant: bool = False) -> str:
    """What speaks for a rival."""
    if not (facts := _direct_facts(e, rival)):
        return "only indirect facts support it" if told_facts(e, rival) else "no fact gives it real support"
    if sentence := _like_the_answers(e, facts[0], e.choices[rival]):
        return sentence
    if is_distant:
        return "a fact supports it too"
    sentence = fact_sentence(facts[0].triple)
    if negation_in(facts[0].triple[1]) and not asks_for_a_denial(e.question):
        return f"its best link is a negative fact ({sentence})"
    return sentence


def _like_the_answers(e: Findings, fact: Fact, rival: str) -> str | None:
    """As in "a toilet is found there too". The answer's spelling lets rivals share a line."""
    head, relation, tail = fact.triple
    for its_head, its_relation, its_tail in (one.triple for one in told_facts(e, e.answer)):
        if {relation, its_relation} <= CONTRASTS:  # these hold in both directions
            for name, (one, other) in product((its_head, its_tail), [(head, tail), (tail, head)]):
                if _same(one, name) and _same(other, rival):
                    return f"it is contrasted with {quoted(name)} too"
        elif relation == its_relation != "HasProperty" and _same(head, its_head) and _same(tail, rival):
            return likewise_sentence(its_head, relation)
    return None


def _same(one: str, other: str) -> bool:
    return base_words(one) == base_words(other)


def _direct_facts(e: Findings, choice: int) -> list[Fact]:
    """Those that name the choice, and something in the question. Any other would puzzle a reader."""
    texts = e.choices[choice], e.question
    return [fact for fact in told_facts(e, choice) if all(is_about(fact, text) for text in texts)]
