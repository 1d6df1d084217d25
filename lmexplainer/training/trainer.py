"""The training loop: in one process, or in several under `accelerate launch`."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import gather_object, reduce
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..config import Config
from ..hardware import Hardware, launched_processes
from ..models.gat.batch import Batch, Collator, Example
from ..models.gat.network import Network
from ..storage import progress as progress_bar
from . import checkpoint
from .batching import by_length, chunks, epoch_plan, load_steps
from .optimizer import Optimizer, rate_factor

_MAX_GRADIENT_NORM = 1.0
_STEPS_BETWEEN_GPU_CHECKS = 25  # reading a loss makes the host wait for the device


class _Loss(nn.Module):
    """`Network.loss` as a module's forward pass, which is what DistributedDataParallel watches."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, tune_encoder: bool) -> tuple[Tensor, Tensor]:
        return self.network.loss(batch, tune_encoder)


class Trainer:
    def __init__(self, network: Network, collator: Collator, config: Config) -> None:
        self.processes = launched_processes()
        device = self.processes.device.type if config.device == "auto" and self._world > 1 else config.device
        self.hardware = Hardware.choose(device, config.precision)
        self.network, self.collator, self.config = self.hardware.place(network), collator, config
        self._loss: nn.Module = _Loss(self.network)
        if self._world > 1:  # a frozen encoder, or a reader's unused layer, gets no gradient
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)
        self.optimizer = Optimizer(self.network, config)
        self.progress = checkpoint.Progress()

    def fit(self, train_of: Callable[[int], Sequence[Example]], dev: Sequence[Example], folder: Path) -> Path:
        """Train, or go on from the checkpoint in `folder`. Ends with the best epoch's weights loaded.

        `train_of(epoch)` gives the training examples, equally many in each epoch.
        Returns the weights' file. Each best epoch has its own, so a checkpoint finds the one it names.
        """
        self._checkpoint_path = folder / "checkpoint.safetensors"
        if self._checkpoint_path.exists():
            self.progress = checkpoint.load_checkpoint(self.network, self.optimizer, self._checkpoint_path)
        progress = self.progress
        if (hardware := {**self.hardware.describe(), "processes": self._world}) not in progress.hardware:
            progress.hardware.append(hardware)
        self._saved_at = time.monotonic()

        def weights_file(epoch: int) -> Path:
            return folder / f"epoch-{epoch}.safetensors"

        while not self._is_finished():
            self._train_epoch(train_of(len(progress.dev_accuracies)))
            probabilities = self.predict(dev)
            progress.dev_accuracies.append(accuracy(probabilities, dev))
            if progress.best_epoch == len(progress.dev_accuracies):
                progress.best_dev_probabilities = probabilities
                if self.processes.is_main_process:
                    checkpoint.save_weights(self.network, weights_file(progress.best_epoch))
            self._save()
            for epoch in range(1, progress.best_epoch):
                weights_file(epoch).unlink(missing_ok=True)
        checkpoint.load_weights(self.network, weights_file(progress.best_epoch))
        return weights_file(progress.best_epoch)

    def step(
        self, micro_batches: list[Batch], questions: int, rate: float, tune_encoder: bool = True
    ) -> Tensor:
        """One update from a batch of `questions` in all processes. Returns its loss, still on the device."""
        loss = torch.zeros((), device=self.hardware.device)
        # The processes' gradients are averaged. One that got no question of a small batch adds zeros.
        share = 1.0 if self.processes.process_index < questions else 0.0
        for batch in micro_batches:
            with self._sharing_gradients(batch is micro_batches[-1]):
                with self.hardware.autocast():
                    objective, answer_loss = self._loss(batch, tune_encoder)
                (objective * share * self._world / questions).backward()
            loss += answer_loss * share / questions
        if self._world > 1:
            loss = reduce(loss, "sum")
        norm = torch.nn.utils.clip_grad_norm_(self.optimizer.weights.values(), _MAX_GRADIENT_NORM)
        self.optimizer.step(rate)
        self.network.zero_grad()
        return loss + 0 * norm  # NaN if the gradient was not finite, even where the loss was

    @torch.no_grad()
    def predict(self, examples: Sequence[Example]) -> list[list[float]]:
        """Each question's probabilities. Processes share the work, and all get the whole result."""
        self.network.eval()
        order = by_length(examples, range(len(examples)))[self.processes.process_index :: self._world]
        steps = [[indices] for indices in chunks(order, self.config.micro_batch_size)]
        rows = []
        batches = load_steps(examples, steps, self.collator, self.hardware.device)
        for (batch,) in progress_bar(batches, total=len(steps), desc="scoring", is_quiet=self._is_quiet):
            with self.hardware.autocast():
                rows += self.network(batch).softmax(1).tolist()
        scored = sorted(gather_object(list(zip(order, rows, strict=True))))
        return [row[: len(examples[index].tokens.choices)] for index, row in scored]

    def _train_epoch(self, train: Sequence[Example]) -> None:
        config, progress, rank = self.config, self.progress, self.processes.process_index
        epoch = len(progress.dev_accuracies)
        plan = epoch_plan(train, config.batch_size, config.seed, epoch)
        done = progress.step - epoch * len(plan)
        # Every process must take part in every step, so one without a question repeats the first.
        shares = [batch[rank :: self._world] or batch[:1] for batch in plan[done:]]
        steps = [chunks(share, config.micro_batch_size) for share in shares]
        last_dev = f", dev {progress.dev_accuracies[-1]:.1%}" if epoch else ""
        self.network.train()
        unread: list[Tensor] = []
        with progress_bar(
            desc=f"{config.model}, epoch {epoch + 1} of {config.epochs}{last_dev}",
            total=len(plan) * config.epochs,
            initial=progress.step,
            is_quiet=self._is_quiet,
        ) as bar:
            batches = load_steps(train, steps, self.collator, self.hardware.device)
            for indices, micro_batches in zip(plan[done:], batches, strict=True):
                torch.manual_seed(
                    np.random.SeedSequence([config.seed, progress.step, rank]).generate_state(1)[0]
                )
                rate = rate_factor(config.schedule, progress.step, len(plan) * config.epochs)
                unread.append(self.step(micro_batches, len(indices), rate, epoch >= config.frozen_epochs))
                progress.step += 1
                bar.update()
                is_last = progress.step % len(plan) == 0
                if self.hardware.device.type == "cpu" or len(unread) == _STEPS_BETWEEN_GPU_CHECKS or is_last:
                    self._read_losses(unread)
                    bar.set_postfix(loss=f"{np.mean(progress.losses[-20:]):.3f}", refresh=False)
                    if self._is_time_to_save():
                        self._save()

    def _sharing_gradients(self, is_last: bool) -> AbstractContextManager[None]:
        """The processes exchange their gradients once in a step, after its last micro-batch."""
        if isinstance(self._loss, DistributedDataParallel) and not is_last:
            return self._loss.no_sync()
        return nullcontext()

    def _read_losses(self, unread: list[Tensor]) -> None:
        for loss in torch.stack(unread).tolist():
            self.progress.losses.append(loss)
            if not math.isfinite(loss):
                raise ValueError(
                    f"Training stopped: the loss or its gradient is NaN at step {len(self.progress.losses)}. "
                    "Lower encoder_lr and graph_lr, or set precision='fp32'."
                )
        unread.clear()

    def _is_finished(self) -> bool:
        epochs_done = len(self.progress.dev_accuracies)
        if epochs_done >= self.config.epochs:
            return True
        if epochs_done == 0 or self.config.patience == 0:
            return False
        return epochs_done - self.progress.best_epoch >= self.config.patience

    def _is_time_to_save(self) -> bool:
        is_due = time.monotonic() - self._saved_at >= self.config.checkpoint_seconds
        return gather_object([is_due])[0]  # the first process's clock decides for all

    def _save(self) -> None:
        now = time.monotonic()
        self.progress.seconds += now - self._saved_at
        self._saved_at = now
        if self.processes.is_main_process:
            checkpoint.save_checkpoint(self.network, self.optimizer, self.progress, self._checkpoint_path)
        self.processes.wait_for_everyone()

    @property
    def _world(self) -> int:
        return self.processes.num_processes

    @property
    def _is_quiet(self) -> bool:
        return not self.processes.is_main_process


def accuracy(probabilities: Sequence[Sequence[float]], examples: Sequence[Example]) -> float:
    pairs = zip(probabilities, examples, strict=True)
    return float(np.mean([np.argmax(row) == example.answer for row, example in pairs]))
