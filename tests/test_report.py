import copy
import csv
import html
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import torch
from markdown_it import MarkdownIt

from lmexplainer import Config, Explanation, KnowledgeGraph
from lmexplainer.config import ROBERTA_BASE, ROBERTA_LARGE
from lmexplainer.data.datasets import load_dataset
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.models.gat.model import GraphModel
from lmexplainer.models.sentence.language_model import DEFAULT
from lmexplainer.narrate.display import escape
from lmexplainer.training.record import Run
from lmexplainer.training.trainer import Trainer
from reproduction.baselines import baseline_table
from reproduction.case_tables import alternatives_table, explanations_table
from reproduction.cases import PAPER_CASES, load_cases
from reproduction.claims import claims_table
from reproduction.controls import control_rows
from reproduction.ecqa import HumanExplanation
from reproduction.ecqa_generator import generated_texts
from reproduction.export import write_tables
from reproduction.figures import against_reported
from reproduction.paper_style import captioned, captioned_table
from reproduction.path_reasoner import weighted_paths
from reproduction.published import (
    RESULTS,
    bundled_run,
    compared_systems,
    publish,
    published_controls,
    runs_in,
)
from reproduction.reproduction import beside_published, plan, reproduce
from reproduction.tables import BASELINES, paper_table, reported, row_key, seed_groups

ROOT = Path(__file__).parents[1]


def as_benchmark(run, right, wrong=0, **settings):
    """A CommonsenseQA record of 60 questions: `wrong` wrong, then `right` right, then wrong again."""
    record = copy.deepcopy(run.record)
    record["config"] |= {"profile": "cpu", "dataset": "csqa", "encoder": ROBERTA_BASE, **settings}
    record["right"] = dict.fromkeys(("dev", "test"), ("0" * wrong + "1" * right).ljust(60, "0"))
    record["metrics"] = dict.fromkeys(record["metrics"], right / 60)
    return Run(run.path / "made-up", record)  # away from the file that names a local encoder


def test_a_row_averages_its_seeds_and_never_shows_the_sample(demo_run):
    runs = [demo_run, as_benchmark(demo_run, 36, seed=1), as_benchmark(demo_run, 24)]
    assert paper_table(4, runs)[["reported dev", "our dev", "seeds"]].to_numpy().tolist() == [
        ["77.97", "not run", ""],
        ["66.26", "50.00 (37.7 to 62.3)", "0, 1"],  # Wilson's interval for 30 of 60
    ]


def test_a_figure_keeps_to_one_line_a_long_text_wraps_and_both_stay_text():
    long_text = "<b>a setting</b>, " * 3
    table = pd.DataFrame({"test": ["+1.0 (-0.7 to +2.7) *"], "setting": [long_text]})
    page = captioned("A <i>caption", table)._repr_html_()
    assert 'white-space:nowrap">+1.0 (-0.7 to +2.7) *</td>' in page
    assert 'white-space:normal">&lt;b&gt;a setting' in page
    assert "A &lt;i&gt;caption" in page


def test_a_graphs_or_a_models_name_stays_text_in_markdown(demo_run, tmp_path):
    name = "![a](b) <img src=c> *d* _e_ `f` $g$ h|i &amp; \\ ~~j~~"
    runs = [as_benchmark(demo_run, 30, model=model) for model in ("lmexplainer", name)]
    for run in runs:
        run.record["graph"]["name"] = name + "\n\n# k"
    write_tables(runs, tmp_path)
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    for file in ("table-4.md", "baselines-csqa-roberta-base.md"):
        assert html.escape(name) in render((tmp_path / file).read_text())
    assert "\n# k" not in (tmp_path / "table-4.md").read_text() + (tmp_path / "table-4.tex").read_text()


