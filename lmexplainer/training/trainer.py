"""The training loop: in one process, or in several under `accelerate launch`.

A step updates the weights from one batch. The processes divide that batch among them, and each one
goes through its part in micro-batches, whose gradients add up.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import gather_object, reduce
from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..config import Config
from ..hardware import Hardware, launched_processes
from ..models.gat.batch import Batch, Collator, Example, by_length
from ..models.gat.network import Network
from ..progress import chunks
from ..progress import progress as progress_bar
from . import checkpoint
from .batching import epoch_plan, largest, load_steps
from .dropout import use_fast_dropout
from .optimizer import Optimizer, rate_factor

Log = Callable[[dict[str, float], int], None]  # takes named values, and the step that they belong to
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
        self.rank, self.world_size = self.processes.process_index, self.processes.num_processes
        launcher_chooses = config.device == "auto" and self.world_size > 1
        device = self.processes.device.type if launcher_chooses else config.device
        self.hardware = Hardware.choose(device, config.precision)

        self.network: Network = self.hardware.place(network)
        use_fast_dropout(self.network)
        self.collator, self.config = collator, config
        self.micro_batch_size = config.micro_batch_size
        self.optimizer = Optimizer(self.network, config)
        self.progress = checkpoint.Progress()
        self._loss: nn.Module = _Loss(self.network)
        if self.world_size > 1:  # a frozen encoder, or a reader's unused layer, gets no gradient
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)

    def fit(
        self, train: Sequence[Example], dev: Sequence[Example], folder: Path, log: Log | None = None
    ) -> Path:
        """Train, or go on from the checkpoint in `folder`. Ends with the best epoch's weights loaded.

        Returns the weights' file. Each best epoch has its own, so a checkpoint finds the one it names.
        """
        self._log: Log = log or (lambda values, step: None)
        self._checkpoint_path = folder / "checkpoint.safetensors"
        if self._checkpoint_path.exists():
            self.progress = checkpoint.load_checkpoint(self.network, self.optimizer, self._checkpoint_path)
        progress = self.progress

        hardware = self.hardware.describe() | {"processes": self.world_size}
        if self.hardware.is_gpu:  # a CPU out of memory raises no error: the system kills the process
            self.micro_batch_size = hardware["micro_batch_size"] = self._micro_batch_that_fits(train)
        if hardware not in progress.hardware:
            progress.hardware.append(hardware)

        def weights_file(epoch: int) -> Path:
            return folder / f"epoch-{epoch}.safetensors"

        self._saved_at = time.monotonic()
        while not self._is_finished():
            self._train_epoch(train)
            probabilities = self.predict(dev)
            progress.dev_accuracies.append(accuracy(probabilities, dev))
            self._log({"dev_accuracy": progress.dev_accuracies[-1]}, progress.step)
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
        """One update, from `questions` over all processes. Returns their mean loss, still on the device."""
        # With fewer questions than processes, the spare ones repeat a question, which must not count.
        weight = 1.0 if self.rank < questions else 0.0
        loss = torch.zeros((), device=self.hardware.device)
        for batch in micro_batches:
            with self._sharing_gradients(is_last=batch is micro_batches[-1]):
                with self.hardware.autocast():
                    objective, answer_loss = self._loss(batch, tune_encoder)  # each summed over the questions
                # The processes' gradients get averaged, and world_size turns that average into a sum.
                (objective * weight * self.world_size / questions).backward()
            loss += answer_loss * weight / questions
        if self.world_size > 1:
            loss = reduce(loss, "sum")

        gradient_norm = nn.utils.clip_grad_norm_(self.optimizer.weights.values(), _MAX_GRADIENT_NORM)
        self.optimizer.step(rate)
        self.network.zero_grad()
        # A gradient can overflow under a finite loss. It shows as a NaN loss, so one check finds both.
        return torch.where(gradient_norm.isfinite(), loss, torch.nan)

    @torch.no_grad()
    def predict(self, examples: Sequence[Example]) -> list[list[float]]:
        """Each question's probabilities. Processes divide the work, and all get the whole result."""
        self.network.eval()
        own = by_length(examples, range(len(examples)))[self.rank :: self.world_size]
        steps = [[indices] for indices in chunks(own, self.micro_batch_size)]
        batches = load_steps(examples, steps, self.collator, self.hardware.device)
        rows = []
        for (batch,) in progress_bar(batches, total=len(steps), desc="scoring", is_quiet=self.rank > 0):
            with self.hardware.autocast():
                rows += self.network(batch).softmax(1).tolist()  # [questions, most choices]
        row_of = dict(gather_object(list(zip(own, rows, strict=True))))
        return [row_of[index][: len(example.tokens.choices)] for index, example in enumerate(examples)]

    def _train_epoch(self, train: Sequence[Example]) -> None:
        config, progress = self.config, self.progress
        epoch = len(progress.dev_accuracies)
        plan = epoch_plan(train, config.batch_size, config.seed, epoch)
        total_steps, last_step = len(plan) * config.epochs, len(plan) * (epoch + 1)
        remaining = plan[progress.step - len(plan) * epoch :]  # a resumed run skips the batches it has seen
        steps = [chunks(self._own_part(batch), self.micro_batch_size) for batch in remaining]
        batches = load_steps(train, steps, self.collator, self.hardware.device)

        title = f"{config.model}, epoch {epoch + 1} of {config.epochs}"
        if epoch:
            title += f", dev {progress.dev_accuracies[-1]:.1%}"
        steps_between_checks = _STEPS_BETWEEN_GPU_CHECKS if self.hardware.is_gpu else 1
        unread_losses: list[Tensor] = []
        self.network.train()
        with progress_bar(
            desc=title, total=total_steps, initial=progress.step, is_quiet=self.rank > 0
        ) as bar:
            for indices, micro_batches in zip(remaining, batches, strict=True):
                # Dropout is seeded by the step, so a resumed run draws what an unbroken one would.
                (seed,) = np.random.SeedSequence([config.seed, progress.step, self.rank]).generate_state(1)
                torch.manual_seed(seed)
                rate = rate_factor(config.schedule, progress.step, total_steps)
                tune_encoder = epoch >= config.frozen_epochs
                unread_losses.append(self.step(micro_batches, len(indices), rate, tune_encoder))
                progress.step += 1
                bar.update()

                if len(unread_losses) == steps_between_checks or progress.step == last_step:
                    self._record_losses(torch.stack(unread_losses).tolist())
                    unread_losses = []
                    bar.set_postfix(loss=f"{np.mean(progress.losses[-20:]):.3f}", refresh=False)
                    if self._is_time_to_save():
                        self._save()

    def _own_part(self, batch: list[int]) -> list[int]:
        """Every process must take part in every step, so one that gets no question repeats the first."""
        return batch[self.rank :: self.world_size] or batch[:1]

    def _micro_batch_that_fits(self, train: Sequence[Example]) -> int:
        """Halve it until the largest questions fit, so that a run cannot run out of memory hours in."""
        size = min(self.config.micro_batch_size, math.ceil(self.config.batch_size / self.world_size))
        while size and not self._fits(largest(train, size)):
            size //= 2
            clear_device_cache(garbage_collection=True)
        if not size:
            raise ValueError(
                "Not even one question fits in this device's memory. "
                "Set lora_rank=8, tune fewer layers, choose a smaller encoder, or lower max_nodes."
            )
        return size

    def _fits(self, examples: Sequence[Example]) -> bool:
        """Try a step at its peak of memory, with the encoder tuned, and update nothing."""
        self.network.train()
        try:
            # The optimizer already holds its state. Add an earlier micro-batch's gradients, and as much
            # again for the optimizer's temporary values and for fragmentation.
            reserve = []
            for weight in self.optimizer.weights.values():
                weight.grad = torch.zeros_like(weight)
                reserve.append(torch.empty_like(weight))
            batch = self.collator(examples).to(self.hardware.device)
            with self.hardware.autocast():
                objective, _ = self.network.loss(batch, self.config.frozen_epochs < self.config.epochs)
            objective.backward()
        except RuntimeError as error:
            if should_reduce_batch_size(error):
                return False
            raise
        finally:
            self.network.zero_grad()
        return True

    def _sharing_gradients(self, is_last: bool) -> AbstractContextManager[None]:
        """The processes exchange their gradients once in a step, after its last micro-batch."""
        if isinstance(self._loss, DistributedDataParallel) and not is_last:
            return self._loss.no_sync()
        return nullcontext()

    def _record_losses(self, losses: list[float]) -> None:
        for loss in losses:
            self.progress.losses.append(loss)
            step = len(self.progress.losses)
            if not math.isfinite(loss):
                raise ValueError(
                    f"Training stopped: the loss or its gradient is NaN at step {step}. "
                    "Lower encoder_lr and graph_lr, or set precision='fp32'."
                )
            self._log({"train_loss": loss}, step)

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


def accuracy(probabilities: Sequence[Sequence[float]], examples: Sequence[Example]) -> float:
    pairs = zip(probabilities, examples, strict=True)
    return float(np.mean([np.argmax(row) == example.answer for row, example in pairs]))
