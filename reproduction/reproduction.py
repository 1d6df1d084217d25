"""Run the notebooks that train every row of the tables, and set the scores beside the published ones."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lmexplainer.config import BENCHMARKS, Config
from lmexplainer.training.pipeline import train
from lmexplainer.training.record import Run
from reproduction.tables import BASELINES, ENCODER_PAIRS

from .published import RESULTS, runs_in
from .tables import NOT_RUN, SPLITS, reported, row_key

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def table_models(number: int) -> list[str]:
    """The models of Table 1 or 2, LMExplainer first."""
    return reported().query(f"table == {number}")["model"].tolist()[::-1]


def tables_to_train(tables: object, is_full_size: bool) -> list[int]:
    """The numbers in 02_training's parameter `tables`, such as "1,2". None is both, at full size."""
    if tables is None:
        return [1, 2] if is_full_size else []
    named = re.findall(r"[^\s,\[\]()]+", str(tables))
    if unknown := set(named) - {"1", "2"}:
        raise ValueError(f"tables takes 1 and 2, not {unknown.pop()}. 03_ablation trains Tables 4 to 6.")
    return sorted(set(map(int, named)))


def table_configs(profile: str, numbers: Sequence[int], **settings: Any) -> list[Config]:
    """The runs that fill Tables 1 and 2. `demo` goes through the same steps on the sample."""
    configs = []
    for number in numbers:
        dataset = "sample" if profile == "demo" else BENCHMARKS[number - 1]
        for model in table_models(number):
            row = {"dataset": dataset, "encoder": ENCODER_PAIRS[profile][1], "model": model}
            configs.append(Config.from_profile(profile, **settings | row))
    return list(dict.fromkeys(configs))


def notebook_steps(profile: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """By the name of its executed copy: a notebook, and its parameters. Together they train the `plan`."""
    steps: dict[str, tuple[str, dict[str, Any]]] = {
        "03_ablation": ("03_ablation", {}),
        "02_training": ("02_training", {"tables": "1,2"}),
    }
    for encoder in ENCODER_PAIRS[profile]:
        second_seed = {"encoder": encoder, "seed": 1, "compare_with": "lm_only"}
        steps[f"02_training-{Path(encoder).name}-seed1"] = "02_training", second_seed
    for dataset in ("sample",) if profile == "demo" else BENCHMARKS:
        steps[f"02_training-{dataset}-baselines"] = "02_training", {"dataset": dataset, "compare_with": "all"}
    return steps


def run_notebooks(profile: str, kg: str, output_dir: Path) -> None:
    import papermill  # part of the "notebooks" extra

    (folder := output_dir / "reproduction").mkdir(parents=True, exist_ok=True)
    for name, (notebook, own) in notebook_steps(profile).items():
        print(f"Running {folder / name}.ipynb", flush=True)
        parameters = {"profile": profile, "kg": kg, "output_dir": str(output_dir), **own}
        source, copy = NOTEBOOKS / f"{notebook}.ipynb", folder / f"{name}.ipynb"
        try:
            papermill.execute_notebook(source, copy, parameters, progress_bar=False, stderr_file=sys.stderr)
        except papermill.PapermillExecutionError as error:
            raise ValueError(f"{copy} stopped: {error.evalue}") from error


def plan(profile: str, **settings: Any) -> list[Config]:
    """The runs, the paper's own before the baselines. `demo` goes through the same steps on the sample."""
    usual = Config.from_profile(profile).encoder  # RoBERTa-base for `cpu`, and RoBERTa-large for `paper`
    small, large = ENCODER_PAIRS[profile]
    csqa, obqa = ("sample", "sample") if profile == "demo" else ("csqa", "obqa")
    configs: list[Config] = []

    def add(dataset: str, encoder: str, *models: str, seed: int = 0) -> None:
        for model in models:
            row = {"dataset": dataset, "encoder": encoder, "model": model, "seed": seed}
            if (config := Config.from_profile(profile, **row | settings)) not in configs:
                configs.append(config)

    add(csqa, large, "lmexplainer", "lm_only", "no_itp")  # Tables 4 to 6
    add(csqa, small, "lmexplainer", "lm_only", "no_itp")
    add(csqa, small, "lmexplainer", "lm_only", seed=1)  # how much a seed matters
    add(obqa, large, "lmexplainer", "lm_only")  # Table 2's own row
    add(csqa, large, *table_models(1))
    add(obqa, large, *table_models(2))
    add(csqa, large, "lmexplainer", "lm_only", seed=1)
    add(csqa, usual, "lmexplainer", "lm_only", *BASELINES)
    add(obqa, usual, "lmexplainer", "lm_only", *BASELINES)
    return configs


def reproduce(configs: Sequence[Config], through_notebooks: bool = False) -> list[Run]:
    """Train the `plan`. The notebooks also train the controls, and leave their executed copies to read."""
    print("The plan. Your finished runs are reused, and a broken one resumes.")
    for number, config in enumerate(configs, 1):
        print(f"  {number} of {len(configs)}: {', '.join(row_key(config))}, seed {config.seed}", flush=True)
    if through_notebooks:
        run_notebooks(configs[0].profile, str(configs[0].kg), Path(configs[0].output_dir).expanduser())
    return [train(config) for config in configs]


def beside_published(yours: Sequence[Run], published: Sequence[Run]) -> pd.DataFrame:
    """Dev / test accuracy in percent: yours, the published run of the same row and seed, and the paper's."""

    def identity(run: Run) -> tuple[Any, ...]:
        return *row_key(run.config), run.config.seed

    def scores(run: Run) -> str:
        return " / ".join(f"{100 * run.metrics[f'{split}_accuracy']:.2f}" for split in SPLITS)

    profiles = {run.config.profile for run in yours}
    yours_last = sorted(published, key=lambda run: run.config.profile in profiles)  # and so preferred
    ours = {identity(run): f"{scores(run)} ({run.config.profile})" for run in yours_last}
    papers = {(r.dataset, r.model, r.encoder): f"{r.dev:.2f} / {r.test:.2f}" for r in reported().itertuples()}
    rows = [
        (*identity(run), scores(run), ours.get(identity(run), NOT_RUN), papers.get(row_key(run.config), ""))
        for run in yours
    ]
    columns = ["dataset", "model", "encoder", "seed", "yours", "published (profile)", "reported in the paper"]
    return pd.DataFrame(rows, columns=columns)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make reproduce", description=__doc__)
    parser.add_argument("--profile", default="cpu")
    parser.add_argument("--kg", help="default: the profile's")
    parser.add_argument("--output-dir", type=Path)
    try:
        runs = reproduce(plan(**vars(parser.parse_args())), through_notebooks=True)
    except (ValueError, FileNotFoundError) as error:
        raise SystemExit(f"error: {error}") from error
    print("\nAccuracy on dev / test, in percent. docs/results.md describes the published runs.")
    print(beside_published(runs, runs_in(RESULTS)).to_string(index=False))


if __name__ == "__main__":
    main()
