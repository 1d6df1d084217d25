"""What makes each baseline that system, checked against its equations on small graphs."""

from dataclasses import replace
from itertools import pairwise, permutations, product

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu

from lmexplainer import Config
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.models.baselines import kagnet
from lmexplainer.models.baselines.greaselm import interaction_tokens
from lmexplainer.models.baselines.structure import Paths, concept_edges, question_to_answer_paths
from lmexplainer.models.gat.graph_batch import GraphTables, collate_graphs
from lmexplainer.models.gat.reader import reader_class
from lmexplainer.models.gat.text_batch import Tokens, collate_text

from .test_network import KINDS, QUESTIONS

CONFIG, RELATIONS = Config(gat_dim=8, gat_layers=1, gat_heads=2), 3
VECTORS = torch.randn(40, 6, generator=torch.Generator().manual_seed(0))
TABLES = GraphTables(VECTORS, np.arange(RELATIONS), np.zeros(RELATIONS, bool), RELATIONS)
Q, A, B = QUESTION, ANSWER, OTHER  # B for bridge


def batch_of(types, edges, concepts=None):
    """One graph. In the batch, node 0 is the context, so each index is one higher than in `edges`."""
    concepts = np.arange(len(types)) if concepts is None else np.array(concepts)
    edges, context = np.int32(edges).reshape(-1, 3), np.float16([[1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 1]])
    return collate_graphs(
        [ElementGraph(concepts, np.int8(types), np.zeros(len(types)), edges, context)], TABLES
    )


def tangle(seed=0):
    edges = np.random.default_rng(seed).integers(0, [7, RELATIONS, 7], (14, 3))
    return batch_of([Q, Q, A, A, B, B, B], np.unique(edges[edges[:, 0] != edges[:, 2]], axis=0))


def triples(graphs):
    return torch.stack(concept_edges(graphs, RELATIONS), dim=1).tolist()


def reader(model, **settings):
    torch.manual_seed(0)
    return reader_class(model)(replace(CONFIG, **settings), 6, RELATIONS, 0).requires_grad_(False)


def reads_alike(one, *batches):
    first, second = (one(graphs, None).vector for graphs in batches)
    return torch.allclose(first, second, atol=1e-6)


def test_concept_edges_are_the_triples_and_their_inverses_once_each():
    assert sorted(triples(batch_of([Q, A, B], [[0, 2, 2], [2, 0, 1], [0, 2, 2]]))) == [
        [1, 2, 3],
        [2, 3, 3],
        [3, 0, 2],
        [3, 5, 1],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_those_of_a_brute_force_search(seed):
    graphs = tangle(seed)
    edges, types = triples(graphs), graphs.node_types.tolist()
    for hops, paths in enumerate(question_to_answer_paths(graphs, concept_edges(graphs, RELATIONS), 3), 1):
        expected = [
            [*nodes, *relations]
            for nodes in permutations(range(len(types)), hops + 1)
            if (types[nodes[0]], types[nodes[-1]]) == (Q, A)
            for relations in product(
                *([r for s, r, t in edges if (s, t) == step] for step in pairwise(nodes))
            )
        ]
        assert sorted(torch.cat(paths, dim=1).tolist()) == sorted(expected)
    assert expected


def test_rn_pools_an_mlp_of_the_two_ends_and_the_relations_between():
    rn, graphs = reader("rn"), batch_of([Q, A, B], [[0, 0, 1], [0, 1, 2], [1, 2, 2]])
    h, e = rn.features(graphs, None)[0], rn.relation.weight
    rows = rn.mlp(torch.stack([torch.cat([h[1], path, h[2]]) for path in (e[0], e[1] * e[2 + RELATIONS])]))
    torch.testing.assert_close(rn(graphs, None).vector, rn.pool(h[:1], rows, torch.tensor([0, 0]))[0])
    another_bridge = batch_of([Q, A, B], [[0, 0, 1], [0, 1, 2], [1, 2, 2]], concepts=[0, 1, 9])
    assert reads_alike(rn, graphs, another_bridge)


def test_attention_pooling_is_scaled_dot_product_attention_within_each_group():
    pool, queries, rows = reader("rn").pool, torch.randn(3, 8), torch.randn(5, 8)
    pooled, weights = pool(queries, rows, torch.tensor([0, 0, 2, 2, 2]))
    parts = pool.query(queries[2:]), pool.key(rows[2:]), pool.value(rows[2:])
    by_head = [part.view(-1, 2, 4).transpose(0, 1) for part in parts]
    torch.testing.assert_close(
        pooled[2], torch.nn.functional.scaled_dot_product_attention(*by_head).flatten()
    )
    assert not pooled[1].any()
    assert weights[:2].sum() == pytest.approx(1)


def test_rgcn_has_a_matrix_for_each_relation_and_direction():
    rgcn = reader("rgcn")
    graphs = batch_of([A, Q, Q, B], [[1, 0, 0], [2, 0, 0], [0, 1, 3]])
    h, (layer,) = rgcn.features(graphs, None)[0], rgcn.layers
    w, seen = torch.einsum("rb,bij->rij", layer.comp, layer.weight), []
    rgcn.pool.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1]))
    rgcn(graphs, None)
    expected = gelu(h[1] @ layer.root + layer.bias + (h[2] + h[3]) / 2 @ w[0] + h[4] @ w[1 + RELATIONS])
    torch.testing.assert_close(seen[0][0], expected)


