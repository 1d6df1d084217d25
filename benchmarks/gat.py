"""The GAT of the `paper` profile, forward and backward, against PyG's layer and slower forms of ours."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.nn import TransformerConv

from lmexplainer.hardware import Hardware
from lmexplainer.models.gat.graph_batch import GraphBatch, collate_graphs
from lmexplainer.models.gat.layer import GAT, TYPE_DIM, GATLayer, two_layer_mlp

from .gpu import ScatterLayer
from .measuring import Figures, race
from .workload import prepared

GRAPHS, BATCH_SIZES = 20, (1, 2, 5, 10, 20)


def run(kg: str, precision: str = "auto") -> Figures:
    builder, examples = prepared(kg, 30, "paper", encoder="FacebookAI/roberta-base")
    config, tables, hardware = builder.config, builder.collator.tables, Hardware.choose("cpu", precision)
    full = [g for example in examples for g in example.graphs if len(g.concepts) >= config.max_nodes - 2]
    graphs = full[:GRAPHS]
    dim, gat = config.gat_dim, GAT(config, tables.num_relations)
    convs = [
        TransformerConv(dim, dim // config.gat_heads, config.gat_heads, edge_dim=dim, root_weight=False)
        for _ in gat.layers
    ]
    updates = [two_layer_mlp(dim, dim, dim) for _ in gat.layers]

    def transformer_conv(h: Tensor, score: Tensor, batch: GraphBatch) -> Tensor:
        """A similar function, not the same: it has no node types or scores. It gets our table for Eq. 6."""
        r = gat.relation_embedding(batch.kinds).index_select(0, batch.edge_kind)
        for conv, update in zip(convs, updates, strict=True):
            h = h + torch.dropout(
                update(conv(h, torch.stack([batch.sender, batch.receiver]), r)), config.dropout, True
            )
        return h

    def epoch(forward: Callable[..., Tensor], size: int) -> Callable[[], None]:
        batches = [
            collate_graphs(graphs[start : start + size], tables) for start in range(0, len(graphs), size)
        ]
        inputs = [
            (torch.randn(len(b.node_types), dim, requires_grad=True), torch.rand(len(b.node_types), 1), b)
            for b in batches
        ]

        def work() -> None:
            for arguments in inputs:
                with hardware.autocast():
                    out = forward(*arguments)
                out.sum().backward()

        return work

    forms = {
        "ours": gat,
        "factored_scatter": GAT(config, tables.num_relations, ScatterLayer),
        "literal": GAT(config, tables.num_relations, GATLayer),
        "transformer_conv": transformer_conv,
    }
    epoch(gat, 5)()  # compiles the edge loop
    trial = race(
        {(name, size): epoch(form, size) for name, form in forms.items() for size in BATCH_SIZES}, rounds=1
    )
    best = {name: min(BATCH_SIZES, key=lambda size, name=name: trial[name, size]) for name in forms}
    whole = collate_graphs(graphs, tables)
    contenders = {name: epoch(form, best[name]) for name, form in forms.items()}
    contenders["matmul_floor"] = _matmul_floor(len(whole.node_types), dim, config.gat_layers, hardware)
    ms = {name: 1000 * time / len(graphs) for name, time in race(contenders, rounds=5).items()}
    return {
        "speedup": ms["transformer_conv"] / ms["ours"],
        "times_the_floor": ms["ours"] / ms["matmul_floor"],
        "nodes": len(whole.node_types) / len(graphs),
        "directed_edges": len(whole.sender) / len(graphs),
        "ms_per_graph": ms,
        "best_batch_size": best,
        "hardware": hardware.describe(),
    }


def _matmul_floor(nodes: int, dim: int, layers: int, hardware: Hardware) -> Callable[[], None]:
    """Only the per-node matrix products that any form must do: three for each linear map."""
    dtype = torch.bfloat16 if hardware.bf16 else torch.float32
    shapes = [(dim + TYPE_DIM + 1, 3 * dim), (dim, dim), (dim, dim)]
    maps = [[torch.randn(s, dtype=dtype) for s in ((nodes, i), (o, i), (nodes, o))] for i, o in shapes]

    def work() -> None:
        for x, weight, gradient in maps * layers:
            _ = x @ weight.T, gradient @ weight, gradient.T @ x

    return work
