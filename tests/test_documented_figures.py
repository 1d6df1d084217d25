"""The figures that the README and docs/results.md quote follow from the records."""

import re
from itertools import permutations
from pathlib import Path

import pytest

from reproduction.claims import paired_difference
from reproduction.published import RESULTS, published_controls, runs_in
from reproduction.tables import SPLITS, accuracy_interval, accuracy_text, reported, row_key, seed_groups

ROOT = Path(__file__).parents[1]
README, RESULTS_PAGE = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md"))
RUNS = runs_in(RESULTS)
ROWS = {key: seed_groups(RUNS, key)[0] for key in {row_key(run.config) for run in RUNS}}
CONTROLS = [runs for runs in published_controls().values() if runs]


def scores(runs):
    return " / ".join(f"{accuracy_interval(runs, split)[0]:.2f}" for split in SPLITS)


def test_each_row_of_the_readmes_table_is_its_own_runs():
    rows = [
        ("csqa", model, encoder)
        for encoder in ("roberta-large", "roberta-base")
        for model in ("lmexplainer", "no_itp", "lm_only")
    ]
    papers = {(r.dataset, r.model, r.encoder): f"{r.dev:.2f} / {r.test:.2f}" for r in reported().itertuples()}
    shown = re.findall(r"\| ([\d.]+ / [\d.]+) \| ([\d.]+ / [\d.]+) \|", README)
    assert shown == [(scores(ROWS[row]), papers[row]) for row in rows]


@pytest.mark.parametrize("page", [README, RESULTS_PAGE], ids=["README", "results"])
def test_every_pair_of_scores_is_recorded_or_reported(page):
    known = {scores(runs) for runs in (*ROWS.values(), *([run] for run in RUNS))}
    known |= {f"{row.dev:.2f} / {row.test:.2f}" for row in reported().itertuples()}
    assert set(re.findall(r"\d\d\.\d\d / \d\d\.\d\d", page)) - known == set()


def test_every_accuracy_with_an_interval_is_recorded():
    known = {accuracy_text(runs, split) for runs in (*ROWS.values(), *CONTROLS) for split in SPLITS}
    quoted = set(re.findall(r"\d\d\.\d\d \([\d.]+ to [\d.]+\)", RESULTS_PAGE))
    assert len(quoted) > 15
    assert quoted - known == set()


def test_every_paired_difference_is_recorded():
    pairs = [(ROWS[a], ROWS[b]) for a, b in permutations(ROWS, 2) if a[:2] == (b[0], "lmexplainer")]
    pairs += [(control, ROWS["csqa", "no_itp", "roberta-base"]) for control in CONTROLS]
    known = {
        "{:+.1f} ({:.1f} to {:.1f})".format(*paired_difference(*pair, split))
        for pair in (*pairs, *permutations(CONTROLS, 2))
        for split in SPLITS
    }
    quoted = set(re.findall(r"[+-]\d+\.\d \([\d.-]+ to [\d.-]+\)", RESULTS_PAGE))
    assert len(quoted) > 15
    assert quoted - known == set()


def test_each_lead_over_a_baseline_is_that_baselines():
    table = reported().query("table == 1").set_index("model")
    ours = ROWS["csqa", "lmexplainer", "roberta-large"]
    for model, row in table.drop("lmexplainer").iterrows():
        theirs = ROWS["csqa", model, "roberta-large"]
        leads = ["{:+.1f} ({:.1f} to {:.1f})".format(*paired_difference(ours, theirs, s)) for s in SPLITS]
        papers = " / ".join(f"{table.loc['lmexplainer', split] - row[split]:.2f}" for split in SPLITS)
        assert f"| {' | '.join([row['row'], *leads, papers])} |" in RESULTS_PAGE


def test_every_row_of_the_papers_tables_has_a_published_run():
    assert {(row.dataset, row.model, row.encoder) for row in reported().itertuples()} - set(ROWS) == set()
