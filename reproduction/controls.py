"""Where does the graph's gain come from? Each control takes one thing away from LMExplainer."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lmexplainer.config import Config
from lmexplainer.data import downloads
from lmexplainer.data.datasets import load_dataset
from lmexplainer.data.questions import Question
from lmexplainer.knowledge.editing import WITHOUT_LINKS, without_links
from lmexplainer.knowledge.graph import KnowledgeGraph
from lmexplainer.knowledge.grounding import ground, ground_choice
from lmexplainer.training.pipeline import load_graph
from lmexplainer.training.record import PREDICTIONS, Run

from .claims import paired_difference
from .tables import SPLITS, accuracy_text, can_be_paired, row_key, seed_groups

ALONE, FULL = "The language model alone", "LMExplainer"
BONUS = "No training: a fixed bonus for a direct fact"
ONE_HOP = "Direct facts only (hops=1)"
NO_SOURCES = "Without the facts that the questions came from"
NO_COUNTS = "The GAT without edge counts"
_BONUSES = np.arange(0, 8.01, 0.25)  # tried on dev, in log-odds


def control_configs(config: Config) -> list[Config]:
    """The controls that need training, and that make sense for `config`."""
    controls = [replace(config, hops=1)] if config.hops > 1 else []
    if config.dataset == "csqa":  # only there is it known what each question was written from
        controls.append(replace(config, kg=without_source_facts(load_graph(config))))
    return controls + ([replace(config, edge_counts=False)] if config.edge_counts else [])


def commonsense_qa_concepts() -> dict[str, str]:
    """By id, the ConceptNet concept from which each question was written. No model is ever told it."""
    files = downloads.CSQA_TRAIN.fetch(), downloads.CSQA_DEV.fetch()
    rows = (json.loads(line) for file in files for line in file.read_text("utf-8").splitlines())
    return {row["id"]: row["question"]["question_concept"] for row in rows}


def without_source_facts(kg: KnowledgeGraph) -> KnowledgeGraph:
    """No triple joins the concept that a CommonsenseQA question was written from to any of its choices."""
    source = commonsense_qa_concepts()
    questions = [question for split in load_dataset("csqa").values() for question in split]
    return without_links(kg, [(source[one.id], choice) for one in questions for choice in one.choices])


def control_of(run: Run) -> str | None:
    """Which control a run is, if any. The `paper` profile has no edge counts to take away."""
    config, graph = run.config, run.record["graph"]
    if config.model != "lmexplainer" or not graph:
        return None
    if graph["name"].endswith(WITHOUT_LINKS):
        return NO_SOURCES
    if config.hops == 1:
        return ONE_HOP
    return NO_COUNTS if not config.edge_counts and config.profile != "paper" else None


def has_direct_fact(kg: KnowledgeGraph, question: Question) -> list[bool]:
    """For each choice, whether a triple joins one of its concepts to another of the question."""
    in_question, starts, found = set(ground(kg, question.text)), kg.neighbour_starts, []
    for own in (ground_choice(kg, choice) for choice in question.choices):
        near = {int(other) for one in own for other in kg.neighbours[starts[one] : starts[one + 1]]}
        found.append(bool(near & in_question.difference(own)))
    return found


def fixed_bonus(alone: Run, kg: KnowledgeGraph, splits: dict[str, list[Question]]) -> dict:
    """Add one number, chosen on dev, to the log-probability of every choice that has a direct fact.

    Gives that `bonus`, and which questions are then `right`, as a run's record has them.
    """
    stored = pd.read_csv(alone.path / PREDICTIONS)
    marks = {}
    for split in SPLITS:
        rows = stored[stored["split"] == split].filter(regex=r"^p\d+$").to_numpy()
        of_questions = []
        for row, question in zip(rows, splits[split], strict=True):
            is_direct = has_direct_fact(kg, question)
            logits = np.log(row[: len(is_direct)] + 1e-7) + np.outer(_BONUSES, is_direct)
            of_questions.append(logits.argmax(1) == question.answer)
        marks[split] = np.array(of_questions)  # [questions, bonuses]
    best = marks["dev"].sum(0).argmax()
    right = {split: "".join(map(str, marks[split][:, best].astype(int))) for split in SPLITS}
    return {"bonus": float(_BONUSES[best]), "right": right}


def control_rows(runs: Sequence[Run], dataset: str, encoder: str, bonus: dict | None) -> dict[str, list[Run]]:
    """Each row's run, in the order of the story. All have the lowest seed that LMExplainer has."""
    usual = [run for run in runs if not control_of(run)]
    full, alone = (seed_groups(usual, (dataset, model, encoder)) for model in ("lmexplainer", "lm_only"))
    alone = [seeds for seeds in alone if full and can_be_paired(seeds[0], full[0][0])]
    if not alone:
        return {}
    rows = {ALONE: alone[0][:1], BONUS: [], ONE_HOP: [], NO_SOURCES: [], NO_COUNTS: [], FULL: full[0][:1]}
    if bonus:
        record = rows[ALONE][0].record.copy()
        record["right"] = bonus["right"]
        rows[BONUS] = [replace(rows[ALONE][0], record=record)]
    first = rows[FULL][0]
    for run in runs:
        is_alike = row_key(run.config) == row_key(first.config) and run.config.seed == first.config.seed
        if (name := control_of(run)) and is_alike and can_be_paired(run, first):
            rows[name] = [run]
    return rows


def controls_table(rows: dict[str, list[Run]]) -> pd.DataFrame:
    """Accuracy, and paired differences on test in points, all with 95% intervals."""

    def minus(runs: list[Run], other: str) -> str:
        if not runs or runs is rows[other]:
            return ""
        return "{:+.1f} ({:+.1f} to {:+.1f})".format(*paired_difference(runs, rows[other], "test"))

    table = {
        name: {
            **{split: accuracy_text(runs, split) for split in SPLITS},
            "test minus the language model's": minus(runs, ALONE),
            "test minus LMExplainer's": minus(runs, FULL),
        }
        for name, runs in rows.items()
    }
    return pd.DataFrame.from_dict(table, orient="index")
