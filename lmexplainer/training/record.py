"""A run's record: `run.json` and `predictions.csv`. Both can be shared: they name no folder."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..config import Config
from ..data.questions import Question
from ..migrations import DROPPED_SETTINGS, upgrade_settings
from ..registry import MODELS
from ..storage import as_csv, write_file

FORMAT_VERSION = 1
# Raised only for a change that no setting can express. It is part of every run's name.
METHOD_VERSION = 1
RECORD, PREDICTIONS, WEIGHTS, GRAPH = "run.json", "predictions.csv", "weights.safetensors", "graph.parquet"
ENCODERS = "encoders.json"  # where the local encoders are, if there are any. It is never published.
# Added by the notebooks that explain a run.
FAITHFULNESS, EXPLANATIONS, CASES = "faithfulness.json", "explanations", "cases.json"


class NewerFormatError(ValueError):
    """A newer release wrote this record, in a form that this one cannot read."""


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run, or the published record of one."""

    path: Path
    record: dict[str, Any]  # the contents of `run.json`
    given: dict[str, Any] = field(default_factory=dict, compare=False)  # see `with_config`

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Run":
        file = Path(path).expanduser() / RECORD
        if not file.is_file():
            raise FileNotFoundError(f"There is no finished run at {file.parent}. Give lx.train's `run.path`.")
        record = _read_json(file, needed_key="format_version")
        if record["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(f"{file} has format version {record['format_version']}. Upgrade.")
        return cls(file.parent, record)

    def with_config(self, config: Config) -> "Run":
        """Put back the folders that the record leaves out, so that `run.config` trains in the same place."""
        recorded = self.record["config"]
        given = {name: value for name, value in vars(config).items() if value != recorded.get(name)}
        return replace(self, given=given)

    @property
    def config(self) -> Config:
        settings = upgrade_settings(self.record["config"])
        if (self.path / ENCODERS).is_file():
            settings |= _read_json(self.path / ENCODERS)
        return Config.from_record(settings | self.given)

    @property
    def unknown_settings(self) -> dict[str, Any]:
        """Those that Config lacks: a newer release's, and dropped ones that this run used."""
        known = {setting.name for setting in fields(Config)}
        settings = upgrade_settings(self.record["config"])
        return {name: value for name, value in settings.items() if name not in known}

    def identity(self) -> dict[str, Any]:
        """What makes this run what it is, but for its graph. Runs that differ here are never averaged."""
        method = {"method_version": self.record["method_version"]}
        own_inputs = {"own_inputs": self.record["own_inputs"]} if "own_inputs" in self.record else {}
        return self.config.identity() | self.unknown_settings | method | own_inputs

    def require_known_method(self) -> None:
        """Refuse to answer with a run that this release would read otherwise than it was trained."""
        newer_settings = self.unknown_settings.keys() - DROPPED_SETTINGS.keys()
        if self.record["method_version"] > METHOD_VERSION or newer_settings:
            raise ValueError(f"A newer lmexplainer trained {self.path}. Upgrade to open it.")
        # A record may come from anyone, so it never chooses what is imported.
        if self.config.model not in MODELS:
            raise ValueError(
                f"{self.path} was trained with the reader {self.config.model!r}. Register its class first, "
                f"with lx.register_reader({self.config.model!r}, TheClass), or upgrade lmexplainer."
            )
        replace(self.config)  # checks every value

    def usable_weights(self) -> Path:
        self.require_known_method()
        if not (self.path / WEIGHTS).is_file():
            raise FileNotFoundError(f"{self.path} has no weights, as published records have none. Train it.")
        return self.path / WEIGHTS

    @property
    def metrics(self) -> dict[str, float]:
        return self.record["metrics"]

    def __repr__(self) -> str:
        return f"Run({self.path.name!r})"


def _read_json(file: Path, needed_key: str | None = None) -> dict[str, Any]:
    try:
        contents = dict(json.loads(file.read_bytes()))
        if needed_key and not isinstance(contents.get(needed_key), int):
            raise ValueError(f"it has no {needed_key}")
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file} is damaged ({error}). Restore it, or delete its run.") from error
    return contents


def write_json(file: Path, contents: Mapping[str, Any]) -> None:
    write_file(file, json.dumps(contents, indent=1) + "\n")


def write_record(folder: Path, config: Config, details: Mapping[str, Any]) -> None:
    """Written last: a folder with `run.json` is a finished run."""
    libraries = {name: version(name) for name in ("torch", "transformers", "torch-geometric", "simplemma")}
    record = {
        "format_version": FORMAT_VERSION,
        "method_version": METHOD_VERSION,
        "config": vars(config.without_folders()),
        "versions": {"lmexplainer": __version__, "python": platform.python_version(), **libraries},
        **details,
    }
    write_json(folder / RECORD, record)


def write_predictions(
    folder: Path, questions: Mapping[str, Sequence[Question]], probabilities: Mapping[str, list[list[float]]]
) -> None:
    rows = [
        {"split": split, "id": question.id, "predicted": question.labels[np.argmax(row)]}
        | {f"p{choice}": probability for choice, probability in enumerate(row)}
        for split in probabilities
        for question, row in zip(questions[split], probabilities[split], strict=True)
    ]
    write_file(folder / PREDICTIONS, as_csv(pd.DataFrame(rows), float_format="%.6f"))
