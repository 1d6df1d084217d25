"""The `paper` profile on one GPU: `python -m benchmarks.gpu`. It needs no network and no data.

RoBERTa-large's architecture gets random weights, and tokens and graphs are random arrays of CommonsenseQA's
sizes. `--small` shrinks everything, to try the command on any machine.
"""

import argparse
import json

import numpy as np
import torch
from transformers import RobertaConfig, RobertaModel

from lmexplainer.config import Config
from lmexplainer.hardware import Hardware
from lmexplainer.knowledge.element_graph import ANSWER, OTHER, QUESTION, ElementGraph
from lmexplainer.models.gat.batch import Batch, Collator, Example
from lmexplainer.models.gat.fast_layer import attend_by_scatter
from lmexplainer.models.gat.graph_batch import GraphTables
from lmexplainer.models.gat.layer import GAT, FastGATLayer, GATLayer
from lmexplainer.models.gat.network import Network
from lmexplainer.models.gat.text_batch import Tokens
from lmexplainer.progress import chunks
from lmexplainer.training.batching import epoch_plan, load_steps
from lmexplainer.training.trainer import Trainer

from .measuring import Figures, seconds

IHTRAIN, CONCEPTS, VECTOR_DIM, RELATIONS = 8500, 20_000, 384, 17
TRIPLES_PER_NODE = 7
LONGEST_TOKENS = 78  # of a question with a choice in IHtrain. Its micro-batch is padded to that.
ERROR_LIMITS = {"fp32": 0.01, "bf16": 0.1}  # sums that are rounded to bf16 at each step are off by about 1


class ScatterLayer(FastGATLayer):
    """The GPU's path, on a CPU too."""

    attend = staticmethod(attend_by_scatter)


def random_examples(count: int, config: Config) -> tuple[list[Example], Collator]:
    """Every graph is full, so this is somewhat more work than real questions are."""
    generator, nodes = np.random.default_rng(0), config.max_nodes - 1
    node_types = np.repeat(np.int8([QUESTION, ANSWER, OTHER]), [8, 1, nodes - 9])

    def unit_vectors(rows: int) -> np.ndarray:
        return (generator.normal(size=(rows, VECTOR_DIM)) / VECTOR_DIM**0.5).astype(np.float16)

    def graph() -> ElementGraph:
        skewed = generator.random((TRIPLES_PER_NODE * nodes, 3)) ** 2  # so that some nodes are hubs
        edges = (skewed * [nodes, RELATIONS, nodes]).astype(np.int32)
        return ElementGraph(
            generator.integers(CONCEPTS, size=nodes), node_types, np.zeros(nodes), edges, unit_vectors(2)
        )

    def tokens(mean: float) -> list[int]:
        return generator.integers(4, 1000, 2 + generator.poisson(mean - 2)).tolist()

    examples = [
        Example(Tokens(tokens(18), [tokens(3) for _ in range(5)]), [graph() for _ in range(5)], index % 5)
        for index in range(count)
    ]
    longest = Tokens([4] * (LONGEST_TOKENS - 4), [[5] * 4] * 5)
    examples[-1] = examples[-1]._replace(tokens=longest)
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
    network.reader.gat = GAT(config, RELATIONS, GATLayer if literal else ScatterLayer)
    return network


def errors_against_cpu(config: Config, small: bool, batch: Batch, hardware: Hardware) -> dict[str, float]:
    """Relative errors on `hardware`, against the per-edge GAT in fp32 on the CPU.

    The two halves are checked apart. An untrained model's logits are nearly equal, so their differences, and
    any gradient that comes from them, would be mostly rounding even on a device that works.
    """

    def outputs(hardware: Hardware, literal: bool) -> dict[str, torch.Tensor]:
        network = hardware.place(random_network(config, small, literal)).eval()
        text, graphs, *_ = batch.to(hardware.device)
        generator = torch.Generator().manual_seed(0)
        any_text = torch.randn(len(graphs.context), network.encoder.dim, generator=generator)
        direction = torch.randn(network.reader.dim, generator=generator)
        with hardware.autocast():
            with torch.no_grad():
                found = {"text_vectors": network.encoder(text)}
            found["graph_vectors"] = network.reader(graphs, any_text.to(hardware.device)).vector
        (found["graph_vectors"] @ direction.to(hardware.device)).sum().backward()
        for name, part in (("reader", network.reader), ("f_theta", network.reader.gat.f_theta)):
            found[f"{name}_gradients"] = torch.cat([weight.grad.flatten() for weight in part.parameters()])
        return {name: values.detach().float().cpu() for name, values in found.items()}

    expected, found = outputs(Hardware.choose("cpu", "fp32"), literal=True), outputs(hardware, literal=False)
    return {name: float((found[name] - right).norm() / right.norm()) for name, right in expected.items()}


def compare_with_cpu(config: Config, small: bool, examples: list[Example], collator: Collator) -> Figures:
    batch, errors = collator(examples[:8]), {}  # enough that thousands of edges are of one kind
    for precision in ("fp32", "auto"):
        hardware = Hardware.choose(config.device, precision)
        errors[precision] = errors_against_cpu(config, small, batch, hardware)
        if not all(
            error < ERROR_LIMITS["bf16" if hardware.bf16 else "fp32"] for error in errors[precision].values()
        ):
            raise AssertionError(f"the device disagrees with the CPU: {errors}")
    return errors


def throughput(
    config: Config, small: bool, examples: list[Example], collator: Collator, literal: bool
) -> Figures:
    trainer = Trainer(random_network(config, small, literal).train(), collator, config)
    device, plan = trainer.hardware.device, epoch_plan(examples, config.batch_size, 0, 0)
    is_cuda = device.type == "cuda"
    micro_batch_size = trainer._micro_batch_that_fits(examples) if is_cuda else config.micro_batch_size

    def train(batches: list[list[int]]) -> None:
        steps = [chunks(batch, micro_batch_size) for batch in batches]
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
        "micro_batch_size": micro_batch_size,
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