def test_gconattn_aligns_each_side_with_the_other_and_reads_no_edge_or_bridge():
    gconattn, graphs = reader("gconattn"), tangle()
    h = gconattn.features(graphs, None)[0]
    question, answer = h[1:3], h[3:5]
    scores = question @ answer.T / 8**0.5
    expected = torch.cat([scores.softmax(1) @ answer, scores.T.softmax(1) @ question])
    torch.testing.assert_close(gconattn.align(h, graphs)[0][1:5], expected)
    matched = gconattn.match(torch.cat([h[1:5], expected, h[1:5] - expected, h[1:5] * expected], dim=1))
    pooled = [part for side in matched.chunk(2) for part in (side.amax(0), side.mean(0))]
    torch.testing.assert_close(gconattn(graphs, None).vector[0], torch.cat(pooled))
    assert reads_alike(gconattn, graphs, batch_of([Q, Q, A, A], []))
    assert not reads_alike(gconattn, graphs, batch_of([Q, Q, A, A], [], concepts=[0, 1, 2, 9]))


def test_kagnet_attends_over_each_pairs_paths_and_then_over_pairs():
    net, graphs = reader("kagnet"), batch_of([Q, Q, A, B], [[0, 0, 2], [0, 1, 3], [3, 2, 2]])
    h = net.features(graphs, None)[0]
    s, links = h[0], torch.tensor(triples(graphs))[:, ::2].T
    for layer in net.gcn:
        h = h + gelu(layer(h, links))

    def lstm(*steps):
        read = torch.stack([torch.cat([h[a], net.relation.weight[r], h[b]]) for a, r, b in steps])
        states = net.lstm(read)[0]
        return torch.cat([states[-1, :8], states[0, 8:]])

    paths = torch.stack([lstm((1, 0, 3)), lstm((1, 1, 4), (4, 2, 3))])
    t = net.pair_mlp(torch.stack([torch.cat([s, h[question], h[3]]) for question in (1, 2)]))
    r = torch.stack(
        [(paths @ net.w_1(t[0]) / 16**0.5).softmax(0) @ paths, torch.zeros(16)]
    )  # one has no path
    expected = (t @ net.w_2(s) / 8**0.5).softmax(0) @ torch.cat([r, t], dim=1)
    torch.testing.assert_close(net(graphs, None).vector[0], expected)


