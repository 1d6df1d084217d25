"""RoBERTa-large LMExplainer in the `cpu` profile: an epoch of training, and one explanation."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import lmexplainer as lx
from lmexplainer.config import ROBERTA_LARGE
from lmexplainer.data.datasets import load_dataset
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.progress import chunks
from lmexplainer.training.batching import epoch_plan
from lmexplainer.training.trainer import Trainer

from .encoder import typical_batches
from .measuring import Figures, race, seconds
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
    """The bundled model's median seconds, with its concepts encoded."""
    explainer, questions = lx.Explainer.load("paper", kg=kg, device="cpu"), some_questions(12)

    def timed(text: str, choices: list[str]) -> dict[str, float]:
        explainer.predict(text, choices)
        times = {}
        for call in (explainer.predict, explainer.explain):
            explainer.predict("Which?", ["this", "that"])  # the model remembers its last question's H^LM
            times[call.__name__] = seconds(lambda call=call: call(text, choices))
        return times

    usual = [timed(question.text, question.choices) for question in questions]
    figures: Figures = {
        name: statistics.median(one[name] for one in usual) for name in ("predict", "explain")
    }
    figures |= {"mean_explain": statistics.mean(one["explain"] for one in usual), "questions": len(usual)}
    passage = " ".join(question.text for question in some_questions(40))
    for length in (500, 1000):
        figures[f"{length}_characters"] = timed(passage[-length:], questions[0].choices)
    return figures


def editing(kg: str) -> Figures:
    """Median seconds of `with_facts`, to add a fact with a new concept and remove another."""
    explainer = lx.Explainer.load("paper", kg=kg, device="cpu")
    edit = {"add": [("zofubak", "AtLocation", "kitchen")], "remove": [("toilet", "AtLocation", "apartment")]}
    return race({"seconds": lambda: explainer.with_facts(**edit)}, rounds=5)
