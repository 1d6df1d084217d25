"""MHGRN (Feng et al. 2020): messages along whole walks of relations, weighted by structured attention.

For a node i, over the walks (j, r_1 .. r_k, i) of each length k:

    x_j = U_type(j) h_j + b_type(j)
    weight = exp(f(type(j), s) + sum of delta(r_t, s) + sum of tau(r_t, r_t+1))
    z_i^k = P^k times the weighted mean of W^k_(r_k) .. W^1_(r_1) x_j       P and W are diagonal
    h_i <- GELU(V h_i + V' sum over k of softmax_k(s B z_i^k) z_i^k)

The answer's concepts are then pooled. The paper's term for i's own type cancels in the mean.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad
from torch_geometric.utils import scatter

from ...config import Config
from ...knowledge.element_graph import ANSWER, CONTEXT
from ..gat.graph_batch import GraphBatch, gather
from ..gat.layer import two_layer_mlp
from ..gat.reader import Reading
from .base import AttentionPool, Baseline, node_attention
from .structure import concept_edges, matches, nodes_of_type

_CONCEPT_TYPES = CONTEXT  # the types are numbered with the context's last


class MHGRN(Baseline):
    def __init__(self, config: Config, vector_dim: int, num_relations: int, text_dim: int) -> None:
        super().__init__(config, vector_dim, num_relations, text_dim)
        self.dim = dim = config.gat_dim
        directed = 2 * num_relations
        self.by_type = nn.Linear(dim, _CONCEPT_TYPES * dim)
        self.f, self.delta = two_layer_mlp(dim, dim, _CONCEPT_TYPES), two_layer_mlp(dim, dim, directed)
        self.tau = nn.Parameter(torch.zeros(directed, directed))
        self.w = nn.Parameter(torch.randn(config.hops, directed, dim))
        self.p = nn.Parameter(torch.ones(config.hops, dim))
        self.b = nn.Linear(dim, dim, bias=False)
        self.v = nn.Linear(2 * dim, dim)
        self.dropout = nn.Dropout(config.dropout)
        self.pool = AttentionPool(dim, config.gat_heads)

    def read(self, h: Tensor, score: Tensor, graphs: GraphBatch) -> Reading:
        s, answers = h[graphs.context_nodes], nodes_of_type(graphs, ANSWER)
        types = graphs.node_types.clamp(max=_CONCEPT_TYPES - 1)  # a context node is on no walk
        own_type = torch.arange(len(h), device=h.device) * _CONCEPT_TYPES + types
        x = gather(self.by_type(h).view(-1, self.dim), own_type)  # [nodes, dim]
        # A softmax is the exponential up to a factor for each graph, which the mean cancels.
        exp_f, exp_delta = self.f(s).float().softmax(1), self.delta(s).float().softmax(1)
        z = self.walk(x, _entries(exp_f, graphs.graph_of, types), exp_delta, graphs)
        z = z[answers] * self.p  # [answers, hops, dim]

        graph = graphs.graph_of[answers]
        logits = (gather(self.b(s), graph)[:, None] * z).sum(2) / self.dim**0.5  # [answers, hops]
        over_lengths = (logits.softmax(1)[:, :, None] * z).sum(1)  # [answers, dim]
        updated = gelu(self.v(torch.cat([h[answers], over_lengths], dim=1)))
        pooled, weights = self.pool(s, self.dropout(updated), graph)
        return Reading(pooled, node_attention(graphs, weights, answers), score[:, 0])

    def walk(self, x: Tensor, start: Tensor, exp_delta: Tensor, graphs: GraphBatch) -> Tensor:
        """[nodes, hops, dim]: the weighted means. `start` is each node's exp(f).

        Walks are never listed. What a walk does next depends only on its node and its last relation,
        so one running sum for each such arrival is enough. An extra last column sums the weights.
        An exit is a node with a relation by which to leave it, and a turn joins an arrival to an exit.
        """
        sender, relation, receiver = concept_edges(graphs, self.num_relations)
        directed = len(self.tau)
        exits, exit_of = (sender * directed + relation).unique(return_inverse=True)
        arrivals, arrival_of = (receiver * directed + relation).unique(return_inverse=True)
        exit_node, exit_relation = exits // directed, exits % directed
        arrival_node, arrival_relation = arrivals // directed, arrivals % directed
        turn_from, turn_to = matches(arrival_node, exit_node)
        turn_weight = _entries(self.tau.exp(), arrival_relation[turn_from], exit_relation[turn_to])
        exit_weight = _entries(exp_delta, graphs.graph_of[exit_node], exit_relation)

        leaving = gather(start[:, None] * pad(x, (0, 1), value=1), exit_node)  # [exits, dim + 1]
        sums = []
        for hop, w in enumerate(pad(self.w, (0, 1), value=1), 1):
            leaving = leaving * exit_weight[:, None] * gather(w, exit_relation)
            arrived = scatter(gather(leaving, exit_of), arrival_of, dim_size=len(arrivals))
            sums.append(scatter(arrived, arrival_node, dim_size=len(x)))
            if hop < len(self.w):
                turned = turn_weight[:, None] * gather(arrived, turn_from)
                leaving = scatter(turned, turn_to, dim_size=len(exits))
        total, weight = torch.stack(sums, dim=1).split([x.size(1), 1], dim=2)
        return total / weight.clamp(min=1e-15)  # zeros where no walk ends


def _entries(table: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """`table[row, column]`, with a backward pass that adds in the same order every time."""
    return gather(table.flatten(), row * table.size(1) + column)
