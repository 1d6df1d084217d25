"""Which of the measurements are worth telling. The words and the picture both keep to these."""

from collections.abc import Sequence

import numpy as np

from ..explain.findings import Fact, Findings, Margin
from ..knowledge.words import base_words, content_words

WORTH_TELLING = 0.4  # in log-odds: a change of the odds by half
_STANDS_OUT = 1.5  # a word's effect, as a multiple of that of the strongest word not named


def told_facts(e: Findings, choice: int) -> list[Fact]:
    """The facts of a choice that the words and the picture show: all of them, or none if they do little."""
    is_decisive = choice == e.answer and other_answer(e, e.support[choice].probabilities_without)
    return e.facts[choice] if is_decisive or e.support[choice].effect >= WORTH_TELLING else []


def told_objection(e: Findings, choice: int) -> Fact | None:
    """The fact against a choice, if it decides the answer, or names the choice and does much."""
    if not (fact := e.support[choice].against):
        return None
    is_decisive = choice != e.answer and other_answer(e, fact.probabilities_without)
    does_much = -fact.effect >= max(WORTH_TELLING, e.support[choice].effect / 2)
    return fact if is_decisive or (does_much and is_about(fact, e.choices[choice])) else None


def other_answer(e: Findings, probabilities: Sequence[float]) -> str | None:
    choice = e.choices[np.argmax(probabilities)]
    return None if choice == e.choices[e.answer] else choice


def is_about(fact: Fact, text: str) -> bool:
    """Whether it shares a word with a choice, or with a question."""
    head, _, tail = fact.triple
    return bool((content_words(text) or set(base_words(text))) & set(base_words(f"{head} {tail}")))


def key_words(e: Findings, margin: Margin, most: int = 2) -> list[str]:
    """The fewest words that stand out for the answer against a rival. Any other may mean nothing."""
    effects = [effect for _, effect in margin.words] + [0.0] * 3
    for count in range(1, most + 1):
        each_stands_out = effects[count - 1] >= max(WORTH_TELLING, _STANDS_OUT * effects[count])
        if each_stands_out and sum(effects[:count]) >= margin.wording / 3:
            return sorted((word for word, _ in margin.words[:count]), key=e.question.find)
    return []
