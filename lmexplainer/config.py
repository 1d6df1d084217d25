"""Every setting of a run, and the three profiles."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pydantic import ConfigDict, ValidationError
from pydantic.dataclasses import dataclass

from .migrations import ADDED_SETTINGS
from .registry import MODELS, full_name

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ROBERTA_BASE = "FacebookAI/roberta-base"
ROBERTA_LARGE = "FacebookAI/roberta-large"
ENCODER_SETTINGS = ("encoder", "concept_encoder")
BENCHMARKS = ("csqa", "obqa")
_DATASETS = ("sample", *BENCHMARKS)
# These do not change which run it is. Questions and graphs count by their contents, however they were read.
_INCIDENTAL = (
    *("kg", "columns", "answers", "answers_file", "kg_columns", "file_encoding"),
    *("micro_batch_size", "device", "precision", "checkpoint_seconds", "output_dir", "log_with"),
)


@runtime_checkable
class LoadedGraph(Protocol):
    """A `KnowledgeGraph`, which this module comes too early to import."""

    name: str
    hash: str


def _setting(default: Any, description: str, **limits: Any) -> Any:
    """A field of Config. Its limits are `choices`, or pydantic's `ge` and `le`. No number is negative."""
    not_negative = {"ge": 0} if type(default) in (int, float) else {}
    return field(default=default, metadata={"description": description} | not_negative | limits)


@dataclass(frozen=True, kw_only=True, config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))
class _Settings:
    """The defaults are the `cpu` profile."""

    profile: str = _setting("cpu", "demo (the sample), cpu (real data, no GPU) or paper (section 5.3)")
    dataset: str = _setting("csqa", "sample, csqa, obqa, or the path of a file or folder of questions")
    kg: str | LoadedGraph = _setting("conceptnet", "conceptnet, sample, or the path of a file of triples")
    model: str = _setting("lmexplainer", "lmexplainer, lm_only (no graph), no_itp (no GAT), or a baseline")
    seed: int = _setting(0, "seeds the initial weights, the order of the questions and dropout")

    # Element-graphs (section 4.1)
    concept_encoder: str = _setting(MINILM, "the frozen sentence encoder of Eq. 2: a hub name or a folder")
    hops: int = _setting(3, "the longest path from question to choice", ge=1, le=3)
    max_nodes: int = _setting(64, "nodes of an element-graph, with its context node", ge=4, le=10_000)
    short_paths_first: bool = _setting(False, "pruning keeps every two-hop path before any three-hop one")

    # Language model
    encoder: str = _setting(ROBERTA_BASE, "the language model: a hub name or a folder")
    encoding: str = _setting("one_pass", "how the choices are read", choices=("one_pass", "per_choice"))
    open_mask: bool = _setting(True, "in one pass, the question's tokens also see the choices")
    answer_cue: str = _setting("", "text between the question and a choice, in place of the separator")
    pair_encoding: bool = _setting(False, "join question and choice as the tokenizer joins a pair")
    lora_rank: int = _setting(0, "the rank of LoRA; 0 tunes the weights themselves")
    tuned_layers: int = _setting(0, "how many of the encoder's top layers are tuned; 0 is all")
    tune_embeddings: bool = _setting(False, "also tune the encoder's embeddings")
    encoder_dropout: bool = _setting(False, "use the encoder's own dropout")

    # Graph attention network (section 4.2)
    gat_dim: int = _setting(128, "the width of the GAT and of the answer head", ge=1)
    gat_layers: int = _setting(3, "layers of the GAT", ge=1)
    gat_heads: int = _setting(4, "attention heads in each layer of the GAT", ge=1)
    edge_counts: bool = _setting(True, "LMExplainer's nodes also start with counts of their edges")
    dropout: float = _setting(0.0, "dropout in each layer of the GAT and in the answer head", le=0.95)
    outer_dropout: bool = _setting(False, "dropout also on the nodes' inputs and the answer head's input")
    text_in_graph: bool = _setting(False, "the context node also starts from the language model's vector")
    graph_loss: float = _setting(1.0, "the weight of a second loss, on the graph's own prediction")
    text_loss: float = _setting(0.0, "the weight of a third loss, on the language model's own prediction")

    # Training (section 5.3)
    epochs: int = _setting(2, "passes over the training questions", ge=1)
    patience: int = _setting(0, "stop after this many epochs without a better dev score; 0 never stops")
    frozen_epochs: int = _setting(0, "epochs before the language model starts to learn")
    batch_size: int = _setting(32, "questions in one update, over all devices", ge=1)
    encoder_lr: float = _setting(5e-5, "the learning rate of the language model")
    graph_lr: float = _setting(2e-3, "the learning rate of all other weights")
    beta2: float = _setting(0.98, "of RAdam, which warms up for 2 / (1 - beta2) steps", ge=0.8, le=0.99999)
    weight_decay: float = _setting(0.01, "decoupled weight decay")
    decay_biases: bool = _setting(True, "weight decay also reaches biases and layer norms")
    schedule: str = _setting("linear", "the schedule of the learning rates", choices=("linear", "constant"))
    start_from: str = _setting("", "start from the weights of a finished run: its folder, or bundled")

    # How to read your own files, as in `read_questions` and `KnowledgeGraph.load`
    columns: str = _setting("", "which columns of the dataset hold what, as a dict or JSON")
    answers: str = _setting("", "how the dataset writes its answers")
    answers_file: str = _setting("", "a file that holds the dataset's answers")
    kg_columns: str = _setting("", "which columns of the graph hold what, as a dict or JSON")
    file_encoding: str = _setting("", "the text encoding of the dataset and the graph")

    # Where and how it runs
    micro_batch_size: int = _setting(16, "most questions in one forward pass; lowered to fit a GPU", ge=1)
    device: str = _setting("auto", "where to train", choices=("auto", "cpu", "cuda", "mps"))
    precision: str = _setting("auto", "auto is bf16 where it is native", choices=("auto", "fp32", "bf16"))
    checkpoint_seconds: float = _setting(300.0, "seconds between checkpoints")
    output_dir: str = _setting("outputs", "runs go to runs/ inside this folder")
    log_with: str = _setting("", "a tracker for the curves", choices=("", "tensorboard", "wandb", "mlflow"))


