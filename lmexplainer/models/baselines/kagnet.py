"""KagNet (Lin et al. 2019): a GCN, an LSTM over paths, and attention over paths and then concept pairs.

For a question concept i, an answer concept j, and the paths P_k between them:

    T_ij = MLP(s, h_i, h_j)
    R_ij = sum over k of softmax_k(T_ij W_1 LSTM(P_k)) LSTM(P_k)
    g = sum over pairs of softmax_ij(s W_2 T_ij) [R_ij, T_ij]
"""

import threading

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter, softmax

from ...config import Config
from ..gat.graph_batch import GraphBatch, gather
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading
from .base import Baseline, node_attention
from .structure import Paths, concept_edges, concept_pairs, question_to_answer_paths

_GCN_LAYERS = 2
PATHS_PER_PAIR = 5  # of each length: two hubs have hundreds between them
_SWITCHING_ONEDNN = threading.Lock()  # the switch is the whole process's


class KagNet(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        dim = config.gat_dim
        self.dim, self.hops = 3 * dim, config.hops
        self.gcn = nn.ModuleList(GCNConv(dim, dim) for _ in range(_GCN_LAYERS))
        self.relation = nn.Embedding(2 * num_relations, dim)
        self.lstm = nn.LSTM(3 * dim, dim, batch_first=True, bidirectional=True)
        self.pair_mlp = two_layer_mlp(3 * dim, dim, dim)
        self.w_1, self.w_2 = nn.Linear(dim, 2 * dim, bias=False), nn.Linear(dim, dim, bias=False)
        self.dropout = nn.Dropout(config.dropout)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        s, edges = h[graphs.context_nodes], concept_edges(graphs, self.num_relations)
        with torch.autocast(h.device.type, enabled=False):  # GCNConv gathers the rows that it has projected
            for layer in self.gcn:
                h = h + self.dropout(gelu(layer(h, torch.stack([edges.sender, edges.receiver]))))

        question, answer = concept_pairs(graphs)  # [pairs] each
        graph, pair_keys = graphs.graph_of[answer], question * len(h) + answer
        s_of_pair = gather(s, graph)
        t = self.pair_mlp(torch.cat([s_of_pair, gather(h, question), gather(h, answer)], 1))  # [pairs, dim]

        z = graphs.context.float().sum(1)  # [graphs, vector_dim]: the question with the choice
        similarity = (graphs.vectors.float() * z[graphs.graph_of]).sum(1)  # [nodes]
        kept = [best_paths(one, similarity) for one in question_to_answer_paths(graphs, edges, self.hops)]
        pair = torch.searchsorted(pair_keys, torch.cat([_pair_key(one, len(h)) for one in kept]))  # [paths]
        paths = torch.cat([self.encode(h, one) for one in kept])  # [paths, 2 * dim]
        r, _ = _attend(gather(self.w_1(t), pair), paths, paths, pair, len(t))  # [pairs, 2 * dim]
        g, beta = _attend(self.w_2(s_of_pair), t, torch.cat([r, t], dim=1), graph, len(s))
        return Reading(g, node_attention(graphs, beta, question, answer), score[:, 0])

    def encode(self, h: Tensor, paths: Paths) -> Tensor:
        """[paths, 2 * dim]: the last state of each direction, having read (head, relation, tail) by turns."""
        nodes = gather(h, paths.nodes.flatten()).unflatten(0, paths.nodes.shape)
        triples = torch.cat([nodes[:, :-1], self.relation(paths.relations), nodes[:, 1:]], dim=2)
        # Not every backend has an LSTM in bf16. oneDNN's keeps memory for each number of paths that it meets.
        without_onednn = torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None)
        with torch.autocast(h.device.type, enabled=False), _SWITCHING_ONEDNN, without_onednn:
            _, (last, _) = self.lstm(triples.float())
        return torch.cat([*last], dim=1)


def best_paths(paths: Paths, similarity: Tensor) -> Paths:
    """Each pair's few paths whose concepts are most like the text."""
    order = similarity[paths.nodes].sum(1).argsort(descending=True, stable=True)
    keys, by_pair = _pair_key(paths, len(similarity))[order].sort(stable=True)
    rank = torch.arange(len(keys), device=keys.device) - torch.searchsorted(keys, keys)  # within its pair
    kept = order[by_pair][rank < PATHS_PER_PAIR]
    return Paths(paths.nodes[kept], paths.relations[kept])


def _pair_key(paths: Paths, num_nodes: int) -> Tensor:
    return paths.nodes[:, 0] * num_nodes + paths.nodes[:, -1]


def _attend(query: Tensor, key: Tensor, value: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    weights = softmax((query * key).float().sum(1) / key.size(1) ** 0.5, group, num_nodes=groups)
    return scatter(weights[:, None] * value, group, dim_size=groups), weights
