"""Tables of accuracy, computed from run records alone. The paper's figures are always headed "reported"."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ..training.record import Run

NOT_RUN = "not run"
_SPLITS = ("dev", "test")


def reported() -> pd.DataFrame:
    """Tables 1, 2 and 4 to 6 as the paper gives them, in percent."""
    return pd.read_csv(Path(__file__).with_name("reported.csv"))


def paper_table(number: int, runs: Sequence[Run]) -> pd.DataFrame:
    """One of the paper's tables, with those of `runs` that have a row's dataset, model and encoder."""
    _require_one_method(runs)
    everything = reported()
    if number not in set(everything["table"]):
        raise ValueError(f"Table {number} is not one of accuracies. Choose from 1, 2, 4, 5 and 6.")
    names, rows = [], []
    for row in everything[everything["table"] == number].itertuples():
        by_setting = defaultdict(list)  # only seeds are averaged: any other difference makes another row
        for run in (run for run in runs if _row_key(run) == (row.dataset, row.model, row.encoder)):
            by_setting[_all_but_seed(run)].append(run)
        for seeds in list(by_setting.values()) or [[]]:
            names.append(row.row)
            rows.append(
                {
                    **{f"reported {split}": f"{getattr(row, split):.2f}" for split in _SPLITS},
                    **{f"our {split}": _mean_accuracy(seeds, split) for split in _SPLITS},
                    "seeds": ", ".join(str(seed) for seed in sorted(run.config.seed for run in seeds)),
                    "our setting": _setting(seeds[0]) if seeds else "",
                }
            )
    return pd.DataFrame(rows, index=names).rename_axis(columns=f"Table {number}")


def run_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run, with 95% (Wilson) intervals for the sampling of questions."""
    _require_one_method(runs)
    rows = [
        {
            **dict(zip(("dataset", "model", "encoder"), _row_key(run), strict=True)),
            "seed": run.config.seed,
            **{
                split: "{:.1f} ({:.1f} to {:.1f})".format(*accuracy_interval(run, split)) for split in _SPLITS
            },
            "setting": _setting(run),
        }
        for run in runs
    ]
    return pd.DataFrame(rows)


def study_table(study: pd.DataFrame, *checks: str, percent: bool = False) -> pd.DataFrame:
    """A faithfulness study: a row for each variant, a column for each check and number of concepts."""
    form = "{:.1%} ({:.1%} to {:.1%})" if percent else "{:.2f} ({:.2f} to {:.2f})"
    columns: dict[str, dict[str, str]] = {}
    for row in (row for check in checks for row in study[study["check"] == check].itertuples()):
        title = row.check if pd.isna(row.concepts) else f"{row.check}, top {row.concepts:.0f}"
        column = columns.setdefault(f"{title} (n = {row.questions})", {})
        column[row.variant] = form.format(row.value, row.low, row.high)
    return pd.DataFrame(columns).fillna("")


def accuracy_interval(run: Run, split: str) -> tuple[float, float, float]:
    """The accuracy and its interval's ends, in percent."""
    accuracy, count = run.metrics[f"{split}_accuracy"], run.record["questions"][split]
    low, high = binomtest(round(accuracy * count), count).proportion_ci(method="wilson")
    return 100 * accuracy, 100 * low, 100 * high


def _mean_accuracy(runs: Sequence[Run], split: str) -> str:
    return f"{100 * np.mean([run.metrics[f'{split}_accuracy'] for run in runs]):.2f}" if runs else NOT_RUN


def _row_key(run: Run) -> tuple[str, str, str]:
    return run.config.dataset, run.config.model, Path(run.config.encoder).name


def _all_but_seed(run: Run) -> str:
    return repr([run.config.identity() | {"seed": None}, (run.record["graph"] or {}).get("hash")])


def _setting(run: Run) -> str:
    config, graph = run.config, run.record["graph"]
    parts = [f"{config.profile} profile", f"{config.epochs} epochs", config.encoding.replace("_", " ")]
    parts += ["LoRA"] if config.lora_rank else []
    if graph:
        parts.append(f"{graph['name']} ({graph['edges']:,} triples)")
        parts += ["extra graph loss"] if config.graph_loss else []
        parts += [] if config.text_in_graph else ["no text vector in the graph"]
    return ", ".join(parts)


def _require_one_method(runs: Sequence[Run]) -> None:
    if len(versions := {run.record["method_version"] for run in runs}) > 1:
        raise ValueError(f"These runs have method versions {sorted(versions)}. Train the older ones again.")
