from dataclasses import replace

import numpy as np
import pytest
import torch

from lmexplainer import Config
from lmexplainer.knowledge.element_graph import ANSWER, CONTEXT, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.gat_literal import literal_gat
from lmexplainer.models.gat.graph_batch import GraphTables, collate_graphs, num_edge_types
from lmexplainer.models.gat.graph_reader import GraphReader
from lmexplainer.models.gat.layer import GAT

CONFIG = Config(gat_dim=24, gat_layers=3, gat_heads=2)
RELATIONS = 3
# Triple t has relation t % 3, and the last three are flipped.
TABLES = GraphTables(torch.ones(1, 8), np.arange(6) % RELATIONS, np.arange(6) >= 3, RELATIONS)


def graph(node_types, edges):
    size = len(node_types)
    edges = np.array(edges, np.int32).reshape(-1, 3)
    return ElementGraph(
        np.zeros(size, int), np.int8(node_types), np.zeros(size), edges, np.ones((2, 8), "f2")
    )


def random_graphs(seed):
    generator = np.random.default_rng(seed)
    graphs = [graph([], [])]
    for size in (2, 7, 30):
        edges = generator.integers(0, [size, 6, size], (4 * size, 3))
        graphs.append(graph(generator.integers(0, 3, size), edges))
    return collate_graphs(graphs, TABLES)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("seed", "dim"), [(0, 24), (1, 32), (2, 24)])  # each head size has its own loop
def test_factored_equals_literal_in_outputs_and_gradients(fused, seed, dim):
    torch.manual_seed(seed)
    gat, graphs = GAT(replace(CONFIG, gat_dim=dim), RELATIONS), random_graphs(seed)
    h = torch.randn(len(graphs.node_types), dim, requires_grad=True)
    score, direction = torch.rand(len(h), 1, requires_grad=True), torch.randn_like(h)

    def outputs_and_gradients(out):
        return out, torch.autograd.grad((out * direction).sum(), [h, score, *gat.parameters()])

    ours = outputs_and_gradients(gat(h, score, graphs, fused=fused))
    literal = outputs_and_gradients(literal_gat(gat, h, score, graphs))
    torch.testing.assert_close(ours, literal, rtol=1e-3, atol=1e-4)
    assert all(gradient.abs().max() > 1e-3 for gradient in ours[1])


def test_edges_are_triples_context_links_their_inverses_and_self_loops():
    graphs = collate_graphs([graph([QUESTION, ANSWER, OTHER], [[0, 1, 2], [1, 5, 2]])], TABLES)
    types = graphs.kinds[graphs.edge_kind]
    edges = set(zip(graphs.sender.tolist(), types[:, 0].tolist(), graphs.receiver.tolist(), strict=True))
    forward = {(1, 1, 3), (3, 2, 2), (0, 3, 1), (0, 4, 2)}  # the second is flipped
    assert edges == forward | {(b, t + 5, a) for a, t, b in forward} | {(n, 10, n) for n in range(4)}
    assert graphs.node_types.tolist() == [CONTEXT, QUESTION, ANSWER, OTHER]
    assert torch.equal(types[:, 1:].T, graphs.node_types[torch.stack([graphs.sender, graphs.receiver])])
    assert num_edge_types(17) == 38 + 1


def test_the_reader_learns_to_count_paths_between_identical_nodes():
    def with_paths(count):
        edges = [[end, 0, 2 + bridge] for bridge in range(count) for end in (0, 1)]
        return graph([QUESTION, ANSWER] + [OTHER] * count, edges)

    torch.manual_seed(0)
    reader = GraphReader(CONFIG, 8, RELATIONS, 0)
    head = torch.nn.Linear(reader.dim, 1)

    def logits(counts):
        return head(reader(collate_graphs([with_paths(n) for n in counts], TABLES), None).vector)[:, 0]

    optimizer = torch.optim.Adam([*reader.parameters(), *head.parameters()], 1e-3)
    for _ in range(300):  # slow and long, or rounding decides the outcome
        optimizer.zero_grad()
        torch.nn.functional.softplus(-logits(range(1, 14, 2)).diff()).sum().backward()
        optimizer.step()
    assert logits(range(2, 14, 2)).diff().min() > 0.3  # counts that it has not seen
