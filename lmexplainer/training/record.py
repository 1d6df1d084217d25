"""A run's record: `run.json` and `predictions.csv`. docs/runs.md describes both."""

import csv
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..config import METHOD_VERSION, Config
from ..data.delimited import inert
from ..data.questions import Question
from ..storage import replacing

FORMAT_VERSION = 1
RECORD, PREDICTIONS, WEIGHTS, GRAPH = "run.json", "predictions.csv", "weights.safetensors", "graph.parquet"
FAITHFULNESS, EXPLANATIONS = "faithfulness.json", "explanations"  # added by the notebooks that explain a run


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run, or the published record of one."""

    path: Path
    record: dict[str, Any]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Run":
        file = Path(path).expanduser() / RECORD
        if not file.is_file():
            raise FileNotFoundError(
                f"There is no finished run at {file.parent}. Give the `run.path` of lx.train."
            )
        try:
            record = json.loads(file.read_bytes())
            is_newer = record["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{file} is damaged ({error}). Restore it, or delete the run and train again."
            ) from error
        if is_newer:
            raise ValueError(f"{file} has format version {record['format_version']}. Upgrade lmexplainer.")
        return cls(file.parent, record)

    @property
    def config(self) -> Config:
        return Config(**self.record["config"])

    @property
    def metrics(self) -> dict[str, float]:
        return self.record["metrics"]

    def __repr__(self) -> str:
        return f"Run({self.path.name!r})"


def write_record(folder: Path, config: Config, details: Mapping[str, Any]) -> None:
    """Written last: a folder with `run.json` is a finished run."""
    libraries = {name: version(name) for name in ("torch", "transformers", "torch-geometric")}
    record = {
        "format_version": FORMAT_VERSION,
        "method_version": METHOD_VERSION,
        "config": asdict(config.without_folders()),
        "versions": {"lmexplainer": __version__, "python": platform.python_version(), **libraries},
        **details,
    }
    with replacing(folder / RECORD) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n")


def write_predictions(
    folder: Path, questions: Mapping[str, Sequence[Question]], probabilities: Mapping[str, list[list[float]]]
) -> None:
    most = max(len(row) for rows in probabilities.values() for row in rows)
    with replacing(folder / PREDICTIONS) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["split", "id", "predicted", *(f"p{index}" for index in range(most))])
        for split, rows in probabilities.items():
            for question, row in zip(questions[split], rows, strict=True):
                cells = [f"{probability:.6f}" for probability in row] + [""] * (most - len(row))
                writer.writerow([split, inert(question.id), inert(question.labels[np.argmax(row)]), *cells])
