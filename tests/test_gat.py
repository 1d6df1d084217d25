from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks import gpu
from lmexplainer import Config
from lmexplainer.hardware import Hardware
from lmexplainer.knowledge.element_graph import ANSWER, CONTEXT, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.graph_batch import GraphTables, collate_graphs, num_edge_types
from lmexplainer.models.gat.graph_reader import GraphReader
from lmexplainer.models.gat.layer import GAT, FastGATLayer, GATLayer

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


def test_the_layer_is_equations_4_to_9_for_each_node():
    torch.manual_seed(0)
    gat, graphs = GAT(replace(CONFIG, gat_layers=1), RELATIONS, GATLayer), random_graphs(0)
    (layer,), u = gat.layers, gat.type_embedding(graphs.node_types)
    h, n = torch.randn(len(u), 24), torch.rand(len(u), 1)
    found = gat(h, n, graphs)
    for e in range(len(h)):
        s = graphs.sender[graphs.receiver == e]
        r = gat.relation_embedding(graphs.kinds[graphs.edge_kind[graphs.receiver == e]])
        m = layer.f_n(torch.cat([h[s], u[s], r], dim=1)).view(-1, 2, 12)
        q = layer.f_q(torch.cat([h[e], u[e], n[e]])).view(2, 12)
        k = layer.f_k(torch.cat([h[s], u[s], n[s], r], dim=1)).view(-1, 2, 12)
        alpha = ((q * k).sum(2, keepdim=True) / 12**0.5).softmax(0)
        assert e in s
        torch.testing.assert_close(found[e], layer.f_delta((alpha * m).sum(0).flatten()) + h[e])


@pytest.mark.parametrize("layer", [FastGATLayer, gpu.ScatterLayer])
@pytest.mark.parametrize(("seed", "dim"), [(0, 24), (1, 32), (2, 24)])  # each head size has its own loop
@pytest.mark.usefixtures("two_threads")
def test_factored_equals_literal_in_outputs_and_gradients(layer, seed, dim):
    torch.manual_seed(seed)
    fast, plain = (GAT(replace(CONFIG, gat_dim=dim), RELATIONS, kind) for kind in (layer, GATLayer))
    plain.load_state_dict(fast.state_dict())
    graphs = random_graphs(seed)
    h = torch.randn(len(graphs.node_types), dim, requires_grad=True)
    score, direction = torch.rand(len(h), 1, requires_grad=True), torch.randn_like(h)

    def outputs_and_gradients(gat):
        out = gat(h, score, graphs)
        return out, torch.autograd.grad((out * direction).sum(), [h, score, *gat.parameters()])

    ours, literal = outputs_and_gradients(fast), outputs_and_gradients(plain)
    torch.testing.assert_close(ours, literal, rtol=1e-3, atol=1e-4)
    assert all(gradient.abs().max() > 1e-3 for gradient in ours[1])


def test_the_compiled_loop_gives_four_threads_what_it_gives_one():
    gat, graphs = GAT(CONFIG, RELATIONS), random_graphs(0)
    assert all(type(layer) is FastGATLayer for layer in gat.layers)
    states = [torch.randn(len(graphs.node_types), 24, requires_grad=True) for _ in range(16)]

    def gradient(h):
        return torch.autograd.grad(gat(h, torch.ones(len(h), 1), graphs).square().sum(), h)

    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(gradient, states)), list(map(gradient, states)))


def test_bf16_passes_the_gpu_benchmarks_check():
    config = Config.from_profile("paper", max_nodes=12, gat_dim=16)
    examples, collator = gpu.random_examples(2, config)
    emulated = Hardware(torch.device("cpu"), bf16=True)
    errors = gpu.errors_against_cpu(config, True, collator(examples), emulated)
    assert all(0 < error < gpu.ERROR_LIMITS["bf16"] for error in errors.values())
    assert collator(examples).text.ids.size(1) == gpu.LONGEST_TOKENS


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
