import copy
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from lmexplainer import Explanation, KnowledgeGraph
from lmexplainer.data.datasets import load_dataset
from lmexplainer.report.published import RESULTS, publish, runs_in
from lmexplainer.report.tables import accuracy_interval, paper_table
from lmexplainer.training.record import Run

ROOT = Path(__file__).parents[1]


def as_benchmark(run, dev, **settings):
    record = copy.deepcopy(run.record)
    record["config"] |= {"dataset": "csqa", "encoder": "FacebookAI/roberta-base", **settings}
    record["metrics"]["dev_accuracy"] = dev
    return Run(run.path, record)


def test_a_row_averages_its_seeds_and_never_shows_the_sample(demo_run):
    runs = [demo_run, as_benchmark(demo_run, 0.6), as_benchmark(demo_run, 0.7, seed=1)]
    assert paper_table(4, runs)[["reported dev", "our dev", "seeds"]].to_numpy().tolist() == [
        ["77.97", "not run", ""],
        ["66.26", "65.00", "0, 1"],
    ]


def test_a_table_mixes_neither_settings_nor_method_versions(demo_run):
    table = paper_table(4, [as_benchmark(demo_run, 0.6), as_benchmark(demo_run, 0.7, epochs=9)])
    assert table.loc["RoBERTa-base", "our dev"].tolist() == ["60.00", "70.00"]
    with pytest.raises(ValueError, match="method versions"):
        paper_table(4, [demo_run, Run(demo_run.path, demo_run.record | {"method_version": 0})])


def test_the_interval_is_wilsons(demo_run):
    assert accuracy_interval(as_benchmark(demo_run, 0.5), "dev") == pytest.approx(
        (50, 37.73, 62.27), abs=0.01
    )


def test_publishing_copies_benchmark_records_without_weights(demo_run, tmp_path):
    assert publish(demo_run.path.parents[1], tmp_path / "results") == []
    (folder := tmp_path / "runs" / "x").mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(as_benchmark(demo_run, 0.5).record))
    for name in ("predictions.csv", "weights.safetensors", "graph.parquet"):
        (folder / name).touch()
    (published,) = publish(tmp_path, tmp_path / "results")
    assert sorted(file.name for file in published.iterdir()) == ["predictions.csv", "run.json"]


def test_published_scores_follow_from_published_predictions(real_data):
    runs = runs_in(RESULTS)
    assert runs
    for run in runs:
        with (run.path / "predictions.csv").open() as file:
            rows = list(csv.DictReader(file))
        splits = load_dataset(run.config.dataset)
        for split in ("dev", "test"):
            predicted = [(row["id"], row["predicted"]) for row in rows if row["split"] == split]
            truth = [(question.id, question.labels[question.answer]) for question in splits[split]]
            assert [id for id, _ in predicted] == [id for id, _ in truth]
            assert run.metrics[f"{split}_accuracy"] == pytest.approx(
                len(set(predicted) & set(truth)) / len(truth)
            )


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
        for triple in (triple for element in elements for triple in element.path):
            (head,) = kg.find(triple[0])
            assert triple in map(kg.triple, range(*kg.triple_starts[head : head + 2]))


def test_papermill_runs_a_notebook_with_parameters_from_any_folder(tmp_path, tiny_settings):
    parameters = ["-p", "output_dir", "here", "-p", "seed", "7", "-p", "kg", "sample"]
    parameters += ["-y", json.dumps({"settings": {**tiny_settings, "epochs": 1}})]
    command = [
        sys.executable,
        "-m",
        "papermill",
        ROOT / "notebooks" / "02_training.ipynb",
        "out.ipynb",
        *parameters,
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # where the kernel's python is
    subprocess.run(command, cwd=tmp_path, check=True, env=os.environ | {"PATH": path})
    (run,) = runs_in(tmp_path / "here")
    assert (run.config.seed, run.config.epochs, run.config.profile) == (7, 1, "demo")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_has_parameters_and_outputs_that_nbval_compares(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    tags = [cell.metadata.get("tags", []) for cell in cells]
    assert "parameters" in tags[0]
    assert all(cell.execution_count for cell in cells)
    assert any(cell.outputs and "nbval-ignore-output" not in t for cell, t in zip(cells, tags, strict=True))
