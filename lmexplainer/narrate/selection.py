"""Which of the measurements are worth telling. The words and the picture both keep to these."""

from collections.abc import Sequence

import numpy as np

from ..explain.findings import Fact, Findings, Margin
from ..knowledge.naming import fact_key
from ..knowledge.words import base_words, content_words

WORTH_TELLING = 0.4  # in log-odds: a change of the odds by half
_STANDS_OUT = 1.5  # the first word's effect, as a multiple of the second's
# These only frame a question. Leaving one out breaks the sentence, which moves the scores for no good reason.
_FRAMING = frozenset(
    "called find form happen happens kind known likely place referred sort thing type used".split()  # noqa: SIM905
)


def told_facts(e: Findings, choice: int) -> list[Fact]:
    """The facts of a choice that the words and the picture show: all of them, or none if they do little."""
    is_decisive = choice == e.answer and other_answer(e, e.support[choice].probabilities_without)
    return e.facts[choice] if is_decisive or e.support[choice].effect >= WORTH_TELLING else []


def told_objection(e: Findings, choice: int) -> Fact | None:
    """The fact against a choice, if it decides the answer, or names the choice and does much."""
    if not (fact := e.support[choice].against):
        return None
    is_the_answers = any(fact_key(fact.triple) == fact_key(one.triple) for one in told_facts(e, e.answer))
    if is_the_answers and not rules_out(e, fact, choice):
        return None  # whatever carries the answer lowers every rival, and "why" has told it already
    is_decisive = choice != e.answer and other_answer(e, fact.probabilities_without)
    does_much = -fact.effect >= max(WORTH_TELLING, e.support[choice].effect / 2)
    return fact if is_decisive or (does_much and is_about(fact, e.choices[choice])) else None


def rules_out(e: Findings, fact: Fact, choice: int) -> bool:
    """Whether it is the fact against a rival, and names that rival and not the answer.

    "A penguin cannot fly" helps the sparrow in this way.
    """
    against = e.support[choice].against
    is_against = against is not None and fact_key(against.triple) == fact_key(fact.triple)
    return is_against and is_about(fact, e.choices[choice]) and not is_about(fact, e.choices[e.answer])


def other_answer(e: Findings, probabilities: Sequence[float]) -> str | None:
    choice = e.choices[np.argmax(probabilities)]
    return None if choice == e.choices[e.answer] else choice


def is_about(fact: Fact, text: str) -> bool:
    """Whether it shares a word with a choice, or with a question."""
    head, _, tail = fact.triple
    return bool((content_words(text) or set(base_words(text))) & set(base_words(f"{head} {tail}")))


def key_words(e: Findings, margin: Margin, is_brief: bool = False) -> list[str]:
    """The word that stands out for the answer against a rival; else, unless brief, the top two."""
    telling = [(word, effect) for word, effect in margin.words if word.casefold() not in _FRAMING]
    first, second, *_ = [effect for _, effect in telling] + [0.0, 0.0]
    if first >= max(WORTH_TELLING, margin.wording / 3, _STANDS_OUT * second):
        return [telling[0][0]]
    if not is_brief and second >= WORTH_TELLING / 2 and first + second >= margin.wording / 4:
        return sorted((word for word, _ in telling[:2]), key=e.question.find)
    return []
