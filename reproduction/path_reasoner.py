"""An explainer in the style of PathReasoner (Zhan et al. 2022), whose code is not public.

Our KagNet serves: it too answers from the paths between question and choice, and learns to weigh them.
"""

import copy
from itertools import pairwise

import torch
from torch import Tensor
from torch_geometric.utils import softmax

from lmexplainer.knowledge.element_graph import ElementGraph
from lmexplainer.knowledge.paths import ConceptPath
from lmexplainer.models.baselines.kagnet import KagNet
from lmexplainer.models.baselines.structure import Paths, concept_pairs
from lmexplainer.models.gat.evidence import GraphEvidence
from lmexplainer.models.gat.graph_batch import GraphBatch, GraphTables, collate_graphs


def weighted_paths(evidence: GraphEvidence, choice: int) -> list[tuple[ConceptPath, float]]:
    """The paths that a KagNet on the CPU reads for a choice, each with its weight, the heaviest first."""
    reader, tables = evidence.model.network.reader, evidence.model.builder.collator.tables
    assert isinstance(reader, KagNet) and tables is not None
    graph, kg = evidence.graphs[choice], evidence.kg
    by_length, weights = _path_weights(
        reader, collate_graphs([graph], tables), evidence.output.text[[choice]]
    )

    paths, triple_of = [], _triples_by_edge(graph, tables)
    for of_length in by_length:
        in_graph = of_length.nodes - 1  # a batch's first node is the context node
        for nodes, relations in zip(in_graph.tolist(), of_length.relations.tolist(), strict=True):
            stops = [kg.concept(graph.concepts[node]) for node in nodes]
            edges = zip(pairwise(nodes), relations, strict=True)
            paths.append(ConceptPath(stops, [kg.triple(triple_of[edge]) for edge in edges]))
    return sorted(zip(paths, weights.tolist(), strict=True), key=lambda pair: -pair[1])


@torch.no_grad()
def _path_weights(reader: KagNet, graphs: GraphBatch, text: Tensor) -> tuple[list[Paths], Tensor]:
    """A path weighs its attention within its pair of concepts, times that pair's attention."""
    by_length, encodings = [], []
    seen: dict[str, Tensor] = {}

    def encode(h: Tensor, paths: Paths) -> Tensor:
        encoded = reader.encode(h, paths)
        is_ours = paths.nodes[:, 0] < len(graphs.node_types)  # a baseline adds a filler graph to its batch
        by_length.append(Paths(paths.nodes[is_ours], paths.relations[is_ours]))
        encodings.append(encoded[is_ours])
        return encoded

    # KagNet returns neither attention, so we watch a copy of it read, and note their inputs.
    watched = copy.deepcopy(reader)
    watched.encode = encode  # type: ignore[method-assign]
    watched.w_1.register_forward_hook(lambda _, inputs, output: seen.update(t=inputs[0], w_1_t=output))
    watched.w_2.register_forward_hook(lambda _, inputs, output: seen.update(w_2_s=output))
    (g,) = watched(graphs, text).vector

    pairs = torch.stack(concept_pairs(graphs), dim=1).tolist()
    ends = [[nodes[0], nodes[-1]] for paths in by_length for nodes in paths.nodes.tolist()]
    pair = torch.tensor([pairs.index(two) for two in ends], dtype=torch.long)  # [paths]
    paths = torch.cat(encodings)  # [paths, 2 * dim]
    t, w_1_t, w_2_s = (seen[name][: len(pairs)] for name in ("t", "w_1_t", "w_2_s"))  # a row for each pair
    alpha = softmax(
        (w_1_t[pair] * paths).sum(1) / paths.size(1) ** 0.5, pair, num_nodes=len(pairs)
    )  # [paths]
    beta = ((w_2_s * t).sum(1) / t.size(1) ** 0.5).softmax(0)  # [pairs]
    weights = alpha * beta[pair]
    torch.testing.assert_close(weights @ paths, g[: paths.size(1)], atol=1e-4, rtol=0)  # they are its own
    return by_length, weights


def _triples_by_edge(graph: ElementGraph, tables: GraphTables) -> dict[tuple[tuple[int, int], int], int]:
    """For ((sender, receiver), relation) as the network sees an edge, the id of a true triple."""
    triple_of = {}
    for head, triple, tail in graph.edges.tolist():
        ends, relation = (
            (tail, head) if tables.flipped[triple] else (head, tail),
            int(tables.relation[triple]),
        )
        triple_of[ends, relation] = triple_of[ends[::-1], relation + tables.num_relations] = triple
    return triple_of
