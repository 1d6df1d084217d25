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
    direction, relation = edge_type // (num_relations + 2), edge_type % (num_relations + 2)
    is_triple = (direction < 2) & (relation < num_relations)
    rows = torch.stack([graphs.receiver, edge_type, graphs.sender])
    is_triple[1:] &= (rows.diff() != 0).any(0)  # the batch's order puts repeats side by side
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
    nodes = nodes_of_type(graphs, ANSWER)[:, None]  # grown from the answer's end, which has fewer concepts
    relations, found = nodes[:, :0], []
    for _ in range(hops):
        path, edge = matches(nodes[:, 0].contiguous(), edges.receiver)
        is_new = (edges.sender[edge, None] != nodes[path]).all(1)
        path, edge = path[is_new], edge[is_new]
        nodes = torch.cat([edges.sender[edge, None], nodes[path]], dim=1)
        relations = torch.cat([edges.relation[edge, None], relations[path]], dim=1)
        is_whole = graphs.node_types[nodes[:, 0]] == QUESTION
        found.append(Paths(nodes[is_whole], relations[is_whole]))
    return found


def matches(keys: Tensor, sorted_keys: Tensor) -> tuple[Tensor, Tensor]:
    """A join: every (i, j) with keys[i] == sorted_keys[j]."""
    first = torch.searchsorted(sorted_keys, keys)
    counts = torch.searchsorted(sorted_keys, keys, right=True) - first
    left = torch.repeat_interleave(counts)
    return left, torch.arange(len(left), device=keys.device) + (first + counts - counts.cumsum(0))[left]
