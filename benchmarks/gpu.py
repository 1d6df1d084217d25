"""The `paper` profile on one GPU: `python -m benchmarks.gpu`. It needs no network and no data.

RoBERTa-large's architecture gets random weights, and tokens and graphs are random arrays of CommonsenseQA's
sizes. `--small` shrinks everything, to try the command on any machine.
"""

import argparse
import json
from functools import partial

import numpy as np
import torch
from transformers import RobertaConfig, RobertaModel

from lmexplainer.config import Config
from lmexplainer.hardware import Hardware
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.batch import Collator, Example
from lmexplainer.models.gat.gat_literal import literal_gat
from lmexplainer.models.gat.graph_batch import GraphTables
from lmexplainer.models.gat.network import Network
from lmexplainer.models.gat.text_batch import Tokens
from lmexplainer.training.batching import chunks, epoch_plan, load_steps
from lmexplainer.training.trainer import Trainer

from .measuring import Figures, seconds

IHTRAIN, CONCEPTS, VECTOR_DIM, RELATIONS = 8500, 20_000, 384, 17
TRIPLES_PER_NODE = 7


def random_examples(count: int, config: Config) -> tuple[list[Example], Collator]:
    """Every graph is full, so this is somewhat more work than real questions are."""
    generator, nodes = np.random.default_rng(0), config.max_nodes - 1
    node_types = np.repeat(np.int8([QUESTION, ANSWER, OTHER]), [8, 1, nodes - 9])

    def unit_vectors(rows: int) -> np.ndarray:
        return (generator.normal(size=(rows, VECTOR_DIM)) / VECTOR_DIM**0.5).astype(np.float16)

    def graph() -> ElementGraph:
        edges = (generator.random((TRIPLES_PER_NODE * nodes, 3)) ** 2 * [nodes, RELATIONS, nodes]).astype(
            np.int32
        )
        return ElementGraph(
            generator.integers(CONCEPTS, size=nodes), node_types, np.zeros(nodes), edges, unit_vectors(2)
        )

    def tokens(mean: float) -> list[int]:
        return generator.integers(4, 1000, 2 + generator.poisson(mean - 2)).tolist()

    examples = [
        Example(Tokens(tokens(18), [tokens(3) for _ in range(5)]), [graph() for _ in range(5)], index % 5)
        for index in range(count)
    ]
    vectors = torch.from_numpy(unit_vectors(CONCEPTS))
    tables = GraphTables(vectors, np.arange(RELATIONS), np.zeros(RELATIONS, bool), RELATIONS)
    return examples, Collator(config.encoding, tables)


def random_network(config: Config, small: bool, literal: bool = False) -> Network:
    width, layers, heads = (32, 2, 2) if small else (1024, 24, 16)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    roberta = RobertaConfig(
        **sizes, intermediate_size=4 * width, max_position_embeddings=514, type_vocab_size=1
    )
    torch.manual_seed(0)
    network = Network(config, RobertaModel(roberta), VECTOR_DIM, RELATIONS)
    gat = network.reader.gat  # on a CPU too it takes the GPU's path, which needs no numba
    gat.forward = partial(literal_gat, gat) if literal else partial(gat.forward, fused=False)
    return network


def compare_with_cpu(config: Config, small: bool, examples: list[Example], collator: Collator) -> Figures:
    """Relative errors of the device's logits and gradients, against the per-edge GAT in fp32 on the CPU."""
    batch = collator(examples[:2])

    def outputs(hardware: Hardware, literal: bool) -> dict[str, torch.Tensor]:
        network = hardware.place(random_network(config, small, literal)).eval()
        with hardware.autocast():
            logits = network(batch.to(hardware.device))
        logits.log_softmax(1)[:, 0].sum().backward()
        gradients = [weight.grad.flatten() for weight in network.reader.parameters()]
        # Only differences between choices matter, and they are small beside the logits themselves.
        return {"logits": logits.detach().diff().cpu(), "graph_gradients": torch.cat(gradients).cpu()}

    expected, errors = outputs(Hardware.choose("cpu", "fp32"), literal=True), {}
    for precision, limit in (("fp32", 0.01), ("auto", 0.5)):  # an unrelated result would be off by 1.4
        found = outputs(Hardware.choose(config.device, precision), literal=False)
        errors[precision] = {name: float((found[name] - e).norm() / e.norm()) for name, e in expected.items()}
        if not all(error < limit for error in errors[precision].values()):
            raise AssertionError(f"the device disagrees with the CPU: {errors}")
    return errors


def throughput(
    config: Config, small: bool, examples: list[Example], collator: Collator, literal: bool
) -> Figures:
    trainer = Trainer(random_network(config, small, literal).train(), collator, config)
    device, plan = trainer.hardware.device, epoch_plan(examples, config.batch_size, 0, 0)
    is_cuda = device.type == "cuda"

    def train(batches: list[list[int]]) -> None:
        steps = [chunks(batch, config.micro_batch_size) for batch in batches]
        for micro_batches in load_steps(examples, steps, collator, device):
            if is_cuda:
                torch.cuda.set_sync_debug_mode("warn")  # names any line of the step that makes the host wait
            loss = trainer.step(micro_batches, config.batch_size, 1.0)
            if is_cuda:
                torch.cuda.set_sync_debug_mode("default")
        if not loss.isfinite():  # also waits for the device
            raise AssertionError("the loss is not finite")

    train(plan[:6])  # past compilation and RAdam's first five steps
    if is_cuda:
        torch.cuda.reset_peak_memory_stats()
    rate = len(examples) / seconds(lambda: train(plan))
    return {
        "questions_per_second": rate,
        "projected_ihtrain_epoch_seconds": IHTRAIN / rate,
        "peak_gb": torch.cuda.max_memory_allocated() / 1e9 if is_cuda else None,
        "hardware": trainer.hardware.describe(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--micro-batch-size", type=int, default=Config.from_profile("paper").micro_batch_size)
    options = parser.parse_args()
    settings = {"max_nodes": 12, "gat_dim": 8, "batch_size": 2} if options.small else {}
    config = Config.from_profile(
        "paper", device=options.device, micro_batch_size=options.micro_batch_size, **settings
    )
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU. To try the command without one, pass --device cpu --small.")
    workload = (
        config,
        options.small,
        *random_examples(config.batch_size * (6 if options.small else 40), config),
    )
    print(json.dumps({"error_against_cpu": compare_with_cpu(*workload)}), flush=True)
    for name, literal in (("ours", False), ("per_edge", True)):
        print(json.dumps({name: throughput(*workload, literal)}), flush=True)


if __name__ == "__main__":
    main()
