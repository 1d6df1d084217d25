"""Write the tables and figures that follow from a set of runs."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from tabulate import tabulate

from lmexplainer.config import BENCHMARKS, ROBERTA_BASE
from lmexplainer.registry import MODELS
from lmexplainer.training.record import Run
from reproduction.tables import BASELINES

from . import figures
from .architecture import architecture
from .baselines import BASELINE_NOTES, baseline_table
from .claims import claims_table
from .controls import controls_table
from .paper_style import as_markdown, captioned_table
from .tables import paper_table, reported


def write_tables(runs: Sequence[Run], folder: Path, controls: dict[str, list[Run]] | None = None) -> None:
    """The paper's tables of accuracy, its claims, the baselines and the controls: CSV, Markdown and LaTeX."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in reported()["table"].unique():
        name, captioned = f"table-{number}", captioned_table(number, runs)
        paper_table(number, runs).rename_axis("row").to_csv(folder / f"{name}.csv", lineterminator="\n")
        (folder / f"{name}.md").write_text(captioned.markdown() + "\n", "utf-8")
        (folder / f"{name}.tex").write_text(captioned.latex() + "\n", "utf-8")
    tables = {"controls": controls_table(controls)} if controls else {}
    encoders = {ROBERTA_BASE, *(run.config.encoder for run in runs if run.config.model in BASELINES)}
    for dataset, encoder in product(BENCHMARKS, encoders):
        tables[f"baselines-{dataset}-{Path(encoder).name}"] = baseline_table(runs, dataset, encoder)
    tables |= {"claims": claims_table(runs), "claims-obqa": claims_table(runs, dataset="obqa")}
    if any(run.config.profile == "paper" for run in runs):
        tables["claims-paper-profile"] = claims_table(runs, "paper")
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", lineterminator="\n")
        notes = BASELINE_NOTES if name.startswith("baselines-") else ()
        markdown = [as_markdown(table), *notes]
        latex = [f"% {note}" for note in notes]
        latex.append(tabulate(table, "keys", "latex_booktabs", disable_numparse=True))
        (folder / f"{name}.md").write_text("\n\n".join(markdown) + "\n", "utf-8")
        (folder / f"{name}.tex").write_text("\n".join(latex) + "\n", "utf-8")


def write_figures(runs: Sequence[Run], folder: Path, controls: dict[str, list[Run]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    charts = {"against-reported": figures.against_reported(runs), "architecture": architecture()}
    charts["controls"] = figures.control_gains(controls)
    own_models = {name for name, entry in MODELS.items() if entry.role in ("paper", "ablation")}
    own = [run for run in runs if run.config.model in own_models]
    for dataset in sorted({run.config.dataset for run in own}):
        of_dataset = [run for run in own if run.config.dataset == dataset]
        charts[f"learning-curves-{dataset}"] = figures.learning_curves(of_dataset)
        charts[f"ablation-{dataset}"] = figures.accuracy_intervals(of_dataset)
    for name, chart in charts.items():
        chart.savefig(folder / f"{name}.png", dpi=130, metadata={"Software": None})
