"""Write what a release stores, for `test_released.py`. Run it with that release's checkout on PYTHONPATH.

python tests/released/write.py tests/released/COMMIT
"""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import lmexplainer as lx
from lmexplainer.training.trainer import Trainer

SAMPLE = Path(lx.__file__).parent / "data" / "sample"
SIZES = {"train": 48, "dev": 10, "test": 10}
TINY = {
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "lora_rank": 2,
    "tuned_layers": 1,
    "max_nodes": 16,
    "gat_dim": 16,
    "gat_layers": 2,
    "batch_size": 8,
    "encoder_lr": 2e-3,
    "graph_lr": 1e-2,
    "beta2": 0.9,
    "precision": "fp32",
    "device": "cpu",
    "checkpoint_seconds": 0,
}
SETTINGS = {
    "finished": TINY,
    "unfinished": TINY | {"encoding": "per_choice", "text_in_graph": True},
    "baseline": TINY | {"model": "qagnn"},
}
EDIT = {"add": [("trowel", "is found in", "garden"), ("penguin", "cannot", "fly")]}
STEPS_BEFORE_THE_BREAK = 8  # of 12


def train_until_broken(config):
    steps, real_step = [], Trainer.step

    def step(*arguments):
        if len(steps) == STEPS_BEFORE_THE_BREAK:
            raise KeyboardInterrupt
        steps.append(1)
        return real_step(*arguments)

    try:
        with patch.object(Trainer, "step", step):
            lx.train(config)
    except KeyboardInterrupt:
        pass


def _asked(question):
    return question.text, question.choices


def main(folder, scratch):
    os.environ["LMEXPLAINER_CACHE"] = str(scratch / "cache")
    (folder / "questions").mkdir(parents=True)
    for split, size in SIZES.items():
        lines = (SAMPLE / f"{split}.jsonl").read_text().splitlines(keepends=True)
        (folder / "questions" / f"{split}.jsonl").write_text("".join(lines[:size]))

    def config(name, output_dir):
        places = {"dataset": folder / "questions", "kg": "sample", "output_dir": output_dir}
        return lx.Config.from_profile("cpu", **SETTINGS[name], **places)

    runs = {
        "finished": lx.train(config("finished", folder)),
        "unfinished": lx.train(config("unfinished", scratch)),  # what the broken run must come to
        "baseline": lx.train(config("baseline", folder)),
    }
    train_until_broken(config("unfinished", folder))
    questions = lx.read_questions(folder / "questions" / "dev.jsonl")
    answers = {}
    for name, run in runs.items():
        explainer = lx.Explainer.load(run.path)
        answers[name] = {
            "settings": SETTINGS[name],
            "folder": run.path.name,
            "step_loss": run.record["curves"]["step_loss"],
            "probabilities": [explainer.predict(one.text, one.choices) for one in questions],
        }

    explainer = lx.Explainer.load(runs["finished"].path)
    edited = explainer.with_facts(**EDIT, remove=explainer.retrieved_facts(*_asked(questions[0]))[0][:1])
    edited.kg.save(folder / "edited.parquet")
    answers["edited"] = {
        "hash": edited.kg.hash,
        "probabilities": [edited.predict(*_asked(one)) for one in questions],
    }
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")

    explanations = [explainer.explain(one.text, one.choices) for one in questions]
    e = max(explanations, key=lambda e: min(map(len, (e.reason_elements, e.word_effects, e.facts[e.answer]))))
    e.save(folder / "explanation.json")
    with patch.object(lx.ChatNarrator, "_request", side_effect=["A paid reply.", "Another paid reply."]):
        lx.ChatNarrator("a-chat-model", options={"max_tokens": 300})(e)
    shutil.copytree(scratch / "cache" / "replies", folder / "replies")
    for lock in folder.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
