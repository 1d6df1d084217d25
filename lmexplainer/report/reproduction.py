"""Train every row of the paper's tables, and set the scores beside the published ones."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..config import ENCODER_PAIRS, Config
from ..pipeline import train
from ..registry import BASELINES
from ..training.record import Run
from .published import RESULTS, runs_in
from .tables import NOT_RUN, SPLITS, reported, row_key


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
    add(csqa, usual, "lmexplainer", "lm_only", *BASELINES)
    add(obqa, usual, "lmexplainer", "lm_only", *BASELINES)
    return configs


def reproduce(configs: Sequence[Config]) -> list[Run]:
    steps = [
        f"{number} of {len(configs)}: {', '.join(row_key(config))}, seed {config.seed}"
        for number, config in enumerate(configs, 1)
    ]
    print("The plan. Your finished runs are reused, and a broken one resumes.", *steps, sep="\n  ")
    runs = []
    for step, config in zip(steps, configs, strict=True):
        print(f"Run {step}", flush=True)
        runs.append(train(config))
    return runs


def beside_published(yours: Sequence[Run], published: Sequence[Run]) -> pd.DataFrame:
    """Dev / test accuracy in percent: yours, the published run of the same row and seed, and the paper's."""

    def identity(run: Run) -> tuple[Any, ...]:
        return *row_key(run.config), run.config.seed

    def scores(run: Run) -> str:
        return " / ".join(f"{100 * run.metrics[f'{split}_accuracy']:.2f}" for split in SPLITS)

    ours = {identity(run): f"{scores(run)} ({run.config.profile})" for run in published}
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
        runs = reproduce(plan(**vars(parser.parse_args())))
    except (ValueError, FileNotFoundError) as error:
        raise SystemExit(f"error: {error}") from error
    print("\nAccuracy on dev / test, in percent. The published runs used about a third of ConceptNet.")
    print(beside_published(runs, runs_in(RESULTS)).to_string(index=False))


if __name__ == "__main__":
    main()
