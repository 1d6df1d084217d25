"""A graph with some facts added or removed. It equals the graph of a file with the same edit."""

import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .graph import KnowledgeGraph, Triple
from .grounding import ground_choice
from .naming import concepts_named, relation_named, require_triples, spellings_of
from .relations import GROUP_OF
from .store import NameIndex, build_store, index_names, needs_base_forms

WITHOUT_LINKS = " (without some links)"  # ends the name of such a graph, by which tables know it


def edit_graph(
    kg: KnowledgeGraph, add: Sequence[Triple] = (), remove: Sequence[Triple] = ()
) -> KnowledgeGraph:
    """A new graph, held in memory. An added fact has weight 1; a concept left with no fact goes too."""
    added = [_in_the_graphs_words(kg, triple) for triple in add]
    return _rebuilt(kg, _all_but(kg, remove), added, kg.name.removesuffix(" (edited)") + " (edited)")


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


def _rebuilt(kg: KnowledgeGraph, is_kept: np.ndarray, added: list[Triple], name: str) -> KnowledgeGraph:
    if not added and not is_kept.any():
        raise ValueError("That would remove every fact. Keep at least one.")

    # Concepts and relations are numbered alphabetically, so a new or a lost name shifts those after it.
    heads, relations, tails = (pa.array([triple[part] for triple in added], pa.string()) for part in range(3))
    old_ends = np.concatenate([kg.head[is_kept], kg.tail[is_kept]])
    names, new_id = _renumbered(kg.names, old_ends, pa.concat_arrays([heads, tails]))
    relation_names, new_relation = _renumbered(pa.array(kg.relations), kg.relation[is_kept], relations)
    kept = np.stack([new_id[kg.head], new_relation[kg.relation], new_id[kg.tail]])[:, is_kept]
    new = np.stack([_places(heads, names), _places(relations, relation_names), _places(tails, names)])

    triples = np.concatenate([kept, new], axis=1)
    weight = np.concatenate([kg.weight[is_kept], np.ones(len(added))])
    index = _updated_index(kg, names, relation_names.to_pylist(), new_id)
    store = build_store(names, relation_names.to_pylist(), triples, weight, index)
    return KnowledgeGraph(store, name)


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


def _all_but(kg: KnowledgeGraph, remove: Sequence[Triple]) -> np.ndarray:
    removed = [index for triple in remove for index in require_triples(kg, triple)]
    is_kept = np.ones(kg.num_edges, bool)
    is_kept[removed] = False
    if left := [kg.triple(other) for index in removed for other in spellings_of(kg, index) if is_kept[other]]:
        warnings.warn(
            f"The graph still says the same in other words. To lose the fact, also remove {left}.",
            stacklevel=4,
        )
    return is_kept


def _renumbered(old_names: pa.Array, used: np.ndarray, added: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The sorted names that are `used` or `added`, and each old name's place among them, or -1."""
    is_kept = np.bincount(used, minlength=len(old_names)) > 0
    is_kept |= pc.is_in(old_names, added).to_numpy(zero_copy_only=False)
    known = old_names.filter(pc.is_in(old_names, added))
    new_names = pc.unique(added.filter(pc.invert(pc.is_in(added, known))))
    unsorted = pa.concat_arrays([old_names.filter(is_kept), new_names])
    order = pc.sort_indices(unsorted).to_numpy()
    place = np.full(len(old_names), -1, np.int32)
    place[is_kept] = np.argsort(order, kind="stable")[: is_kept.sum()]
    return unsorted.take(order), place


def _places(wanted: pa.Array, names: pa.Array) -> np.ndarray:
    rows = np.flatnonzero(pc.is_in(names, wanted).to_numpy(zero_copy_only=False))  # no table of every name
    return rows[pc.index_in(wanted, names.take(rows)).to_numpy()]


def _updated_index(
    kg: KnowledgeGraph, names: pa.Array, relations: list[str], new_id: np.ndarray
) -> NameIndex:
    """Indexing all of ConceptNet's names takes seconds, so there only the new ones are indexed."""
    with_base_forms = needs_base_forms(relations, len(names))
    if with_base_forms or needs_base_forms(kg.relations, kg.num_nodes):
        return index_names(names.to_pylist(), with_base_forms)
    is_new = np.ones(len(names), bool)
    is_new[new_id[new_id >= 0]] = False
    of_new = index_names(names.filter(is_new).to_pylist(), with_base_forms=False)
    hashes = np.concatenate([kg.index.hashes, of_new.hashes])
    concepts = np.concatenate([new_id[kg.index.concepts], np.flatnonzero(is_new)[of_new.concepts]])
    order = np.argsort(hashes, kind="stable")
    order = order[concepts[order] >= 0]
    longest_name = max(kg.index.longest_name, of_new.longest_name)
    return NameIndex(hashes[order], concepts[order].astype(np.int32), longest_name)
