"""Which facts are worth telling. The words and the pictures both keep to these."""

import re

from ..explain.findings import Fact, Findings
from ..explain.odds import SMALLEST_EFFECT, WORTH_TELLING, log_odds_of
from ..knowledge.facts import mentions, relation_words, terms

_NEGATIVE = re.compile(
    r"(?i)\b(no|not|never|neither|cannot|unable|incapable|impossible|unlikely|least|lacks?|without"
    r"|avoids?|dislikes?|hates?|opposite|contrary|reverse|antonym|distinct)\b|n['’]t\b"
)


def told_facts(e: Findings, choice: int) -> list[Fact]:
    """All the facts that an answer rests on. Otherwise a choice's best fact, if a reader can follow it."""
    if choice == e.answer and e.basis != "model":
        return relied_on(e)
    facts = [fact for fact in facts_about(e, choice) if fact.is_own or mentions(fact, e.question)]
    if choice == e.answer:  # it is told as a fact that agrees
        facts = [fact for fact in facts if not is_misread(e, fact, choice)]
    best = max(facts, key=lambda fact: effect_on(e, fact, choice), default=None)
    return [best] if best and effect_on(e, best, choice) >= SMALLEST_EFFECT else []


def relied_on(e: Findings) -> list[Fact]:
    return e.facts[e.answer] if e.basis == "facts" else []


def told_objection(e: Findings, choice: int) -> Fact | None:
    """The fact that counts most against a choice. Models have quirks, so a reader must see why it does."""
    facts = [
        fact
        for fact in facts_about(e, choice)
        if _is_negative(fact)
        or (fact.is_own and mentions(fact, e.question) and not _names(e, fact, e.answer))
    ]
    worst = min(facts, key=lambda fact: effect_on(e, fact, choice), default=None)
    return worst if worst and effect_on(e, worst, choice) <= -WORTH_TELLING else None


def has_a_fact(e: Findings, choice: int) -> bool:
    """Whether facts help a choice, or one links it to the question, be it to no effect."""
    if not _own_words(e, choice) and any(mentions(fact, e.choices[choice]) for fact in e.retrieved):
        return True  # "city" beside "coastal city": the fact may be about either
    return bool(e.facts[choice]) or any(
        mentions(fact, e.question) or effect_on(e, fact, choice) >= SMALLEST_EFFECT
        for fact in facts_about(e, choice)
    )


def effect_on(e: Findings, fact: Fact, choice: int) -> float:
    """How far a choice's log-odds fall when the fact is deleted."""
    return float(log_odds_of(e.probabilities)[choice] - log_odds_of(fact.probabilities_without)[choice])


def is_misread(e: Findings, fact: Fact, choice: int) -> bool:
    """Whether a fact that helps a choice denies it, as "penguin cannot fly" does for "Which can fly?"."""
    asks_for_a_denial = _NEGATIVE.search(f"{e.question} {e.choices[choice]}")
    return bool(fact.triple) and _is_negative(fact) and _names(e, fact, choice) and not asks_for_a_denial


def facts_about(e: Findings, choice: int) -> list[Fact]:
    if not _own_words(e, choice):  # no fact can name "yes", so go by the effects alone
        rivals = " ".join(e.choices[:choice] + e.choices[choice + 1 :])
        on_the_question = [fact for fact in e.facts[choice] if mentions(fact, e.question)]
        return [fact for fact in on_the_question if not mentions(fact, rivals, but=e.choices[choice])]
    measured = filter(None, [*e.facts[choice], e.support[choice].against, *e.retrieved])
    return [fact for fact in measured if _names(e, fact, choice)]


def _names(e: Findings, fact: Fact, choice: int) -> bool:
    """By most of the choice's own words, since a long one shares some word with many facts."""
    words = _own_words(e, choice)
    return sum(mentions(fact, word) for word in words) > len(words) / 2


def _own_words(e: Findings, choice: int) -> set[str]:
    """Those that tell it apart: "red" in "red key", when the question or the answer has "key"."""
    words = terms(e.choices[choice]) - (set() if choice == e.answer else terms(e.choices[e.answer]))
    return words - terms(e.question) or words


def _is_negative(fact: Fact) -> bool:
    return bool(_NEGATIVE.search(relation_words(fact.triple[1]) if fact.triple else fact.text))
