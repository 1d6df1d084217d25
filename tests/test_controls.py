"""The controls of the graph's gain, and tables that read like a paper's."""

from dataclasses import replace

import pytest

import lmexplainer as lx
from lmexplainer.config import ROBERTA_BASE, ROBERTA_LARGE
from lmexplainer.training.record import Run
from reproduction import controls
from reproduction.coverage import coverage
from reproduction.paper_style import captioned_table
from reproduction.reproduction import notebook_steps, plan, table_configs, tables_to_train

from .test_report import as_benchmark

KITCHEN = [
    ("milk", "AtLocation", "fridge"),
    ("fridge", "RelatedTo", "milk"),
    ("milk", "AtLocation", "shop"),
    ("cheese", "AtLocation", "fridge"),
]


def test_links_go_in_both_directions_and_nothing_else_does(graph_from):
    kg = graph_from(*KITCHEN)
    without = lx.without_links(kg, [("Milk", "the fridges"), ("milk", "no such thing")])
    assert without.hash == graph_from(*KITCHEN[2:]).hash
    assert kg.num_edges == 4


@pytest.mark.parametrize("pairs", [("milk", "fridge"), [KITCHEN[0]], [("milk", 3)]])
def test_what_is_no_list_of_pairs_is_refused(graph_from, pairs):
    with pytest.raises(ValueError, match="A pair is two texts"):
        lx.without_links(graph_from(*KITCHEN), pairs)


def test_the_bonus_is_the_smallest_that_does_best_on_dev_whatever_test_says(graph_from, demo_run, tmp_path):
    question = lx.Question("q", "Where is cheese?", ["shop", "fridge"], 1)
    splits = {"dev": [question], "test": [replace(question, answer=0)]}
    (tmp_path / "predictions.csv").write_text("split,p0,p1\ndev,0.75,0.25\ntest,0.6,0.4\n")
    found = controls.fixed_bonus(Run(tmp_path, demo_run.record), graph_from(*KITCHEN), splits)
    assert found == {"bonus": 1.25, "right": {"dev": "1", "test": "0"}}  # log(0.75 / 0.25) is 1.10


def test_coverage_counts_direct_facts_for_right_and_wrong_choices_apart(graph_from):
    question = lx.Question("q", "Where is cheese?", ["shop", "fridge", "moon", "milk"], 1)
    assert list(coverage(graph_from(*KITCHEN), [question]).values()) == [0.75, 1, 0]


def test_each_control_gets_its_row_and_its_paired_differences(demo_run):
    no_sources = as_benchmark(demo_run, 31)
    no_sources.record["graph"] |= {"name": "sample (without some links)", "hash": "other"}
    runs = [no_sources, as_benchmark(demo_run, 42, hops=1), as_benchmark(demo_run, 36)]
    runs += [
        as_benchmark(demo_run, 30, model="lm_only"),
        as_benchmark(demo_run, 9, edge_counts=False, seed=1),
    ]
    table = controls.controls_table(controls.control_rows(runs, "csqa", "roberta-base", None))
    assert table["test"].str[:5].to_dict() == {
        controls.ALONE: "50.00",
        controls.BONUS: "not r",
        controls.ONE_HOP: "70.00",
        controls.NO_SOURCES: "51.67",
        controls.NO_COUNTS: "not r",  # only another seed has it
        controls.FULL: "60.00",
    }
    assert table.loc[controls.ONE_HOP, "test minus LMExplainer's"] == "+10.0 (+2.2 to +17.8)"


def test_a_captioned_table_marks_the_best_and_states_the_setting_once(demo_run):
    runs = [as_benchmark(demo_run, 36), as_benchmark(demo_run, 42, encoder=ROBERTA_LARGE, answer_cue="<b>")]
    table = captioned_table(4, runs, whose="your")
    text = table.markdown()
    assert text.startswith("Table 4. The size of the language model")
    assert "**70.00" in text
    assert "**60.00" not in text
    assert text.count("cpu profile") == 1
    assert "RoBERTa-large (a)" in text
    assert table.notes[-1] == "(a) Also: answer cue."
    assert r"\textbf{70.00" in table.latex()


@pytest.mark.parametrize(
    ("tables", "numbers"), [(None, [1, 2]), ("", []), (2, [2]), ("2, 1", [1, 2]), ([1], [1])]
)
def test_tables_are_named_as_papermill_passes_them(tables, numbers):
    assert tables_to_train(tables, is_full_size=True) == numbers


def test_a_table_of_another_notebook_is_refused():
    with pytest.raises(ValueError, match="03_ablation trains"):
        tables_to_train("4", is_full_size=True)


def test_the_notebooks_of_a_reproduction_train_only_rows_of_its_plan():
    rows = table_configs("cpu", [1, 2])
    assert [len(rows), {row.encoder for row in rows}] == [15, {ROBERTA_LARGE}]
    assert set(rows) <= set(plan("cpu"))
    second_seeds = [own["encoder"] for _, own in notebook_steps("cpu").values() if own.get("seed") == 1]
    assert second_seeds == [ROBERTA_BASE, ROBERTA_LARGE]
