"""Make again what notebook 04 shows for the paper's four questions: `make case-studies KG=FILE`."""

import argparse
import json
from pathlib import Path
from typing import Any

import lmexplainer as lx
from lmexplainer.data.datasets import load_dataset
from lmexplainer.narrate.phrases import path_arrows
from lmexplainer.training.loading import open_run
from lmexplainer.training.record import Run, write_json

from .cases import PAPER_CASES, explain_case, load_cases, save_cases
from .ecqa import load_ecqa
from .ecqa_generator import Record, generated_texts
from .path_reasoner import weighted_paths
from .published import TABLE_7, bundled_run

QUESTIONS = {name: case.question for name, case in PAPER_CASES.items()}
# Small enough to train on one core in minutes.
KAGNET = {"dataset": "csqa", "model": "kagnet", "epochs": 1, "tuned_layers": 1, "batch_size": 32}
PARTS = ("ours", "paths", "generator")


def explain_again(kg: str) -> None:
    """With the bundled model. A chat model's texts stay for as long as the paper's prompts are the same."""
    explainer, folder = lx.Explainer.load("paper", kg=kg), bundled_run().path
    results = load_cases(folder)
    for name, old in results.items():
        new = explain_case(explainer, old.question)
        is_same = (new.attended, new.explanation.answer) == (old.attended, old.explanation.answer)
        kept = {prompts: texts for prompts, texts in old.chat.items() if prompts == "paper" and is_same}
        results[name] = new._replace(chat=kept)
    save_cases(results, folder)


def paths_record(run: Run) -> dict[str, Any]:
    """A trained KagNet's answer to each question, with the four paths to it that weigh most."""
    cases, model = {}, open_run(run, device="cpu")
    for name, evidence in zip(QUESTIONS, model.read(list(QUESTIONS.values())), strict=True):
        answer = int(evidence.output.logits.argmax())
        heaviest = weighted_paths(evidence, answer)[:4]
        paths = [{"path": path_arrows(*path), "weight": round(weight, 4)} for path, weight in heaviest]
        cases[name] = {"answer": answer, "paths": paths}
    return {
        **{key: run.record.get(key) for key in ("config", "graph", "questions", "metrics")},
        "cases": cases,
    }


def generator_record() -> dict[str, Any]:
    """ECQA's records of CommonsenseQA's dev questions are held out, to score the generator."""
    splits, ecqa = load_dataset("csqa"), load_ecqa()

    def records(questions: list[lx.Question]) -> list[Record]:
        return [(question, ecqa[question.id].explanation) for question in questions if question.id in ecqa]

    return generated_texts(QUESTIONS, records(splits["train"] + splits["test"]), records(splits["dev"]))


def store(part: str, record: dict[str, Any]) -> None:
    stored = json.loads(TABLE_7.read_bytes()) if TABLE_7.exists() else {}
    write_json(TABLE_7, stored | {part: record})


def main() -> None:
    parser = argparse.ArgumentParser(prog="make case-studies", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kg", default="conceptnet")
    parser.add_argument("--output-dir", type=Path, default=Path("outputs"))
    options = parser.parse_args()
    if "ours" in options.parts:
        explain_again(options.kg)
    if "paths" in options.parts:
        folder = options.output_dir / "case-studies"  # apart, or `make publish` would take this run
        run = lx.train(lx.Config.from_profile("demo", kg=options.kg, output_dir=folder, **KAGNET))
        store("paths", paths_record(run))
    if "generator" in options.parts:
        store("generator", generator_record())


if __name__ == "__main__":
    main()
