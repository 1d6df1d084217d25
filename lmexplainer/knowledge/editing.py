"""A graph with some facts added or removed. It equals the graph of a file with the same edit."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .graph import KnowledgeGraph, Triple
from .grounding import ground_choice
from .naming import all_spellings, concepts_named, relation_named, require_triples
from .relations import GROUP_OF
from .store import NameIndex, Triples, build_store, hash_base_names, index_names, is_conceptnet

WITHOUT_LINKS = " (without some links)"  # ends the name of such a graph, by which tables know it


def edit_graph(
    kg: KnowledgeGraph, add: Sequence[Triple] = (), remove: Sequence[Triple] = ()
) -> KnowledgeGraph:
    """A new graph, held in memory. An added fact has weight 1.

    A removed fact goes with all its spellings, and a concept that is left with no fact goes too.
    """
    added = [_in_the_graphs_words(kg, triple) for triple in add]
    is_kept = np.ones(kg.num_edges, bool)
    for triple in remove:
        for index in require_triples(kg, triple):
            is_kept[all_spellings(kg, kg.triple(index))] = False
    return _rebuilt(kg, is_kept, added, kg.name.removesuffix(" (edited)") + " (edited)")


def without_links(kg: KnowledgeGraph, pairs: Iterable[tuple[str, str]]) -> KnowledgeGraph:
    """A copy of a graph in which no triple joins the two texts of any pair, in either direction.

    Train on it to learn whether a graph helps only by holding the facts that the questions were written from.

    Args:
        kg: a loaded graph.
        pairs: such as (a question's concept, one of its choices). Each text is grounded as a choice is.
    """
    if not isinstance(kg, KnowledgeGraph):
        raise ValueError(f"Give the result of lx.KnowledgeGraph.load, not {kg!r:.60}.")
    concepts_of, banned = cache(lambda text: ground_choice(kg, text)), set()
    for pair in pairs:
        if not isinstance(pair, tuple | list) or [type(text) for text in pair] != [str, str]:
            raise ValueError(f"A pair is two texts, such as ('milk', 'fridge'), not {pair!r:.60}.")
        for one, other in product(concepts_of(pair[0]), concepts_of(pair[1])):
            banned |= {one * kg.num_nodes + other, other * kg.num_nodes + one}
    is_kept = ~np.isin(kg.head.astype(np.int64) * kg.num_nodes + kg.tail, list(banned))
    return _rebuilt(kg, is_kept, [], kg.name + WITHOUT_LINKS)


def _in_the_graphs_words(kg: KnowledgeGraph, triple: Triple) -> Triple:
    """Where the graph has "penguin", that is what "A Penguin" means. Any other name is new."""

    def spelling(name: str) -> str:
        found = concepts_named(kg, name)
        return kg.concept(found[0]) if found else name

    head, relation, tail = spelling(triple[0]), relation_named(kg, triple[1]), spelling(triple[2])
    if head == tail:
        raise ValueError(f"{triple!r} joins a concept to itself. A fact needs two different concepts.")
    if relation is None and (near := get_close_matches(triple[1], {*kg.relations, *GROUP_OF}, 3, 0.8)):
        raise ValueError(f"There is no relation {triple[1]!r}. The nearest: {', '.join(near)}.")
    return head, relation or triple[1], tail


def _rebuilt(kg: KnowledgeGraph, is_kept: np.ndarray, added: list[Triple], name: str) -> KnowledgeGraph:
    if not added and not is_kept.any():
        raise ValueError("That would remove every fact. Keep at least one.")
    head, relation, tail, weight = (column[is_kept] for column in (kg.head, kg.relation, kg.tail, kg.weight))
    heads, verbs, tails = (pa.array([triple[part] for triple in added], pa.string()) for part in range(3))

    # Concepts and relations are numbered alphabetically, so a new or a lost name shifts those after it.
    names, new_id = _renumbered(kg.names, [head, tail], pa.concat_arrays([heads, tails]))
    relations, new_relation = _renumbered(pa.array(kg.relations), [relation], verbs)
    triples = Triples(new_id.take(head), new_relation.take(relation), new_id.take(tail), weight)
    if added:  # a removal leaves the others in order
        new = _places(heads, names), _places(verbs, relations), _places(tails, names), np.ones(len(added))
        triples = Triples(*map(np.concatenate, zip(triples, new, strict=True))).sorted_and_distinct()

    # Indexing all of ConceptNet's names takes seconds, so only the new ones are.
    is_new = np.ones(len(names), bool)
    is_new[new_id[new_id >= 0]] = False
    new_names = names.filter(is_new).to_pylist()
    relation_counts = triples.count_relations(relations.to_pylist())
    is_like_conceptnet = is_conceptnet(relation_counts, len(names))
    if kg.is_conceptnet == is_like_conceptnet and names.equals(kg.names):
        index = kg.index
    elif kg.is_conceptnet and is_like_conceptnet:
        index = _merged(kg.index, new_id, index_names(new_names, False), np.flatnonzero(is_new))
    else:
        index = index_names(names.to_pylist(), with_base_forms=not is_like_conceptnet)

    edited = KnowledgeGraph(build_store(names, relation_counts, triples, index), name)
    edited.base_names = np.empty(len(names), np.uint64)
    edited.base_names[~is_new] = kg.base_names[new_id >= 0]
    edited.base_names[is_new] = hash_base_names(new_names)
    return edited


def _renumbered(old_names: pa.Array, used: list[np.ndarray], added: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The sorted names that are `used` or `added`, and each old name's place among them, or -1."""
    is_used = np.zeros(len(old_names), bool)
    for ids in used:
        is_used[ids] = True
    names, places = old_names.filter(is_used), np.arange(is_used.sum())
    if len(added):
        known = names.filter(pc.is_in(names, added))
        names = pa.concat_arrays([names, pc.unique(added.filter(pc.invert(pc.is_in(added, known))))])
        order = pc.sort_indices(names).to_numpy()
        names, places = names.take(order), np.flatnonzero(order < len(places))
    new_id = np.full(len(old_names), -1, np.int32)
    new_id[is_used] = places
    return names, new_id


def _places(wanted: pa.Array, names: pa.Array) -> np.ndarray:
    rows = np.flatnonzero(pc.is_in(names, wanted).to_numpy(zero_copy_only=False))  # no table of every name
    return rows[pc.index_in(wanted, names.take(rows)).to_numpy()]


def _merged(old: NameIndex, old_ids: np.ndarray, new: NameIndex, new_ids: np.ndarray) -> NameIndex:
    """One index from two. The ids say what each one's concepts are now numbered, or -1 if they are gone."""
    places = old.hashes.searchsorted(new.hashes)
    hashes = np.insert(old.hashes, places, new.hashes)
    concepts = np.insert(old_ids.take(old.concepts), places, new_ids[new.concepts])
    return NameIndex(hashes[concepts >= 0], concepts[concepts >= 0], max(old.longest_name, new.longest_name))