def test_runs_of_the_paper_profile_get_rows_of_their_own_and_change_no_other(demo_run, tmp_path):
    published, made_up = runs_in(RESULTS), []
    for model in ("lmexplainer", "lm_only"):
        (seed_0, _), *_ = seed_groups(published, ("csqa", model, "roberta-base"))
        record = copy.deepcopy(seed_0.record)
        record["config"] |= {"profile": "paper", "edge_counts": False}
        record["right"] = {split: "1" * len(marks) for split, marks in record["right"].items()}
        made_up.append(Run(seed_0.path, record))
    cpu = [run for run in published if run.config.profile == "cpu"]
    runs = made_up + cpu

    rows = paper_table(4, runs)
    assert rows.index.tolist() == ["RoBERTa-large", "RoBERTa-base", "RoBERTa-base, paper profile"]
    assert rows.iloc[:2].equals(paper_table(4, cpu))
    assert rows.iloc[2][["reported test", "our test"]].tolist() == ["63.01", "100.00 (99.7 to 100.0)"]
    assert "RoBERTa-base only, paper profile" in captioned_table(5, runs).markdown()
    assert control_rows(runs, "csqa", "roberta-base", None) == control_rows(cpu, "csqa", "roberta-base", None)
    assert (
        len(against_reported(runs).axes[0].get_yticks())
        == len(against_reported(cpu).axes[0].get_yticks()) + 2
    )
    write_tables(runs, tmp_path)
    assert "+0.0 (+0.0 to +0.0)" in (tmp_path / "claims-paper-profile.md").read_text()
    for name in ("claims.md", "baselines-csqa-roberta-base.md"):
        assert (tmp_path / name).read_text() == (RESULTS / "tables" / name).read_text()


def test_flan_t5_has_seen_the_benchmarks_and_fills_no_row_of_the_paper(demo_run):
    runs = [as_benchmark(demo_run, 50, encoder=DEFAULT, model=name) for name in ("sentence", "lmexplainer")]
    for number in reported()["table"].unique():
        assert set(paper_table(number, runs)["our test"]) == {"not run"}
    assert [run for run in runs_in(RESULTS) if "t5" in run.config.encoder] == []


def test_a_table_mixes_neither_settings_nor_method_versions(demo_run):
    table = paper_table(4, [as_benchmark(demo_run, 36), as_benchmark(demo_run, 42, epochs=9)])
    assert table.loc["RoBERTa-base", "our dev"].str[:5].tolist() == ["60.00", "70.00"]
    newer = as_benchmark(demo_run, 42, seed=1, gate="strong", encoding="a newer kind")
    newer.record["method_version"] = 2
    table = paper_table(4, [as_benchmark(demo_run, 36), newer])
    assert table.loc["RoBERTa-base", "our dev"].str[:5].tolist() == ["60.00", "70.00"]
    assert table.loc["RoBERTa-base", "our setting"].iloc[1].endswith("gate=strong, method version 2")
    alone = as_benchmark(demo_run, 30, model="lm_only")
    assert set(claims_table([newer, alone])["verdict"]) == {"not run"}
    assert (baseline_table([newer, alone], "csqa", ROBERTA_BASE)["test"] != "not run").sum() == 1


def test_a_record_of_a_newer_format_is_left_out_with_a_warning(demo_run, tmp_path):
    for name, record in (("old", demo_run.record), ("new", {"format_version": 99})):
        (tmp_path / "runs" / name).mkdir(parents=True)
        (tmp_path / "runs" / name / "run.json").write_text(json.dumps(record))
    with pytest.warns(UserWarning, match="format version 99"):
        assert [run.path.name for run in runs_in(tmp_path)] == ["old"]


@pytest.mark.parametrize(
    ("alone", "difference", "verdict"),
    [
        ((30, 0), "+10.0 (+2.2 to +17.8)", "held"),
        ((30, 30), "+10.0 (-14.6 to +34.6)", "cannot be told"),  # the same gap, on other questions
        ((36, 0), "+0.0 (+0.0 to +0.0)", "cannot be told"),
        ((42, 0), "-10.0 (-17.8 to -2.2)", "did not hold"),
    ],
)
def test_a_claim_is_tested_question_by_question(demo_run, alone, difference, verdict):
    table = claims_table([as_benchmark(demo_run, 36), as_benchmark(demo_run, *alone, model="lm_only")])
    tested = table[table["verdict"] != "not run"]
    assert tested.index.tolist() == ["Knowledge helps"]
    assert tested["test"].item().startswith(difference)
    assert tested["verdict"].item() == verdict


