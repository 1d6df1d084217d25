"""The records under results/. They are there to compare with: training never looks at them."""

import argparse
import json
import shutil
import warnings
from pathlib import Path
from typing import Any

from lmexplainer.bundled import BUNDLED
from lmexplainer.config import BENCHMARKS, ROBERTA_BASE
from lmexplainer.training import record
from lmexplainer.training.record import Run

from .controls import control_of, control_rows
from .export import write_figures, write_tables

RESULTS = Path(__file__).parents[1] / "results"
CONTROLS = RESULTS / "controls"  # apart, so that no control stands in a row of the paper's
TABLE_7 = RESULTS / "table-7.json"  # the outputs of the two systems that the paper compares with
FIGURES = RESULTS.with_name("figures")


def runs_in(folder: Path) -> list[Run]:
    """The finished runs under `folder`. One that needs a newer release is left out, with a warning."""
    runs = []
    for file in sorted(folder.glob(f"runs/*/{record.RECORD}")):
        try:
            runs.append(Run.load(file.parent))
        except record.NewerFormatError as error:
            warnings.warn(f"A run is left out: {error}", stacklevel=2)
    return runs


def bundled_run() -> Run:
    """The published run whose weights ship with the package."""
    shipped = Run.load(BUNDLED).record
    (run,) = [run for run in runs_in(RESULTS) if run.record.items() <= shipped.items()]
    return run


def benchmark(row: str) -> dict[str, Any]:
    """The recorded figures of one row of `make bench`."""
    return json.loads((RESULTS / "benchmarks.json").read_bytes())[row]


def compared_systems() -> dict[str, Any]:
    return json.loads(TABLE_7.read_bytes())


def published_controls() -> dict[str, list[Run]]:
    """The rows of the controls' table: RoBERTa-base on CommonsenseQA."""
    runs, encoder = runs_in(RESULTS) + runs_in(CONTROLS), Path(ROBERTA_BASE).name
    return control_rows(runs, "csqa", encoder, benchmark("bonus")[encoder])


def publish(output_dir: Path, results: Path = RESULTS) -> list[Path]:
    """Copy every finished benchmark run, without its weights and its graph. Sample scores are no results."""
    copies = []
    for run in runs_in(output_dir):
        if run.config.dataset in BENCHMARKS:
            folder = results / CONTROLS.name if control_of(run) else results
            copies.append(copy := folder / "runs" / run.path.name)
            copy.mkdir(parents=True, exist_ok=True)
            for name in (record.RECORD, record.PREDICTIONS, record.FAITHFULNESS, record.CASES):
                if (run.path / name).exists():
                    shutil.copyfile(run.path / name, copy / name)
            if (run.path / record.EXPLANATIONS).exists():
                shutil.copytree(
                    run.path / record.EXPLANATIONS, copy / record.EXPLANATIONS, dirs_exist_ok=True
                )
    return copies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=publish.__doc__)
    parser.add_argument("output_dir", type=Path, nargs="+")
    published = [copy for folder in parser.parse_args().output_dir for copy in publish(folder)]
    print("\n".join(map(str, published)) or "No finished benchmark run was found.")
    write_tables(runs_in(RESULTS), RESULTS / "tables", published_controls())
    write_figures(runs_in(RESULTS), FIGURES, published_controls())
