"""From concepts and triples as a user types them to those of the graph."""

from difflib import SequenceMatcher, get_close_matches
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .graph import KnowledgeGraph, Triple
from .relations import SYMMETRIC, VERBS, canonical_relation, relation_key
from .store import hash_base_names
from .words import base_name, name_key, without_article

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
    head, relation, tail = base_name(triple[0]), triple[1], base_name(triple[2])
    return (tail, relation, head) if relation in SYMMETRIC and tail < head else (head, relation, tail)


def concepts_named(kg: KnowledgeGraph, name: str) -> list[int]:
    """Like `kg.find`, but "a penguin" finds "penguin" too."""
    return kg.find(name) or kg.find(" ".join(without_article(name.split())))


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
    found = _from_to(kg, heads, relation, tails)
    if not found and relation in SYMMETRIC:
        found = _from_to(kg, tails, relation, heads)
    if not found:
        nearest = ", ".join(map(repr, _near_triples(kg, triple)))
        remedy = f"The nearest: {nearest}." if nearest else "explainer.retrieved_facts lists real ones."
        raise ValueError(f"{kg.name} has no fact {triple!r}. {remedy}")
    return found


def all_spellings(kg: KnowledgeGraph, triple: Triple) -> list[int]:
    """The ids of all triples that have the `fact_key` of `triple`, in ascending order."""
    relation = relation_named(kg, triple[1])
    base_names = hash_base_names([triple[0], triple[2]])
    heads, tails = (np.flatnonzero(kg.base_names == base).tolist() for base in base_names)
    found = _from_to(kg, heads, relation, tails)
    if relation in SYMMETRIC:
        found += _from_to(kg, tails, relation, heads)
    return sorted(set(found))


def _from_to(kg: KnowledgeGraph, heads: list[int], relation: str | None, tails: list[int]) -> list[int]:
    found = []
    for head in heads:
        start, stop = kg.triple_starts[head : head + 2]
        found += (start + np.flatnonzero(np.isin(kg.tail[start:stop], tails))).tolist()
    return [index for index in found if kg.relations[kg.relation[index]] == relation]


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
