"""The edges, concept pairs and paths of a batch of element-graphs, as rows of indices."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...knowledge.element_graph import ANSWER, CONTEXT, QUESTION
from ..gat.graph_batch import GraphBatch


class Edges(NamedTuple):
    sender: Tensor
    relation: Tensor  # of R relations, r + R is r's inverse
    receiver: Tensor  # sorted


class Paths(NamedTuple):
    """Paths of one length."""

    nodes: Tensor  # [paths, hops + 1], from a question concept to an answer concept
    relations: Tensor  # [paths, hops]


def concept_edges(graphs: GraphBatch, num_relations: int) -> Edges:
    """The triples and their inverses, without self-loops or the context node's links.

    Triples that differ only within a group of relations make one edge.
    """
    edge_type = graphs.kinds[graphs.edge_kind, 0]
    per_direction = num_relations + 2  # the relations, and the context node's two links
    direction, relation = edge_type // per_direction, edge_type % per_direction  # direction 2 is the loop
    is_triple = (direction < 2) & (relation < num_relations)
    rows = torch.stack([graphs.receiver, edge_type, graphs.sender])  # [3, edges]
    differs_from_previous = (rows.diff() != 0).any(0)  # the batch's order puts repeats side by side
    is_triple[1:] &= differs_from_previous
    relation = relation + direction * num_relations
    return Edges(graphs.sender[is_triple], relation[is_triple], graphs.receiver[is_triple])


def nodes_of_type(graphs: GraphBatch, node_type: int) -> Tensor:
    return torch.nonzero(graphs.node_types == node_type)[:, 0]


def concept_nodes(graphs: GraphBatch) -> Tensor:
    return torch.nonzero(graphs.node_types != CONTEXT)[:, 0]


def concept_pairs(graphs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Each question concept with each answer concept of its graph, sorted."""
    question, answer = nodes_of_type(graphs, QUESTION), nodes_of_type(graphs, ANSWER)
    left, right = matches(graphs.graph_of[question], graphs.graph_of[answer])
    return question[left], answer[right]


def question_to_answer_paths(graphs: GraphBatch, edges: Edges, hops: int) -> list[Paths]:
    """For each length from 1 to `hops`, the paths that visit no concept twice."""
    # Paths grow backwards from the answer's end, which has fewer concepts. Each list has a column a step.
    nodes = [nodes_of_type(graphs, ANSWER)]
    relations: list[Tensor] = []
    found = []
    for _ in range(hops):
        path, edge = matches(nodes[0], edges.receiver)  # each path, with each edge into its first node
        is_new = (edges.sender[edge] != torch.stack(nodes)[:, path]).all(0)
        path, edge = path[is_new], edge[is_new]
        nodes = [edges.sender[edge], *(column[path] for column in nodes)]
        relations = [edges.relation[edge], *(column[path] for column in relations)]
        is_whole = graphs.node_types[nodes[0]] == QUESTION
        found.append(Paths(torch.stack(nodes, dim=1)[is_whole], torch.stack(relations, dim=1)[is_whole]))
    return found


def matches(keys: Tensor, sorted_keys: Tensor) -> tuple[Tensor, Tensor]:
    """A join: every (i, j) with keys[i] == sorted_keys[j]."""
    first = torch.searchsorted(sorted_keys, keys)  # [keys]: where each key's run of matches begins
    counts = torch.searchsorted(sorted_keys, keys, right=True) - first
    i = torch.repeat_interleave(counts)  # [matches]: counts of 2, 0, 1 give 0, 0, 2
    earlier_matches = counts.cumsum(0) - counts
    place_in_run = torch.arange(len(i), device=keys.device) - earlier_matches[i]
    return i, first[i] + place_in_run
