"""Tables of accuracy, computed from run records alone. The paper's figures are always headed "reported"."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lmexplainer.config import MINILM, ROBERTA_BASE, ROBERTA_LARGE, Config
from lmexplainer.intervals import wilson
from lmexplainer.registry import MODELS
from lmexplainer.training.record import METHOD_VERSION, Run

# The smaller and the larger language model that Tables 4 to 6 compare.
ENCODER_PAIRS = {
    "demo": (MINILM, "sentence-transformers/all-MiniLM-L12-v2"),
    "cpu": (ROBERTA_BASE, ROBERTA_LARGE),
    "paper": (ROBERTA_BASE, ROBERTA_LARGE),
}
BASELINES = tuple(name for name, entry in MODELS.items() if entry.role == "baseline")
NOT_RUN = "not run"
SPLITS = ("dev", "test")
RowKey = tuple[str, str, str]  # dataset, model, and the encoder's name without its publisher


def reported() -> pd.DataFrame:
    """Tables 1, 2 and 4 to 6 as the paper gives them, in percent."""
    return pd.read_csv(Path(__file__).with_name("reported.csv"))


def paper_table(number: int, runs: Sequence[Run]) -> pd.DataFrame:
    """One of the paper's tables, with those of `runs` that have a row's dataset, model and encoder."""
    everything = reported()
    if number not in set(everything["table"]):
        raise ValueError(f"Table {number} is not one of accuracies. Choose from 1, 2, 4, 5 and 6.")
    names, rows = [], []
    for row in everything[everything["table"] == number].itertuples():
        for seeds in seed_groups(runs, (row.dataset, row.model, row.encoder)) or [[]]:
            names.append(row_name(row.row, seeds))
            rows.append(
                {
                    **{f"reported {split}": f"{getattr(row, split):.2f}" for split in SPLITS},
                    **{f"our {split}": accuracy_text(seeds, split) for split in SPLITS},
                    "seeds": ", ".join(str(run.config.seed) for run in seeds),
                    "our setting": _setting(seeds[0]) if seeds else "",
                }
            )
    return pd.DataFrame(rows, index=names).rename_axis(columns=f"Table {number}")


def row_name(name: str, seeds: Sequence[Run]) -> str:
    """Runs of the `paper` profile stand in a row of their own, below that of the usual profile."""
    return f"{name}, paper profile" if seeds and seeds[0].config.profile == "paper" else name


def run_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run."""
    rows = [
        {
            **dict(zip(("dataset", "model", "encoder"), row_key(run.config), strict=True)),
            "seed": run.config.seed,
            **{split: accuracy_text([run], split) for split in SPLITS},
        }
        for run in runs
    ]
    return pd.DataFrame(rows)


def row_key(config: Config) -> RowKey:
    """A model with more training than the paper's has its own name, so that it never fills a paper's row."""
    mark = " + earlier training" if config.start_from else ""
    return config.dataset, config.model + mark, Path(config.encoder).name


def title_of(model: str) -> str:
    """The name in tables of the model of a `row_key`."""
    name = model.partition(" + ")[0]
    return (MODELS[name].title if name in MODELS else name) + model.removeprefix(name)


def seed_groups(runs: Sequence[Run], key: RowKey) -> list[list[Run]]:
    """The runs of one row, grouped by setting, the `paper` profile's last. Only seeds are ever averaged."""
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.config.seed):
        if row_key(run.config) == key:
            graph = run.record["graph"] and run.record["graph"]["hash"]
            groups[repr([run.identity() | {"seed": None}, graph, run.record["questions"]])].append(run)
    return sorted(groups.values(), key=lambda seeds: (seeds[0].config.profile == "paper", -len(seeds)))


def share_right(seeds: Sequence[Run], split: str) -> np.ndarray:
    """For each question, the share of the seeds that answered it rightly."""
    return np.mean([[mark == "1" for mark in run.record["right"][split]] for run in seeds], axis=0)


def accuracy_interval(seeds: Sequence[Run], split: str) -> tuple[float, float, float]:
    """The mean accuracy and its 95% (Wilson) interval for the sampling of questions, in percent."""
    right = share_right(seeds, split)
    low, high = wilson(round(right.sum()), len(right))
    return 100 * right.mean(), 100 * low, 100 * high


def accuracy_text(seeds: Sequence[Run], split: str) -> str:
    return "{:.2f} ({:.1f} to {:.1f})".format(*accuracy_interval(seeds, split)) if seeds else NOT_RUN


def _setting(run: Run) -> str:
    return ", ".join(setting_parts(run))


def setting_parts(run: Run) -> list[str]:
    """All that sets a run apart from the paper's setting, or from another row."""
    config, graph = run.config, run.record["graph"]
    epochs = "1 epoch" if config.epochs == 1 else f"{config.epochs} epochs"
    parts = [f"{config.profile} profile", epochs, config.encoding.replace("_", " ")]
    parts += ["reimplementation"] if config.model in BASELINES else []
    parts += ["a local encoder"] if run.record["config"]["encoder"].startswith("./") else []
    parts += ["LoRA"] if config.lora_rank else []
    parts += ["answer cue"] if config.answer_cue else []
    if graph:
        parts.append(f"{graph['name']} ({graph['edges']:,} triples)")
        parts += ["extra graph loss"] if config.graph_loss else []
        parts += ["extra text loss"] if config.text_loss else []
        parts += [] if config.text_in_graph or config.model == "greaselm" else ["no text vector in the graph"]
        parts += ["no edge counts"] if config.model == "lmexplainer" and not config.edge_counts else []
        parts += [] if config.hops == 3 else [f"hops={config.hops}"]
        parts += ["short paths first"] if config.short_paths_first else []
    parts += [f"started from {config.start_from}"] if config.start_from else []
    parts += [f"{name}={value}" for name, value in run.unknown_settings.items()]
    if (method := run.record["method_version"]) != METHOD_VERSION:
        parts.append(f"method version {method}")
    return parts


def can_be_paired(one: Run, other: Run) -> bool:
    """Whether a difference between two runs means anything: one profile, method and count of questions."""

    def conditions(run: Run) -> tuple[object, ...]:
        return run.config.profile, run.record["method_version"], run.unknown_settings, run.record["questions"]

    return conditions(one) == conditions(other)
