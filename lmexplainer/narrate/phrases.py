"""Triples and lists as English."""

import re
from collections.abc import Sequence

from ..knowledge.graph import Triple

_VERBS = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found at",
    "CapableOf": "can",
    "Causes": "causes",
    "CausesDesire": "makes one want",
    "CreatedBy": "is created by",
    "DefinedAs": "is defined as",
    "Desires": "wants",
    "DistinctFrom": "is distinct from",
    "Entails": "entails",
    "HasA": "has",
    "HasContext": "belongs to the field of",
    "HasFirstSubevent": "begins with",
    "HasLastSubevent": "ends with",
    "HasPrerequisite": "requires",
    "HasProperty": "is",
    "HasSubevent": "involves",
    "InstanceOf": "is an instance of",
    "IsA": "is a kind of",
    "LocatedNear": "is found near",
    "MadeOf": "is made of",
    "MannerOf": "is a way to",
    "MotivatedByGoal": "is done for",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "PartOf": "is part of",
    "ReceivesAction": "can undergo",
    "RelatedTo": "is related to",
    "SimilarTo": "is similar to",
    "Synonym": "means the same as",
    "UsedFor": "is used for",
}


def relation_words(relation: str) -> str:
    """UsedFor as "used for", and may_treat as "may treat"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", relation).lower()


def quoted(text: str) -> str:
    return f"“{text}”"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def path_sentence(path: Sequence[Triple]) -> str:
    """“eye” is used for “see”, which is related to “reading”."""
    text, last_tail = "", None
    for head, relation, tail in path:
        subject = ", which" if head == last_tail else f", and {quoted(head)}" if text else quoted(head)
        text += f"{subject} {_VERBS.get(relation) or relation_words(relation)} {quoted(tail)}"
        last_tail = tail
    return text


def path_arrows(stops: Sequence[str], path: Sequence[Triple]) -> str:
    """eye –used for→ see ←related to– reading: in walking order, with each triple's own direction."""
    text = stops[0]
    for stop, (_, relation, tail) in zip(stops[1:], path, strict=True):
        words = relation_words(relation)
        text += f" –{words}→ {stop}" if tail == stop else f" ←{words}– {stop}"
    return text


def percent(probability: float) -> str:
    return "under 1%" if probability < 0.005 else "over 99%" if probability >= 0.995 else f"{probability:.0%}"
