"""Score the sentence model, beside itself with no facts and beside the paper's model.

    python -m reproduction.sentence_scores MEASURE ... --kg FILE [--model paper]

Each result goes into results/sentence_model.json as it arrives. ARC and QASC are read from
`other/ARC-Challenge-Dev.jsonl` and `other/qasc-dev.jsonl` under LMEXPLAINER_DATA.
"""

import argparse
import json
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

import lmexplainer as lx
from lmexplainer.data import downloads
from lmexplainer.data.datasets import load_dataset
from lmexplainer.storage import data_dir, locked

from .reading_questions import KINDS, added_facts, reading_questions

RECORD = Path(__file__).parents[1] / "results" / "sentence_model.json"
DOMAINS = Path(__file__).with_name("domains")
NOT_IN_FLAN = Path(__file__).with_name("ihdev_not_in_flan.txt")  # the IHdev questions that Flan-T5 never saw
Figures = dict[str, Any]


@dataclass
class Subject:
    """One model, with ConceptNet and with any facts in its place."""

    with_conceptnet: lx.Explainer
    with_only: Callable[[list[Any]], lx.Explainer]
    reads_sentences: bool


def open_subject(model: str, kg: lx.KnowledgeGraph) -> Subject:
    if model == "paper":
        return Subject(
            lx.Explainer.load("paper", kg=kg), lambda f: lx.Explainer.load("paper", facts=f), False
        )
    empty = lx.Explainer.from_pretrained(model, facts=[])
    with_graph = type(empty.model)(empty.model.lm, kg, 0.3, "auto")  # type: ignore[attr-defined, call-arg]
    return Subject(lx.Explainer(with_graph), empty.with_facts, True)


def open_book() -> list[str]:
    with ZipFile(downloads.OBQA.fetch()) as archive:
        lines = archive.read("OpenBookQA-V1-Sep2018/Data/Main/openbook.txt").decode().splitlines()
    return [line.strip().strip('"') for line in lines]


def question_set(name: str) -> list[lx.Question]:
    if name == "ihdev":
        ids = set(NOT_IN_FLAN.read_text().split())
        return [question for question in load_dataset("csqa")["dev"] if question.id in ids]
    if name.startswith("obqa"):
        return load_dataset("obqa")[name.removeprefix("obqa_")]
    if name == "arc":
        return lx.read_questions(data_dir() / "other" / "ARC-Challenge-Dev.jsonl")
    return random.Random(0).sample(lx.read_questions(data_dir() / "other" / "qasc-dev.jsonl"), 300)


def scored(explainer: lx.Explainer, questions: list[lx.Question]) -> Figures:
    scores = explainer.evaluate(questions)
    return {
        "questions": len(questions),
        "accuracy": scores.accuracy,
        "interval": scores.interval,
        "with_no_facts": scores.accuracy_without_graph,
        "facts_are_worth": scores.graph_gain[:3],
    }


def reading(subject: Subject, split: str = "test", each: int = 100) -> Figures:
    """The made-up facts of all questions are one set of facts. Then 10,000 of ConceptNet's are added."""
    kg, written = subject.with_conceptnet.kg, reading_questions(each, split)
    assert kg is not None
    facts = [fact for one in written for fact in one.facts]
    others = [kg.triple(index) for index in random.Random(0).sample(range(kg.num_edges), 10_000)]
    figures = {}
    for setting, known in {"alone": facts, "among 10,000": facts + others}.items():
        explainer = subject.with_only(known)
        for kind in KINDS:
            figures[f"{kind}, {setting}"] = scored(explainer, [w.question for w in written if w.kind == kind])
    return figures


def one_added_fact(subject: Subject, split: str = "test", count: int = 200) -> Figures:
    """The fact is added to ConceptNet: as a triple or, every other time, as a sentence if it can be."""
    explainer, moved = subject.with_conceptnet, {"positive": [], "negative": [], "yes or no": []}  # type: ignore[var-annotated]
    for number, one in enumerate(added_facts(count, split)):
        fact = one.sentence if subject.reads_sentences and number // 4 % 2 else one.triple
        asked = one.question.text, one.question.choices
        change = (
            explainer.with_facts([fact]).predict(*asked)[one.choice] - explainer.predict(*asked)[one.choice]
        )
        moved["negative" if "not" in one.triple[1] else "positive"].append(change * one.sign > 0)
        if one.question.choices == ["yes", "no"]:
            moved["yes or no"].append(change * one.sign > 0)
    moved["all"] = moved["positive"] + moved["negative"]
    return {
        name: {"questions": len(marks), "accuracy": float(np.mean(marks))} for name, marks in moved.items()
    }


def domains(subject: Subject) -> Figures:
    """The paper's model reads no sentences, so it answers these from ConceptNet."""
    figures = {}
    for rules in sorted(DOMAINS.glob("*.txt")):
        explainer = subject.with_only(rules) if subject.reads_sentences else subject.with_conceptnet  # type: ignore[arg-type]
        figures[rules.stem] = scored(explainer, lx.read_questions(rules.with_suffix(".csv")))
    return figures


def shuffled(subject: Subject) -> Figures:
    """The share of answers that stay the same when the choices come in another order."""
    questions, draw = question_set("ihdev"), random.Random(0)
    others = [replace(one, choices=draw.sample(one.choices, len(one.choices))) for one in questions]
    before, after = (subject.with_conceptnet.evaluate(asked).rows for asked in (questions, others))
    is_same = before["predicted_text"] == after["predicted_text"]
    return {"ihdev": {"questions": len(questions), "accuracy": float(is_same.mean())}}


def _with_conceptnet(name: str) -> Callable[[Subject], Figures]:
    return lambda subject: {"ConceptNet": scored(subject.with_conceptnet, question_set(name))}


def _with_the_book(name: str) -> Callable[[Subject], Figures]:
    return lambda subject: {"its book": scored(subject.with_only(open_book()), question_set(name))}


MEASURES: dict[str, Callable[[Subject], Figures]] = {
    "reading": reading,
    "one_added_fact": one_added_fact,
    "domains": domains,
    "shuffled": shuffled,
    **{f"{name}_book": _with_the_book(name) for name in ("obqa_dev", "obqa_test")},
    **{name: _with_conceptnet(name) for name in ("obqa_dev", "arc", "ihdev", "qasc")},
}


def record(model: str, measure: str, figures: Figures) -> None:
    with locked(RECORD):
        stored = json.loads(RECORD.read_text()) if RECORD.exists() else {}
        rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
        stored.setdefault(measure, {})[model] = rounded
        RECORD.write_text(json.dumps(stored, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--kg", default="conceptnet")
    parser.add_argument("--model", default="google/flan-t5-large")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # scores at chance, and negative facts, are what is being measured
    subject = open_subject(given.model, lx.KnowledgeGraph.load(given.kg))
    for measure in given.measures:
        record(given.model, measure, MEASURES[measure](subject))


if __name__ == "__main__":
    main()