def test_each_benchmark_gets_its_own_verdicts(demo_run, tmp_path):
    scores = {"lmexplainer": 36, "lm_only": 30}
    write_tables([as_benchmark(demo_run, n, model=m, dataset="obqa") for m, n in scores.items()], tmp_path)
    assert "+10.0 (+2.2 to +17.8)" in (tmp_path / "claims-obqa.md").read_text()
    assert (tmp_path / "claims.md").read_text().count("not run") == 5


def test_baselines_fall_in_order_and_only_corrected_differences_are_starred(demo_run):
    scores = {"lmexplainer": 36, "qagnn": 48, "rn": 30, "counter": 20}
    runs = [as_benchmark(demo_run, right, model=model) for model, right in scores.items()]
    table = baseline_table(runs, "csqa", ROBERTA_BASE)
    assert table.index[:4].tolist() == [
        "QA-GNN, reimplemented",
        "LMExplainer",
        "RN, reimplemented",
        "Soft counter, reimplemented",
    ]
    assert table["test minus LMExplainer's"][:3].tolist() == [
        "+20.0 (+9.6 to +30.4) *",
        "",
        "-10.0 (-17.8 to -2.2)",  # p = 0.013: one of ten such tests would often do that by chance
    ]
    assert table["test minus the counter's"].iloc[2] == "+16.7 (+7.0 to +26.4) *"
    assert table["test"][4:].tolist() == ["not run"] * 6


@pytest.mark.parametrize(
    "other", [{"encoder": ROBERTA_LARGE}, {"epochs": 9}, {"dataset": "obqa"}, {"graph": 0}]
)
def test_baselines_of_another_setting_stay_out_of_the_comparison(demo_run, other):
    rival = as_benchmark(demo_run, 48, **{k: v for k, v in other.items() if k != "graph"})
    if "graph" in other:
        rival.record["graph"]["hash"] = "another"
    runs = [rival, *(as_benchmark(demo_run, 30, model=model) for model in ("rn", "counter"))]
    table = baseline_table(runs, "csqa", ROBERTA_BASE)
    assert table.index[table["test"] != "not run"].tolist() == [
        "RN, reimplemented",
        "Soft counter, reimplemented",
    ]


def test_baselines_of_each_encoder_get_a_table(demo_run, tmp_path):
    runs = [as_benchmark(demo_run, 30, model=model, encoder=ROBERTA_LARGE) for model in ("rn", "lm_only")]
    runs[0].record["trained_parameters"], runs[1].record["trained_parameters"] = 2_501_000, 2_500_000
    write_tables(runs, tmp_path)
    base, large = ((tmp_path / f"baselines-csqa-roberta-{size}.md").read_text() for size in ("base", "large"))
    assert "50.00" not in base
    assert "2.5 M (1,000 for the graph)" in large


def test_a_written_table_of_baselines_explains_its_stars(demo_run, tmp_path):
    write_tables([as_benchmark(demo_run, 30, model="rn")], tmp_path)
    assert "|\n\nAccuracy in percent" in (tmp_path / "baselines-csqa-roberta-base.md").read_text()
    assert "\n% A star marks" in (tmp_path / "baselines-csqa-roberta-base.tex").read_text()
    assert "A star marks" not in (tmp_path / "claims.md").read_text()


def test_the_committed_tables_follow_from_the_records(tmp_path):
    write_tables(runs_in(RESULTS), tmp_path, published_controls())
    made, committed = ({f.name: f.read_text() for f in d.iterdir()} for d in (tmp_path, RESULTS / "tables"))
    assert len(made) >= 36
    assert made == committed


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_plan_has_every_row_of_the_paper_and_every_baseline_on_one_schedule(profile):
    configs = plan(profile, kg=None)
    own = reported()
    assert set(map(row_key, configs)) >= set(zip(own["dataset"], own["model"], own["encoder"], strict=True))
    encoder, count = {"cpu": (ROBERTA_BASE, 43), "paper": (ROBERTA_LARGE, 28)}[profile]
    assert len(configs) == count
    for dataset in ("csqa", "obqa"):
        ours = next(c for c in configs if (c.dataset, c.encoder) == (dataset, encoder))
        assert {replace(ours, model=model) for model in ("lmexplainer", "lm_only", *BASELINES)} <= set(
            configs
        )


