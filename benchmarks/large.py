"""RoBERTa-large LMExplainer in the `cpu` profile: an epoch of training, and one explanation."""

import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lmexplainer as lx
from lmexplainer.config import ROBERTA_LARGE
from lmexplainer.data.datasets import load_dataset
from lmexplainer.inputs import InputBuilder
from lmexplainer.training import record
from lmexplainer.training.batching import chunks, epoch_plan
from lmexplainer.training.checkpoint import save_weights
from lmexplainer.training.trainer import Trainer

from .encoder import typical_batches
from .measuring import Figures, empty_cache, seconds
from .workload import some_questions


def _start(kg: str) -> tuple[InputBuilder, Trainer]:
    config = lx.Config.from_profile("cpu", encoder=ROBERTA_LARGE, device="cpu", epochs=1)
    builder = InputBuilder(config, lx.KnowledgeGraph.load(kg))
    return builder, Trainer(builder.new_network().train(), builder.collator, config)


def epoch(kg: str) -> Figures:
    """All of IHtrain, then IHdev."""
    (builder, trainer), splits = _start(kg), load_dataset("csqa")
    train, dev = builder.examples(splits["train"]), builder.examples(splits["dev"])
    with TemporaryDirectory() as folder:
        return {"minutes": seconds(lambda: trainer.fit(train, dev, Path(folder))) / 60}


def epoch_sample(kg: str, steps: int = 10) -> Figures:
    """A few of the epoch's steps, and its longest for the sake of peak memory."""
    builder, trainer = _start(kg)
    config, examples = builder.config, builder.examples(load_dataset("csqa")["train"])
    plan, sizes = epoch_plan(examples, config.batch_size, 0, 0), [example.tokens.size for example in examples]

    def step(indices: list[int]) -> float:
        parts = [[examples[i] for i in part] for part in chunks(indices, config.micro_batch_size)]
        return seconds(lambda: trainer.step([builder.collator(part) for part in parts], len(indices), 0.1))

    step(max(plan, key=lambda batch: max(sizes[index] for index in batch)))
    mean = statistics.mean(step(batch) for batch in typical_batches(plan, sizes, steps))
    return {"steps_timed": steps, "seconds_per_step": mean, "projected_minutes": mean * len(plan) / 60}


def explanation(kg: str) -> Figures:
    """With untrained weights, which cost the same. Occlusion runs only where the graph changes nothing."""
    builder, trainer = _start(kg)
    with empty_cache() as name:  # no concept has its vector yet, as on a user's first day
        save_weights(trainer.network, Path(name, record.WEIGHTS))
        record.write_record(Path(name), builder.config, {"relations": builder.relations})
        del trainer
        explainer = lx.Explainer.load(name, kg=kg, device="cpu")
        times = defaultdict(list)
        for question in some_questions(15):
            explain = partial(explainer.explain, question.text, question.choices)
            times["new_concepts"].append(seconds(explain))
            times["without_occlusion" if explain().graph_changed_answer else "with_occlusion"].append(
                seconds(explain)
            )
    return {case: {"questions": len(t), "median_seconds": statistics.median(t)} for case, t in times.items()}
