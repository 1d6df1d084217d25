"""Which relation types the model tells apart, and how a graph's relations map onto them."""

from collections.abc import Sequence

import numpy as np

from .words import name_key

# The customary 17 groups of ConceptNet's relations. A star flips head and tail.
_GROUPS = {
    "RelatedTo": "SimilarTo Synonym",
    "Antonym": "DistinctFrom",
    "AtLocation": "LocatedNear",
    "CapableOf": "",
    "Causes": "CausesDesire *MotivatedByGoal",
    "CreatedBy": "",
    "Desires": "",
    "HasContext": "",
    "HasProperty": "",
    "HasSubevent": "HasFirstSubevent HasLastSubevent HasPrerequisite Entails MannerOf",
    "IsA": "InstanceOf DefinedAs",
    "MadeOf": "",
    "NotCapableOf": "",
    "NotDesires": "",
    "PartOf": "*HasA",
    "ReceivesAction": "",
    "UsedFor": "",
}
GROUP_OF = {
    member.lstrip("*"): (group, member.startswith("*"))
    for group, members in _GROUPS.items()
    for member in (group, *members.split())
}
SYMMETRIC = frozenset({"Antonym", "DistinctFrom", "LocatedNear", "RelatedTo", "SimilarTo", "Synonym"})

# How each relation is said.
VERBS = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found in",
    "CapableOf": "can",
    "Causes": "can lead to",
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
    "MotivatedByGoal": "is done for the sake of",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "NotHasProperty": "is not",
    "PartOf": "is part of",
    "ReceivesAction": "can be",
    "RelatedTo": "is related to",
    "SimilarTo": "is similar to",
    "Synonym": "means the same as",
    "UsedFor": "is used for",
}


def relation_key(name: str) -> str:
    """What all spellings of a relation share: "/r/IsA", "is_a" and "Is a" give "isa"."""
    name = name.strip().casefold().removeprefix("/r/").replace("’", "'")
    name = name.replace("can't", "cannot").replace("n't", " not")
    return name_key(name).replace(" ", "")


_RELATION_OF_KEY = {
    relation_key(spelling): relation for relation, verb in VERBS.items() for spelling in (relation, verb)
}


def canonical_relation(name: str) -> str:
    """ConceptNet's name for a relation: "can't" is "NotCapableOf". An unknown one comes back unchanged."""
    return _RELATION_OF_KEY.get(relation_key(name), name)


def relation_vocabulary(relations: Sequence[str]) -> list[str]:
    """What a model trained on a graph with these relations learns: the 17 groups, or the graph's own."""
    return list(_GROUPS) if set(relations) <= set(GROUP_OF) else list(relations)


def map_relations(
    relations: Sequence[str], vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """For each relation its index in `vocabulary` and whether it flips; then the names with no match.

    Those count as the vocabulary's first entry: RelatedTo, or the training graph's commonest relation.
    """
    index_of = {canonical_relation(name): index for index, name in enumerate(vocabulary)}
    index_of |= {name: index for index, name in enumerate(vocabulary)}
    indices, flips, unseen = np.zeros(len(relations), np.int32), np.zeros(len(relations), bool), []
    for place, relation in enumerate(relations):
        name = relation if relation in index_of else canonical_relation(relation)
        if name not in index_of:
            name, flips[place] = GROUP_OF.get(name, (name, False))
        if name not in index_of:
            unseen.append(relation)
        indices[place] = index_of.get(name, 0)
    return indices, flips, unseen