class Config(_Settings):
    """One run: the settings of a `profile`, with those that are given changed. None changes nothing."""

    def __init__(self, **given: Any) -> None:
        for name in given:
            _require_one_of("setting", name, [setting.name for setting in fields(self)])
        given = {name: _normalized(name, value) for name, value in given.items() if value is not None}
        try:
            super().__init__(**_profile_settings(given) | given)
        except ValidationError as error:
            raise ValueError(_in_plain_words(error.errors()[0])) from None

        for setting in fields(self):
            if choices := setting.metadata.get("choices"):
                _require_one_of(setting.name, getattr(self, setting.name), choices)
        _require_one_of("model", self.model, MODELS, ", or register your own with lx.register_reader")
        if not (set(self.dataset) & set("./\\") or Path(self.dataset).is_dir()):
            _require_one_of("dataset", self.dataset, _DATASETS, ", or give the path of your own")
        if self.gat_dim % self.gat_heads:
            raise ValueError(f"gat_dim ({self.gat_dim}) must be a multiple of gat_heads ({self.gat_heads}).")

    @classmethod
    def from_profile(cls, profile: str, **overrides: Any) -> "Config":
        """The settings of a profile, with some of them changed.

        Args:
            profile: "demo" (the sample, in a minute), "cpu" (real data, no GPU) or "paper" (section 5.3).
            overrides: any setting. None keeps the profile's value.
        """
        return cls(profile=profile, **overrides)

    @classmethod
    def from_record(cls, stored: Mapping[str, Any]) -> "Config":
        """Unchecked: a table may show a run that needs a newer release, or a reader not registered."""
        config = object.__new__(cls)
        vars(config).update({one.name: stored.get(one.name, one.default) for one in fields(cls)})
        return config

    @property
    def uses_graph(self) -> bool:
        return self.model not in MODELS or MODELS[self.model].reader is not None

    def without_folders(self) -> "Config":
        """For records, which get shared: files are named without the folders of this machine."""
        settings = vars(self) | {"kg": self.kg.name if isinstance(self.kg, LoadedGraph) else self.kg}
        for name in ("kg", "answers_file", "start_from", "output_dir"):
            settings[name] = Path(settings[name]).name
        # The "./" keeps a user's folder called csqa or gpt2 from passing for the well-known one.
        if self.dataset not in _DATASETS:
            settings["dataset"] = f"./{Path(self.dataset).resolve().name}"
        for name in ENCODER_SETTINGS:
            path = Path(settings[name]).expanduser()
            if path.is_absolute() or path.is_dir():
                settings[name] = f"./{path.resolve().name}"
        return self.from_record(settings)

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


def _normalized(name: str, value: Any) -> Any:
    """One spelling for each value. A dict is kept as JSON text, which leaves a Config hashable."""
    if name.endswith("columns") and value != "":
        try:
            return json.dumps(dict(json.loads(value) if isinstance(value, str) else value))
        except (TypeError, ValueError):
            raise ValueError(f"{name} must be a dict, or the JSON text of one, not {value!r:.80}.") from None
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool):  # pydantic would take lora_rank=True for 1
        value = str(value)
    if name in ENCODER_SETTINGS and isinstance(value, str):
        return full_name(value)
    return value


def _profile_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    profile = given.get("profile", "cpu")
    _require_one_of("profile", profile, list(_PROFILES))
    settings = _PROFILES[profile]
    for (of_profile, name, value), changes in _SPECIAL_CASES.items():
        if of_profile == profile and given.get(name) == value:
            settings = settings | changes
    return settings


def _require_one_of(what: str, value: Any, valid: Collection[str], or_else: str = "") -> None:
    if value not in valid:
        raise ValueError(f"Unknown {what} {value!r}. Choose from: {', '.join(filter(None, valid))}{or_else}.")


def _in_plain_words(problem: Mapping[str, Any]) -> str:
    """One line for one of pydantic's errors, whose types read "int_parsing" or "less_than_equal"."""
    name, kind = problem["loc"][0], problem["type"].split("_")[0]
    kinds = {"bool": "true or false", "int": "a whole number", "float": "a number", "string": "text"}
    limits = {"greater": "at least {ge}", "less": "at most {le}"}
    expected = (kinds | limits).get(kind, "a finite number").format_map(problem.get("ctx", {}))
    if name == "kg":
        expected = "a name, a path or the result of lx.KnowledgeGraph.load"
    return f"{name} must be {expected}, not {problem['input']!r:.80}."
