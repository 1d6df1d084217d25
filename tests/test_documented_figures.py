"""The figures that the README and docs/results.md quote follow from the records."""

import json
import re
from itertools import permutations
from pathlib import Path
from statistics import fmean, median

import pytest

from reproduction.claims import paired_difference
from reproduction.published import RESULTS, published_controls, runs_in
from reproduction.tables import SPLITS, accuracy_interval, reported, row_key, seed_groups

ROOT = Path(__file__).parents[1]
README, RESULTS_PAGE = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md"))
RUNS = runs_in(RESULTS)
ROWS = {key: seed_groups(RUNS, key)[0] for key in {row_key(run.config) for run in RUNS}}
CONTROLS = [runs for runs in published_controls().values() if runs]


def scores(runs):
    return " / ".join(f"{accuracy_interval(runs, split)[0]:.2f}" for split in SPLITS)


def test_each_row_of_the_readmes_table_is_its_own_runs():
    rows = [("csqa", model, "roberta-large") for model in ("lmexplainer", "no_itp", "lm_only")]
    papers = {(r.dataset, r.model, r.encoder): f"{r.dev:.2f} / {r.test:.2f}" for r in reported().itertuples()}
    shown = re.findall(r"\| ([\d.]+ / [\d.]+) \| ([\d.]+ / [\d.]+) \|", README)
    assert shown == [(scores(ROWS[row]), papers[row]) for row in rows]


@pytest.mark.parametrize("page", [README, RESULTS_PAGE], ids=["README", "results"])
def test_every_pair_of_scores_is_recorded_or_reported(page):
    known = {scores(runs) for runs in (*ROWS.values(), *([run] for run in RUNS))}
    known |= {f"{row.dev:.2f} / {row.test:.2f}" for row in reported().itertuples()}
    assert set(re.findall(r"\d\d\.\d\d / \d\d\.\d\d", page)) - known == set()


def test_every_paired_difference_is_recorded():
    pairs = [(ROWS[a], ROWS[b]) for a, b in permutations(ROWS, 2) if a[:2] == (b[0], "lmexplainer")]
    pairs += [(control, ROWS["csqa", "no_itp", "roberta-base"]) for control in CONTROLS]
    known = {
        "{:+.1f} ({:.1f} to {:.1f})".format(*paired_difference(*pair, split))
        for pair in (*pairs, *permutations(CONTROLS, 2))
        for split in SPLITS
    }
    quoted = set(re.findall(r"[+-]\d+\.\d \([\d.-]+ to [\d.-]+\)", RESULTS_PAGE))
    assert len(quoted) >= 10
    assert quoted - known == set()


def test_each_score_of_the_sentence_model_is_recorded():
    recorded = json.loads((RESULTS / "sentence_model.json").read_text())
    large, paper = "google/flan-t5-large", "paper"

    def percent(measure, model, field="accuracy"):
        (figures,) = recorded[measure][model].values()
        return f"{100 * figures[field]:.1f}"

    for measure in ("obqa_dev", "arc", "ihdev", "qasc"):
        row = [percent(measure, large), percent(measure, large, "with_no_facts"), percent(measure, paper)]
        assert f"| {' | '.join(row)} |" in RESULTS_PAGE
    for measure in ("obqa_dev_book", "obqa_test_book"):
        assert f"| {percent(measure, large)} | {percent(measure, large, 'with_no_facts')} |" in RESULTS_PAGE


def test_the_readers_verdicts_are_counted_from_their_record():
    reviewed = json.loads((RESULTS / "explanations_reviewed.json").read_bytes())
    for rows in (reviewed["google/flan-t5-large"], reviewed["paper"]):
        why, why_not = (sum(row["accepted"][text] for row in rows) for text in ("why", "why_not"))
        named = sum(row["names_a_fact"] for row in rows)
        words = median(len(f"{row['why']} {row['why_not']}".split()) for row in rows)
        assert f"{len(rows)} | {why} | {why_not} | {named} | {words:g} |" in RESULTS_PAGE


def test_the_paper_profiles_curve_is_the_recorded_one():
    curve = json.loads((RESULTS / "paper-profile.json").read_bytes())["dev_accuracy"]
    assert f"is {', '.join(f'{100 * accuracy:.1f}' for accuracy in curve)}, where chance" in RESULTS_PAGE


def test_each_trial_is_quoted_beside_the_run_that_it_differs_from():
    curves_of = {run.path.name: run.record["curves"] for run in RUNS}
    for trial in json.loads((RESULTS / "trials.json").read_text()).values():
        both, steps = (trial, curves_of[trial["differs_from"]]), len(trial["step_loss"])
        losses = " / ".join(f"{fmean(one['step_loss'][100:steps]):.3f}" for one in both)
        dev = " / ".join(f"{100 * one['dev_accuracy'][0]:.1f}" for one in both if trial["dev_accuracy"])
        assert f"| {steps} | {losses} | {dev}".strip() + " |" in RESULTS_PAGE


def test_every_row_of_the_papers_tables_has_a_published_run():
    assert {(row.dataset, row.model, row.encoder) for row in reported().itertuples()} - set(ROWS) == set()
