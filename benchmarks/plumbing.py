"""Hand-written plumbing against the libraries', in real training steps of RoBERTa-base LMExplainer.

Such a piece belongs in the package only if it saves a tenth of a step.
"""

import ctypes
import os
import socket
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import torch
from accelerate.utils import reduce

from lmexplainer.training.batching import chunks, epoch_plan
from lmexplainer.training.trainer import Trainer

from .encoder import typical_batches
from .measuring import Figures, in_new_process, race, seconds
from .workload import prepared

ROUNDS = 5


def run(kg: str) -> Figures:
    return {
        "radam": in_new_process(optimizers, kg),
        "mallopt": {
            "with": in_new_process(allocator, kg, True),
            "without": in_new_process(allocator, kg, False),
        },
        "gradient_sum": gradient_sums(kg),
    }


def _typical_step(kg: str) -> tuple[Trainer, Callable[[], object]]:
    builder, examples = prepared(kg, 320)
    config = builder.config
    trainer = Trainer(builder.new_network().train(), builder.collator, config)
    trainer.optimizer.steps = dict.fromkeys(trainer.optimizer.steps, 100)  # past RAdam's first five steps
    plan = epoch_plan(examples, config.batch_size, seed=0, epoch=0)
    (batch,) = typical_batches(plan, [example.tokens.size for example in examples], 1)
    parts = chunks(
        batch[trainer.processes.process_index :: trainer.processes.num_processes], config.micro_batch_size
    )

    def step() -> object:
        return trainer.step(
            [builder.collator([examples[i] for i in part]) for part in parts], len(batch), 0.1
        )

    step()
    return trainer, step


def optimizers(kg: str) -> Figures:
    """Seconds of a whole step. After five steps RAdam is Adam at another rate, so ours is fused AdamW."""
    trainer, step = _typical_step(kg)
    weights = list(trainer.optimizer.weights.values())
    fused = torch.optim.AdamW(weights, 1e-6, fused=True)
    foreach = torch.optim.RAdam(weights, 1e-6, weight_decay=0.01, decoupled_weight_decay=True, foreach=True)

    def step_with(optimizer: torch.optim.Optimizer) -> None:
        with patch.object(trainer.optimizer, "step", lambda _: optimizer.step()):
            step()

    for optimizer in (fused, foreach):
        step_with(optimizer)
        for state in optimizer.state.values():
            state["step"].fill_(100)
    contenders = {
        "ours": lambda: step_with(fused),
        "torch": step,
        "torch_foreach": lambda: step_with(foreach),
    }
    return race(contenders, ROUNDS)


def allocator(kg: str, is_tuned: bool) -> Figures:
    """Tuned, glibc keeps each freed tensor's memory, and need not fault its pages in again."""
    if is_tuned:
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**30)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    _, step = _typical_step(kg)
    return {"seconds": statistics.median(seconds(step) for _ in range(ROUNDS))}


def gradient_sums(kg: str) -> Figures:
    """Seconds of a step shared by two processes, with one thread each."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        first, _ = pool.map(_one_of_two, [kg, kg], [0, 1], [port, port])
    return first


def _one_of_two(kg: str, rank: int, port: int) -> Figures:
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in place.items()})
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo", ACCELERATE_USE_CPU="true")
    torch.set_num_threads(1)
    trainer, step = _typical_step(kg)
    clip = torch.nn.utils.clip_grad_norm_

    def sum_and_clip(weights: list[torch.Tensor], norm: float) -> torch.Tensor:
        for weight in weights:
            weight.grad = reduce(weight.grad, "mean")
        return clip(weights, norm)

    def per_tensor() -> None:
        with (
            patch.object(trainer, "_sharing_gradients", lambda _: trainer._loss.no_sync()),
            patch("torch.nn.utils.clip_grad_norm_", sum_and_clip),
        ):
            step()

    return race({"per_tensor": per_tensor, "distributed_data_parallel": step}, ROUNDS)
