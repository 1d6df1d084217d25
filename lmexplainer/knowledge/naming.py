"""From concepts and triples as a user types them to those of the graph."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .graph import KnowledgeGraph, Triple
from .relations import SYMMETRIC, VERBS, canonical_relation, relation_key
from .words import base_words, name_key

_ARTICLES = ("a", "an", "the")
_MOST_COMPARED = 3000  # triples, when looking for the nearest


def as_triple(given: Any) -> Triple:
    """Three texts, from a tuple, a list, or a fact of an explanation."""
    parts = getattr(given, "triple", given)
    is_three = isinstance(parts, tuple | list) and len(parts) == 3
    if not is_three or not all(isinstance(part, str) and part.strip() for part in parts):
        raise ValueError(
            f"A fact is (head, relation, tail), such as ('bee', 'CapableOf', 'fly'), not {given!r}. "
            "Give a list of such facts."
        )
    head, relation, tail = (" ".join(part.split()) for part in parts)
    return head, relation, tail


def fact_key(triple: Triple) -> Triple:
    """What all spellings of one fact share: knife and knives, or either direction of "is related to"."""
    head, relation, tail = triple
    head, tail = (" ".join(_without_article(base_words(name))) or name for name in (head, tail))
    return (tail, relation, head) if relation in SYMMETRIC and tail < head else (head, relation, tail)


def concepts_named(kg: KnowledgeGraph, name: str) -> list[int]:
    """Like `kg.find`, but "a penguin" finds "penguin" too."""
    return kg.find(name) or kg.find(" ".join(_without_article(name.split())))


def relation_named(kg: KnowledgeGraph, name: str) -> str | None:
    """The graph's or ConceptNet's relation: "NotCapableOf", "not capable of" and "cannot" are the same."""
    if name in kg.relations:
        return name
    own = {relation_key(relation): relation for relation in kg.relations}
    if relation_key(name) in own:
        return own[relation_key(name)]
    canonical = canonical_relation(name)
    return canonical if canonical in VERBS else None


def require_concepts(kg: KnowledgeGraph, name: str) -> list[int]:
    if not (concepts := concepts_named(kg, name)):
        nearest = ", ".join(repr(kg.concept(concept)) for concept in _near_concepts(kg, name))
        remedy = f"The nearest: {nearest}." if nearest else "Name it as an explanation shows it."
        raise ValueError(f"{kg.name} has no concept {name!r}. {remedy}")
    return concepts


def require_triples(kg: KnowledgeGraph, triple: Triple) -> list[int]:
    """The ids of the triples that `triple` names. If there is none, the error offers the nearest."""
    heads, tails = concepts_named(kg, triple[0]), concepts_named(kg, triple[2])
    relation = relation_named(kg, triple[1])
    between = _from_to(kg, heads, tails)
    found = [index for index in between if kg.relations[kg.relation[index]] == relation]
    if not found and relation in SYMMETRIC:
        found = [
            index for index in _from_to(kg, tails, heads) if kg.relations[kg.relation[index]] == relation
        ]
    if not found:
        nearest = ", ".join(map(repr, _near_triples(kg, triple)))
        remedy = f"The nearest: {nearest}." if nearest else "explainer.retrieved_facts lists real ones."
        raise ValueError(f"{kg.name} has no fact {triple!r}. {remedy}")
    return found


def spellings_of(kg: KnowledgeGraph, index: int) -> list[int]:
    """The triples that say the same as triple `index`, and share an end with it. It is one of them."""
    triple, ends = kg.triple(index), [kg.head[index], kg.tail[index]]
    is_near = (np.isin(kg.head, ends) | np.isin(kg.tail, ends)) & (kg.relation == kg.relation[index])
    return [
        other for other in np.flatnonzero(is_near).tolist() if fact_key(kg.triple(other)) == fact_key(triple)
    ]


def _from_to(kg: KnowledgeGraph, heads: Iterable[int], tails: list[int]) -> list[int]:
    outgoing = (index for head in heads for index in range(*kg.triple_starts[head : head + 2]))
    return [index for index in outgoing if kg.tail[index] in tails]


def _near_concepts(kg: KnowledgeGraph, name: str) -> list[int]:
    if found := concepts_named(kg, name):
        return found
    key, names = name_key(name), kg.names
    names = names.filter(pc.starts_with(names, key[:1], ignore_case=True))  # few typing errors come first
    by_key = {name_key(other): other for other in names.to_pylist()}
    return [concept for near in get_close_matches(key, by_key, 3, 0.7) for concept in kg.find(by_key[near])]


def _near_triples(kg: KnowledgeGraph, triple: Triple) -> list[Triple]:
    ends = _near_concepts(kg, triple[0]) + _near_concepts(kg, triple[2])
    shared_ends = np.isin(kg.head, ends).astype(int) + np.isin(kg.tail, ends)
    candidates = np.concatenate([np.flatnonzero(shared_ends == 2), np.flatnonzero(shared_ends == 1)])

    def nearness(index: int) -> tuple[int, float]:
        typed, real = (" ".join(one).casefold() for one in (triple, kg.triple(index)))
        return shared_ends[index], SequenceMatcher(None, typed, real).ratio()

    return [kg.triple(index) for index in sorted(candidates[:_MOST_COMPARED], key=nearness, reverse=True)[:3]]


def _without_article(words: list[str]) -> list[str]:
    return words[1:] if len(words) > 1 and words[0].casefold() in _ARTICLES else words
