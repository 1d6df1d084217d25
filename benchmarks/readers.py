"""What each way of reading a graph adds to a training step of the `cpu` profile, all in one process."""

from dataclasses import replace
from functools import partial

from lmexplainer.progress import chunks
from lmexplainer.registry import MODELS
from lmexplainer.training.batching import epoch_plan
from lmexplainer.training.trainer import Trainer

from .encoder import typical_batches
from .measuring import Figures, seconds
from .workload import prepared

STEPS = 3


def run(kg: str) -> Figures:
    """Mean seconds of the same few steps of 32 questions, with RoBERTa-base."""
    builder, examples = prepared(kg, 320)
    config, sizes = builder.config, [example.tokens.size for example in examples]
    batches = typical_batches(epoch_plan(examples, config.batch_size, 0, 0), sizes, STEPS)

    def step(trainer: Trainer, indices: list[int]) -> None:
        parts = [[examples[i] for i in part] for part in chunks(indices, config.micro_batch_size)]
        trainer.step([builder.collator(part) for part in parts], len(indices), 0.1)

    times = {}
    for model in (name for name, entry in MODELS.items() if entry.role != "extension"):  # it cannot train
        builder.config = replace(config, model=model)
        trainer = Trainer(builder.new_network().train(), builder.collator, builder.config)
        step(trainer, batches[0][:2])  # allocates the optimiser's state, and compiles the edge loop
        times[model] = sum(seconds(partial(step, trainer, batch)) for batch in batches) / STEPS
    return {"steps": STEPS, "seconds_per_step": times}
