"""Plant false sentences in OpenBookQA's book, and see whether `audit` finds them.

python -m reproduction.sentence_audit [--model NAME]
"""

import argparse
import os
import random
import time
from tempfile import TemporaryDirectory

import numpy as np

import lmexplainer as lx
from lmexplainer.hardware import Hardware

from .sentence_scores import Figures, open_book, question_set, record

_PLANTED, _FIRST = 30, 40


def false_sentences(explainer: lx.Explainer, questions: list[lx.Question]) -> dict[str, str]:
    """By a question's id: its unfinished sentence, ended by a wrong choice that the model then gives."""
    draw = random.Random(0)
    planted: dict[str, str] = {}
    for one in draw.sample(questions, len(questions)):
        wrong = draw.choice([choice for choice in range(len(one.choices)) if choice != one.answer])
        if set(one.text) & set("?._") or np.argmax(explainer.predict(one.text, one.choices)) != one.answer:
            continue
        sentence = f"{one.text} {one.choices[wrong]}"
        if np.argmax(explainer.with_facts([sentence]).predict(one.text, one.choices)) == wrong:
            planted[one.id] = sentence
        if len(planted) == _PLANTED:
            break
    return planted


def planted_audit(model: str) -> Figures:
    questions, clean = question_set("obqa_dev"), lx.Explainer.from_pretrained(model, facts=open_book())
    planted = false_sentences(clean, questions)
    false = set(planted.values())
    spoiled = lx.Explainer.from_pretrained(
        model, facts=[*open_book(), *planted.values()]
    )  # it remembers nothing
    started, cpu_started = time.perf_counter(), time.process_time()
    audit = spoiled.audit(questions)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started

    before, after, fixed = (
        one.evaluate(questions).accuracy
        for one in (spoiled.with_facts(remove=list(false)), spoiled, audit.apply())
    )
    only_false = [fact for fact in audit.proposals["fact"] if fact in false]
    fixed_by_false = spoiled.with_facts(remove=only_false).evaluate(questions).accuracy
    return {
        "planted_for": list(planted),
        f"planted_among_first_{_FIRST}": int(audit.facts["fact"][:_FIRST].isin(false).sum()),
        "accuracy": {"clean": before, "planted": after, "after_proposals": fixed},
        "won_back": (fixed - after) / (before - after),
        "won_back_by_removing_planted_ones": (fixed_by_false - after) / (before - after),
        "proposals": {"planted": len(only_false), "true": len(audit.proposals) - len(only_false)},
        "true_sentences": len(clean.facts),
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "hardware": Hardware.choose("auto", "fp32").describe(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google/flan-t5-large")
    name = parser.parse_args().model
    with TemporaryDirectory() as os.environ["LMEXPLAINER_CACHE"]:  # so that no earlier audit is resumed
        record(name, "audit", planted_audit(name))
