"""Every setting of a run, and the three profiles. docs/configuration.md describes each setting."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from .registry import MODELS

# A change to retrieval, the input format or the network is a new setting, and the old behaviour stays.
# These are the settings added since the first release, each with the value that gives the old behaviour.
# A record that lacks one takes this value, and at this value a setting is no part of a run's name.
ADDED_SETTINGS: dict[str, Any] = {
    "pair_encoding": False,
    "edge_counts": True,
    "short_paths_first": False,
    "also_train_on": "",
    "reading_questions": 0,
    "lone_fact_share": 0.0,
    "thinned_share": 0.0,
    "start_from": "",
    "start_share": 0.0,
    "columns": "",
    "answers": "",
    "answers_file": "",
    "kg_columns": "",
    "file_encoding": "",
    "outer_dropout": False,
    "decay_biases": True,
}

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_DEEP = "sentence-transformers/all-MiniLM-L12-v2"
ROBERTA_BASE = "FacebookAI/roberta-base"
ROBERTA_LARGE = "FacebookAI/roberta-large"
BENCHMARKS = ("csqa", "obqa")
_DATASETS = ("sample", *BENCHMARKS)
# These do not change which run it is. Questions and graphs count by their contents, however they were read.
_INCIDENTAL = (
    *("kg", "columns", "answers", "answers_file", "kg_columns", "file_encoding"),
    *("micro_batch_size", "device", "precision", "checkpoint_seconds", "output_dir"),
)


@runtime_checkable
class LoadedGraph(Protocol):
    """A `KnowledgeGraph`, which this module comes too early to import."""

    name: str
    hash: str


@dataclass(frozen=True, kw_only=True)
class Config:
    """One run. Start from `Config.from_profile`; the defaults here are the `cpu` profile."""

    profile: str = "cpu"
    dataset: str = "csqa"  # or the path of a file or folder of questions
    kg: str | LoadedGraph = "conceptnet"
    model: str = "lmexplainer"
    seed: int = 0

    # Element-graphs (section 4.1)
    concept_encoder: str = MINILM
    hops: int = 3
    max_nodes: int = 64  # the context node included
    short_paths_first: bool = False  # pruning keeps every two-hop path before any three-hop one

    # Language model
    encoder: str = ROBERTA_BASE
    encoding: str = "one_pass"
    open_mask: bool = True  # in one pass, question tokens also see the choices
    answer_cue: str = ""  # text between the question and a choice; empty is the encoder's separator
    pair_encoding: bool = False  # join the two as the tokenizer joins a pair, not by one separator
    lora_rank: int = 0  # 0 tunes the weights themselves
    tuned_layers: int = 0  # counted from the top; 0 tunes all
    tune_embeddings: bool = False
    encoder_dropout: bool = False

    # Graph attention network (section 4.2)
    gat_dim: int = 128
    gat_layers: int = 3
    gat_heads: int = 4
    edge_counts: bool = True  # LMExplainer's nodes also start with counts of their edges
    dropout: float = 0.0
    outer_dropout: bool = False  # dropout also on the nodes' first states, and on the answer head's input
    text_in_graph: bool = False  # the context node also starts from the language model's vector
    graph_loss: float = 1.0  # weight of a second loss, on the graph's own prediction
    text_loss: float = 0.0  # weight of a third, on the language model's own prediction

    # Training (section 5.3)
    epochs: int = 2
    patience: int = 0  # stop after this many epochs without a better dev score; 0 never stops
    frozen_epochs: int = 0  # epochs before the language model starts to learn
    batch_size: int = 32
    encoder_lr: float = 5e-5
    graph_lr: float = 2e-3
    beta2: float = 0.98  # RAdam holds its rate back for about 2 / (1 - beta2) steps
    weight_decay: float = 0.01
    decay_biases: bool = True  # weight decay also reaches biases and layer norms
    schedule: str = "linear"

    # The training mixture, which goes beyond the paper
    also_train_on: str = ""  # benchmarks whose training questions are added, such as "csqa,obqa"
    reading_questions: int = 0  # generated questions whose answer follows only from reading facts
    lone_fact_share: float = 0.0  # of the generated questions, in which only the answer has a fact
    thinned_share: float = 0.0  # of the real questions, whose graphs lose facts at random in each epoch
    start_from: str = ""  # a finished run's folder, or "bundled", whose weights the training starts from
    start_share: float = 0.0  # after training, each weight moves this share of the way back to that start

    # How to read your own files, as in `read_questions` and `KnowledgeGraph.load`
    columns: str = ""  # given as a dict, and kept as JSON text
    answers: str = ""
    answers_file: str = ""
    kg_columns: str = ""  # likewise
    file_encoding: str = ""

    # Where and how it runs. These do not change which run it is.
    micro_batch_size: int = 16
    device: str = "auto"
    precision: str = "auto"
    checkpoint_seconds: float = 300.0
    output_dir: str = "outputs"

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _as_type_of(field.default, getattr(self, field.name), field.name)
            object.__setattr__(self, field.name, value)
            if field.name in _CHOICES:
                _require_one_of(field.name, value, _CHOICES[field.name])
            if isinstance(value, int | float):
                low, high = _RANGES.get(field.name, (0, math.inf))
                if not low <= value <= high:
                    allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                    raise ValueError(f"{field.name} must be {allowed}, not {value}.")
        _require_one_of("model", self.model, tuple(MODELS), ", or register your own with lx.register_reader")
        if not (set(self.dataset) & set("./\\") or Path(self.dataset).is_dir()):
            _require_one_of("dataset", self.dataset, _DATASETS, ", or give the path of your own")
        if self.gat_dim % self.gat_heads:
            raise ValueError(f"gat_dim ({self.gat_dim}) must be a multiple of gat_heads ({self.gat_heads}).")
        for name in self.extra_datasets:
            _require_one_of("also_train_on", name, BENCHMARKS)
        if self.model == "fact_reader" and not self.edge_counts:
            raise ValueError("fact_reader gates the counts of edges, so it needs edge_counts=True.")
        if self.start_share and not self.start_from:
            raise ValueError("start_share blends a run with the one that it began at, so set start_from too.")

    @classmethod
    def from_profile(cls, profile: str, **overrides: Any) -> "Config":
        """The settings of a profile, with some of them changed.

        Args:
            profile: "demo" (the sample, in a minute), "cpu" (real data, no GPU) or "paper" (section 5.3).
            overrides: any setting of docs/configuration.md. None keeps the profile's value.
        """
        _require_one_of("profile", profile, tuple(_PROFILES))
        for name in overrides:
            _require_one_of("setting", name, tuple(field.name for field in fields(cls)))
        overrides = {name: value for name, value in overrides.items() if value is not None}
        config = cls(profile=profile, **_PROFILES[profile])
        for (of_profile, name, value), settings in _SPECIAL_CASES.items():
            if of_profile == profile and overrides.get(name) == value:
                config = replace(config, **settings)
        return replace(config, **overrides)

    @classmethod
    def from_record(cls, stored: Mapping[str, Any]) -> "Config":
        """The settings that a run was trained with.

        They are not checked: a table may show a run that needs a newer release, or a reader not registered.
        """
        settings, config = {**ADDED_SETTINGS, **stored}, cls()
        for field in fields(cls):
            object.__setattr__(config, field.name, settings.get(field.name, field.default))
        return config

    @property
    def uses_graph(self) -> bool:
        return self.model not in MODELS or MODELS[self.model].reader is not None

    @property
    def extra_datasets(self) -> list[str]:
        return sorted(set(self.also_train_on.replace(",", " ").split()) - {self.dataset})

    @property
    def has_mixture(self) -> bool:
        return bool(self.extra_datasets or self.reading_questions or self.thinned_share)

    def without_folders(self) -> "Config":
        """For records, which get shared: files are named without the folders of this machine."""
        # The "./" keeps a user's folder called csqa from passing for the benchmark.
        dataset = self.dataset if self.dataset in _DATASETS else f"./{Path(self.dataset).resolve().name}"
        kg = self.kg.name if isinstance(self.kg, LoadedGraph) else self.kg
        paths = {name: getattr(self, name) for name in ("answers_file", "start_from", "output_dir")}
        paths["kg"] = kg
        names = {setting: Path(path).name for setting, path in paths.items()}
        return self.from_record(vars(self) | names | {"dataset": dataset})

    def identity(self) -> dict[str, Any]:
        """The settings that make this run what it is."""
        return {
            name: value
            for name, value in vars(self.without_folders()).items()
            if name not in _INCIDENTAL and (name, value) not in ADDED_SETTINGS.items()
        }


_PROFILES: dict[str, dict[str, Any]] = {
    "demo": {
        "dataset": "sample",
        "kg": "sample",
        "encoder": MINILM,
        "lora_rank": 8,
        "tuned_layers": 2,
        "max_nodes": 32,
        "gat_dim": 64,
        "gat_layers": 2,
        "epochs": 2,
        "batch_size": 8,
        "encoder_lr": 2e-3,
        "beta2": 0.9,
        "precision": "fp32",
    },
    "cpu": {},
    "paper": {
        "encoder": ROBERTA_LARGE,
        "encoding": "per_choice",
        "open_mask": False,
        "pair_encoding": True,
        "tune_embeddings": True,
        "encoder_dropout": True,
        "max_nodes": 200,
        "gat_dim": 200,
        "gat_layers": 5,
        "edge_counts": False,
        "dropout": 0.2,
        "outer_dropout": True,
        "decay_biases": False,
        "text_in_graph": True,
        "graph_loss": 0.0,
        "epochs": 15,
        "patience": 10,
        "frozen_epochs": 4,
        "batch_size": 64,
        "micro_batch_size": 32,
        "encoder_lr": 1e-5,
        "graph_lr": 1e-3,
        "beta2": 0.999,
        "schedule": "constant",
    },
}

# (profile, setting, value): what else changes with that value.
_SPECIAL_CASES: dict[tuple[str, str, str], dict[str, Any]] = {
    ("cpu", "encoder", ROBERTA_LARGE): {
        "lora_rank": 8,
        "tuned_layers": 16,
        "encoder_lr": 6e-4,
        "answer_cue": "Answer:",  # after a separator, RoBERTa-large barely relates a choice to its question
        "text_loss": 1.0,
    },
    ("paper", "dataset", "obqa"): {"epochs": 100, "patience": 50},
}

# The smaller and the larger language model that Tables 4 to 6 compare.
ENCODER_PAIRS = {
    "demo": (MINILM, MINILM_DEEP),
    "cpu": (ROBERTA_BASE, ROBERTA_LARGE),
    "paper": (ROBERTA_BASE, ROBERTA_LARGE),
}

_CHOICES = {
    "profile": tuple(_PROFILES),
    "encoding": ("one_pass", "per_choice"),
    "schedule": ("linear", "constant"),
    "device": ("auto", "cpu", "cuda", "mps"),
    "precision": ("auto", "fp32", "bf16"),
}
_RANGES: dict[str, tuple[float, float]] = {
    "hops": (1, 3),
    "max_nodes": (4, 10_000),
    "dropout": (0, 0.95),
    "lone_fact_share": (0, 1),
    "thinned_share": (0, 1),
    "start_share": (0, 1),
    "beta2": (0.8, 0.99999),  # under 0.7, RAdam never leaves its warm-up
    **dict.fromkeys(
        ("gat_dim", "gat_layers", "gat_heads", "epochs", "batch_size", "micro_batch_size"), (1, math.inf)
    ),
}


def _require_one_of(what: str, value: Any, valid: tuple[str, ...], or_else: str = "") -> None:
    if value not in valid:
        raise ValueError(f"Unknown {what} {value!r}. Choose from: {', '.join(valid)}{or_else}.")


def _as_type_of(default: Any, value: Any, name: str) -> Any:
    """papermill and the command line pass text, where "false" would otherwise count as true."""
    if name == "kg" and isinstance(value, LoadedGraph):
        return value
    if name.endswith("columns") and value != "":
        return _as_json(value, name)
    kind = type(default)
    try:
        if kind is bool:
            return {"true": True, "false": False}[str(value).lower()]
        return os.fspath(value) if kind is str else kind(str(value))
    except (KeyError, TypeError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
        if name == "kg":
            expected = "a name, a path or the result of lx.KnowledgeGraph.load"
        raise ValueError(f"{name} must be {expected}, not {value!r:.80}.") from None


def _as_json(columns: Any, name: str) -> str:
    """As text, a dict can come from a command line, and leaves a Config hashable."""
    try:
        return json.dumps(dict(json.loads(columns) if isinstance(columns, str) else columns))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a dict, or the JSON text of one, not {columns!r:.80}.") from None
