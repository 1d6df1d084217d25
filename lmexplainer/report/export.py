"""Write the tables and figures that follow from a set of runs."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from tabulate import tabulate

from ..config import BENCHMARKS, ROBERTA_BASE
from ..registry import BASELINES
from ..training.record import Run
from . import figures
from .baselines import baseline_table
from .claims import claims_table
from .tables import paper_table, reported


def write_tables(runs: Sequence[Run], folder: Path) -> None:
    """Each of the paper's tables of accuracy, its claims and the baselines, as CSV, Markdown and LaTeX."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = reported()["table"].unique()
    tables = {f"table-{number}": paper_table(number, runs).rename_axis("row") for number in numbers}
    encoders = {ROBERTA_BASE, *(run.config.encoder for run in runs if run.config.model in BASELINES)}
    for dataset, encoder in product(BENCHMARKS, encoders):
        tables[f"baselines-{dataset}-{Path(encoder).name}"] = baseline_table(runs, dataset, encoder)
    tables |= {"claims": claims_table(runs), "claims-obqa": claims_table(runs, dataset="obqa")}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", lineterminator="\n")
        for suffix, form in ((".md", "github"), (".tex", "latex_booktabs")):
            text = tabulate(table, headers="keys", tablefmt=form, disable_numparse=True)
            (folder / f"{name}{suffix}").write_text(text + "\n", "utf-8")


def write_figures(runs: Sequence[Run], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    charts = {"against-reported": figures.against_reported(runs)}
    own = [run for run in runs if run.config.model not in BASELINES]
    for dataset in sorted({run.config.dataset for run in own}):
        of_dataset = [run for run in own if run.config.dataset == dataset]
        charts[f"learning-curves-{dataset}"] = figures.learning_curves(of_dataset)
        charts[f"ablation-{dataset}"] = figures.accuracy_intervals(of_dataset)
    for name, chart in charts.items():
        chart.savefig(folder / f"{name}.png", dpi=130, metadata={"Software": None})