def test_kagnet_keeps_the_best_few_paths_of_each_pair():
    nodes = torch.tensor([[0, bridge, 2] for bridge in range(3, 13)] + [[1, 3, 2]])
    kept = kagnet.best_paths(Paths(nodes, nodes[:, 1:]), similarity=torch.arange(13.0))
    assert kept.nodes[:, :2].tolist() == [[0, 12], [0, 11], [0, 10], [0, 9], [0, 8], [1, 3]]


@pytest.mark.parametrize("seed", range(2))
def test_mhgrn_equals_the_weighted_mean_over_every_walk(seed):
    mhgrn, graphs = reader("mhgrn"), tangle(seed)
    mhgrn.tau.normal_()
    x, start, of_relation = torch.randn(8, 8), torch.rand(8), torch.rand(1, 2 * RELATIONS)
    ours, edges = mhgrn.walk(x, start, of_relation, graphs), triples(graphs)
    walks = [(node, None, start[node], x[node]) for node in range(8)]  # end, last relation, weight, message
    for hop in range(3):
        walks = [
            (
                to,
                r,
                weight * of_relation[0, r] * (mhgrn.tau[last, r].exp() if hop else 1),
                m * mhgrn.w[hop, r],
            )
            for end, last, weight, m in walks
            for sender, r, to in edges
            if sender == end
        ]
        for node in {end for end, *_ in walks}:
            ending = [(weight, m) for end, _, weight, m in walks if end == node]
            expected = sum(weight * m for weight, m in ending) / sum(weight for weight, _ in ending)
            torch.testing.assert_close(ours[node, hop], expected, atol=1e-5, rtol=1e-4)
    assert not ours[0].any()


@pytest.mark.parametrize("hops", [2, 3])
def test_mhgrn_hears_from_as_many_hops_away_in_its_one_layer(hops):
    chain = [[0, 0, 1], [1, 1, 2], [2, 2, 3]]
    ends = [batch_of([Q, B, B, A], chain, concepts=[first, 1, 2, 3]) for first in (0, 9)]
    assert reads_alike(reader("mhgrn", hops=hops), *ends) == (hops == 2)


def test_mhgrn_weighs_the_lengths_of_walks_and_pools_the_answers_concepts():
    mhgrn, graphs = reader("mhgrn"), tangle()
    mhgrn.p.normal_()
    h, types = mhgrn.features(graphs, None)[0], [0, *graphs.node_types[1:]]
    x = torch.stack([mhgrn.by_type(row).view(3, 8)[kind] for row, kind in zip(h, types, strict=True)])
    z = mhgrn.walk(x, mhgrn.f(h[0]).exp()[torch.tensor(types)], mhgrn.delta(h[:1]).exp(), graphs) * mhgrn.p
    updated = [
        gelu(mhgrn.v(torch.cat([h[i], (z[i] @ mhgrn.b(h[0]) / 8**0.5).softmax(0) @ z[i]]))) for i in (3, 4)
    ]
    expected = mhgrn.pool(h[:1], torch.stack(updated), torch.tensor([0, 0]))[0]
    torch.testing.assert_close(mhgrn(graphs, None).vector, expected)


def test_qagnn_keeps_its_context_node_out_of_the_pooling():
    attention = reader("qagnn")(tangle(), None).attention
    assert attention[0] == 0
    assert attention[1:].sum() == pytest.approx(1)


def test_qagnn_senders_share_out_their_degree_by_relevance():
    gat, graphs = reader("qagnn").gat, tangle()
    (layer,), h, score = gat.layers, torch.randn(8, 8), torch.rand(8, 1)
    u, r = gat.type_embedding(graphs.node_types), gat.relation_embedding(graphs.kinds)[graphs.edge_kind]
    gathered = torch.zeros(8, 2, 4)
    for s in range(8):  # the context node and self-loops included
        own = graphs.sender == s
        to = graphs.receiver[own]
        query = layer.f_q(torch.cat([h[s], u[s], score[s]])).view(2, 4)
        keys = layer.f_k(torch.cat([h[to], u[to], score[to], r[own]], dim=1)).view(-1, 2, 4)
        messages = layer.f_n(torch.cat([torch.cat([h[s], u[s]]).expand(len(to), -1), r[own]], dim=1))
        weights = len(to) * ((query * keys).sum(2) / 4**0.5).softmax(0)
        gathered.index_add_(0, to, weights[:, :, None] * messages.view(-1, 2, 4))
    torch.testing.assert_close(gat(h, score, graphs), h + layer.f_delta(gathered.flatten(1)))


