"""Write the explanations that a reviewer judges, to results/explanations_reviewed.json.

    python -m reproduction.sentence_review MODEL --kg FILE

A third of the questions are CommonsenseQA's, a third ARC's and QASC's, and a third OpenBookQA's with its
book. The paper's model reads no sentences, and gets the first two thirds. Verdicts are added by the reviewer.
"""

import argparse
import json
import random

import lmexplainer as lx
from lmexplainer.data.datasets import load_dataset
from lmexplainer.narrate.selection import told_facts

from .sentence_scores import RECORD, Subject, open_book, open_subject, question_set

REVIEWED = RECORD.with_name("explanations_reviewed.json")
_SEED = 1  # the questions of seed 0 chose the wording


def drawn(seed: int) -> dict[str, list[lx.Question]]:
    draw = random.Random(seed)
    return {
        "CommonsenseQA": draw.sample(load_dataset("csqa")["dev"], 20),
        "ARC and QASC": draw.sample(question_set("arc"), 10) + draw.sample(question_set("qasc"), 10),
        "OpenBookQA": draw.sample(question_set("obqa_dev"), 20),
    }


def texts(subject: Subject, seed: int = _SEED) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for source, questions in drawn(seed).items():
        explainer = subject.with_conceptnet
        if source == "OpenBookQA":
            if not subject.reads_sentences:
                continue
            explainer = subject.with_only(open_book())
        for question, e in zip(questions, explainer.explain_all(questions), strict=True):
            row = {"source": source, "id": question.id, "basis": e.basis, "why": e.why, "why_not": e.why_not}
            rows.append(row | {"names_a_fact": bool(told_facts(e, e.answer))})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--kg", default="conceptnet")
    given = parser.parse_args()
    stored = json.loads(REVIEWED.read_text("utf-8")) if REVIEWED.exists() else {}
    stored[given.model] = texts(open_subject(given.model, lx.KnowledgeGraph.load(given.kg)))
    REVIEWED.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", "utf-8")
