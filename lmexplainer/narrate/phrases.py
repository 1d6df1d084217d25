"""Triples and lists as English."""

import re
from collections.abc import Sequence

from ..knowledge.graph import Triple


def relation_words(relation: str) -> str:
    """UsedFor as "used for", and may_treat as "may treat"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", relation).lower()


def quoted(text: str) -> str:
    return f"“{text}”"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def path_arrows(stops: Sequence[str], path: Sequence[Triple]) -> str:
    """eye –used for→ see ←related to– reading: in walking order, with each triple's own direction."""
    text = stops[0]
    for stop, (_, relation, tail) in zip(stops[1:], path, strict=True):
        words = relation_words(relation)
        text += f" –{words}→ {stop}" if tail == stop else f" ←{words}– {stop}"
    return text


def percent(probability: float) -> str:
    return "under 1%" if probability < 0.005 else "over 99%" if probability >= 0.995 else f"{probability:.0%}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:] if text.split()[0].islower() else text  # "iPhone" stays


def wording_that(words: Sequence[str], verb: str) -> str:
    """A subject and its verb, as in "the word “friends” favours"."""
    named = listed([quoted(word) for word in words])
    if len(words) > 1:
        return f"the words {named} {verb}"
    return f"the word {named} {verb}s" if words else f"the question's wording {verb}s"