@pytest.mark.filterwarnings("ignore:This run ended at chance")
def test_reproducing_trains_beside_published_runs_and_reuses_its_own(tiny_settings, tmp_path, monkeypatch):
    configs = plan("demo", **tiny_settings, epochs=1, batch_size=140, output_dir=tmp_path)[:2]
    runs = reproduce(configs)
    assert [run.config.model for run in runs if (run.path / "weights.safetensors").exists()] == [
        "lmexplainer",
        "lm_only",
    ]
    monkeypatch.delattr(Trainer, "fit")
    assert reproduce(configs) == runs
    table = beside_published([as_benchmark(runs[0], 30), runs[1]], [as_benchmark(runs[0], 36)])
    assert table.iloc[0, 4:].tolist() == ["50.00 / 50.00", "60.00 / 60.00 (cpu)", "66.26 / 63.01"]
    assert table.iloc[1, 5:].tolist() == ["not run", ""]


def test_publishing_copies_benchmark_records_without_weights(demo_run, tmp_path):
    assert publish(demo_run.path.parents[1], tmp_path / "results") == []
    (folder := tmp_path / "runs" / "x").mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(as_benchmark(demo_run, 30).record))
    for name in ("predictions.csv", "weights.safetensors", "graph.parquet"):
        (folder / name).touch()
    (published,) = publish(tmp_path, tmp_path / "results")
    assert sorted(file.name for file in published.iterdir()) == ["predictions.csv", "run.json"]