def test_each_choice_has_its_own_interaction_token():
    questions = [Tokens([1, 2], [[3, 90], [4, 5, 91]]), Tokens([1], [[92], [6, 93], [7, 94]])]
    for encoding in ("one_pass", "per_choice"):
        text = collate_text(questions, encoding)
        assert text.ids.flatten()[interaction_tokens(text)].tolist() == [90, 91, 92, 93, 94]


@pytest.mark.parametrize("kind", KINDS)
def test_greaselm_mixes_both_ways_and_keeps_the_choices_apart(build, kind):
    network, batch = build(kind, model="greaselm", open_mask=False)
    text, graphs, *_ = batch(QUESTIONS[:1])
    before = network.read(text, graphs)

    def changed(after):
        pairs = (after.text, before.text), (after.reading.vector, before.reading.vector)
        return [((one - other).abs().amax(1) > 1e-6).tolist() for one, other in pairs]

    of_first = (graphs.graph_of == 0)[:, None]
    another_graph = graphs._replace(vectors=torch.where(of_first, -graphs.vectors, graphs.vectors))
    assert changed(network.read(text, another_graph)) == [[True, False, False]] * 2
    another_choice = text._replace(ids=torch.where(text.segments == 2, 1000, text.ids))
    assert changed(network.read(another_choice, graphs)) == [[False, True, False]] * 2


def test_greaselm_mixes_after_the_last_layers_only(build):
    network, batch = build(model="greaselm", gat_layers=1)
    layers, calls = network.encoder.transformer.encoder.layer, []
    steps = {"text 1": layers[0], "text 2": layers[1], "graph": network.reader.gat.layers[0]}
    for name, module in (steps | {"mix": network.reader.mint}).items():
        module.register_forward_hook(lambda *_, name=name: calls.append(name))
    for _ in range(2):  # no hook is left behind
        network(batch(QUESTIONS))
    assert calls == ["text 1", "text 2", "graph", "mix"] * 2
    with pytest.raises(ValueError, match="Set gat_layers to 2"):
        build(model="greaselm", gat_layers=3)


def test_greaselm_learns_to_mix_while_its_language_model_is_frozen(build):
    network, batch = build(model="greaselm")
    trained = set(network.trained_weights())
    network.loss(batch(QUESTIONS), tune_encoder=False)[0].backward()
    learning = {name for name, weight in network.named_parameters() if weight.grad is not None}
    assert learning == {name for name in trained if not name.startswith("encoder.")}
    assert set(network.trained_weights()) == trained


def test_the_counter_sums_soft_counts_over_two_steps_and_knows_no_concept():
    counter, edges = reader("counter"), [[0, 1, 2], [2, 0, 1]]
    context, to_question, to_answer, inverse = 3, 3, 4, 5  # a node type, and edge types

    def w(*kinds):
        return counter.soft_counts(torch.tensor(kinds)).sum()

    graphs = batch_of([Q, A, B], edges)
    into_context = w((to_question + inverse, Q, context), (to_answer + inverse, A, context))
    into_ends = w((to_question, context, Q), (to_answer, context, A), (1 + inverse, B, Q), (0, B, A))
    torch.testing.assert_close(counter(graphs, None).vector[0, 0], into_context + into_ends)
    assert reads_alike(counter, graphs, batch_of([Q, A, B], edges, concepts=[7, 8, 9]))