def test_published_scores_follow_from_published_predictions(real_data):
    runs = runs_in(RESULTS)
    datasets = {name: load_dataset(name) for name in {run.config.dataset for run in runs}}
    assert runs
    for run in runs:
        with (run.path / "predictions.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        splits = datasets[run.config.dataset]
        for split in ("dev", "test"):
            predicted = [(row["id"], row["predicted"]) for row in rows if row["split"] == split]
            truth = [(question.id, question.labels[question.answer]) for question in splits[split]]
            assert [id for id, _ in predicted] == [id for id, _ in truth]
            right = [ours == true for ours, true in zip(predicted, truth, strict=True)]
            assert run.record["right"][split] == "".join(str(int(mark)) for mark in right)
            assert run.metrics[f"{split}_accuracy"] == pytest.approx(sum(right) / len(right))


def test_published_explanations_open_and_cite_true_triples(real_data):
    files = list(RESULTS.glob("runs/*/explanations/*.json"))
    assert files
    for e in map(Explanation.load, files):
        if not (source := real_data / "conceptnet" / e.graph).exists():
            pytest.skip(f"needs {e.graph}")
        kg = KnowledgeGraph.load(source)
        elements = e.reason_elements + [
            one for r in e.rejected for one in r.evidence_for + r.evidence_against
        ]
        facts = [fact.triple for of_choice in e.facts for fact in of_choice]
        for triple in facts + [triple for element in elements for triple in element.path]:
            (head,) = kg.find(triple[0])
            assert triple in map(kg.triple, range(*kg.triple_starts[head : head + 2]))


def papermill(notebook, folder, **parameters):
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / notebook, "out.ipynb"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # where the kernel's python is
    environment = os.environ | {"PATH": path}
    subprocess.run([*command, "-y", json.dumps(parameters)], cwd=folder, check=True, env=environment)


def test_the_ablations_and_their_controls_go_where_the_user_said(tmp_path, tiny_settings):
    (here := tmp_path / "here").mkdir()
    settings = {**tiny_settings, "epochs": 1, "batch_size": 140, "hops": 1}
    papermill("03_ablation.ipynb", here, output_dir="../far/out", settings=settings)
    assert [file.name for file in here.iterdir()] == ["out.ipynb"]
    trained = sorted((run.config.model, run.config.edge_counts) for run in runs_in(tmp_path / "far" / "out"))
    assert trained == [("lm_only", True), ("lmexplainer", False), ("lmexplainer", True), ("no_itp", True)]


def test_papermill_runs_a_notebook_with_parameters_from_any_folder(tmp_path, tiny_settings):
    parameters = {"output_dir": "here", "seed": 7, "kg": "sample", "compare_with": "counter"}
    papermill("02_training.ipynb", tmp_path, **parameters, settings={**tiny_settings, "epochs": 1})
    configs = [run.config for run in runs_in(tmp_path / "here")]
    assert [(c.model, c.seed, c.epochs, c.profile) for c in configs] == [
        ("counter", 7, 1, "demo"),
        ("lmexplainer", 7, 1, "demo"),
    ]
    cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
    (table,) = [cell.outputs[-1].data["text/plain"] for cell in cells if "if rivals:" in cell.source]
    assert sorted(re.findall(r"^\| ([A-Z][\w ]+?) +\|", table, re.MULTILINE)) == [
        "LMExplainer",
        "Soft counter",
    ]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_has_parameters_and_outputs_that_nbval_compares(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    tags = [cell.metadata.get("tags", []) for cell in cells]
    assert "parameters" in tags[0]
    assert all(cell.execution_count for cell in cells)
    assert any(cell.outputs and "nbval-ignore-output" not in t for cell, t in zip(cells, tags, strict=True))


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/0[0-5]*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_opens_with_a_question_and_a_verdict_and_captions_its_tables(path):
    cells = nbformat.read(path, 4).cells
    title, verdict, *_ = cells[0].source.split("\n\n")
    assert "?" in title
    assert verdict.startswith("**")
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    texts = " ".join(data.get("text/plain", "") for data in shown)
    assert [figure for figure in re.findall(r"\d+\.\d+|\d+%", verdict) if figure not in texts] == []
    assert not any('class="dataframe"' in data.get("text/html", "") for data in shown)  # it has no caption


def test_a_kagnets_paths_are_true_and_weigh_what_it_gave_their_concepts(tiny_settings, sample_kg):
    builder = InputBuilder(Config.from_profile("demo", **tiny_settings, model="kagnet"), sample_kg)
    torch.manual_seed(0)
    (evidence,) = GraphModel(builder.new_network(), builder, "", "").read([PAPER_CASES["table-3"].question])
    paths = weighted_paths(evidence, 0)
    weights = [weight for _, weight in paths]
    assert len(paths) > 4
    assert weights == sorted(weights, reverse=True)
    assert 0.5 < sum(weights) < 1.001  # the rest is on pairs of concepts that no path joins
    true = set(map(sample_kg.triple, range(sample_kg.num_edges)))
    for (stops, triples), _ in paths:
        assert stops[-1] in ("read", "reading")
        assert set(triples) <= true
        assert [{head, tail} for head, _, tail in triples] == list(map(set, pairwise(stops)))
    assert weighted_paths(evidence.without(["read", "reading"]), 0) == []


def test_the_generator_learns_its_texts_and_is_never_tuned_on_a_case(tiny_encoders, sample):
    records = [(question, "it is so.") for question in sample["train"][:33]]
    dev = [(question, "it is so.") for question in sample["dev"][:2]]
    record = generated_texts({"case": records[0][0]}, records, dev, tiny_encoders["gpt2"], layers=2)
    assert record["records"] == {"available": 35, "train": 32, "dev": 2}
    assert record["dev_perplexity"]["after"] < record["dev_perplexity"]["before"]
    assert "The best answer" not in record["texts"]["case"]


def test_table_3_leads_with_the_measured_reason_and_folds_the_chat_models_text_away():
    case = load_cases(bundled_run().path)["table-3"]
    page = explanations_table("Table 3", [case])
    assert case.explanation.probabilities_if_removed  # or it would keep the words of an old narrator
    assert page.index(escape(case.explanation.why)) < page.index("by attention") < page.index("unchecked")
    assert page.index("<details>") < page.index("most frequent choice") < page.index("</details>")


def test_table_7_has_both_systems_for_each_question_and_the_human_text_where_there_is_one():
    cases, systems = load_cases(bundled_run().path), compared_systems()
    human = {cases["example-a"].question.id: HumanExplanation(["<b>yes"], ["no"], "so")}
    page = alternatives_table("Table 7", list(cases.values()), systems, human)
    for name in PAPER_CASES:
        paths = systems["paths"]["cases"][name]["paths"]
        assert [escape(one["path"]) in page for one in paths] == [True] * 4
        assert escape(systems["generator"]["texts"][name]) in page
    assert page.count("written by people") == 1
    assert "For: &lt;b&gt;yes" in page
