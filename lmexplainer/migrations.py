"""What earlier releases stored, brought up to date as it is loaded. The files themselves never change."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .registry import full_name

# A change to retrieval, the input format or the network is a new setting, and the old behaviour stays.
# These are the settings added since the first release, each with the value that gives the old behaviour.
# A record that lacks one takes this value, and at this value a setting is no part of a run's name.
ADDED_SETTINGS: dict[str, Any] = {
    "pair_encoding": False,
    "edge_counts": True,
    "short_paths_first": False,
    "start_from": "",
    "columns": "",
    "answers": "",
    "answers_file": "",
    "kg_columns": "",
    "file_encoding": "",
    "outer_dropout": False,
    "decay_biases": True,
    "log_with": "",
}

# Settings that only 0.1 had, each with the value that turned it off. They changed training, not answering.
DROPPED_SETTINGS: dict[str, Any] = {
    "also_train_on": "",
    "reading_questions": 0,
    "lone_fact_share": 0.0,
    "thinned_share": 0.0,
    "start_share": 0.0,
}


def upgrade_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A record's settings. A dropped one stays if it was used, since it tells that run from the others."""
    kept = {name: value for name, value in stored.items() if (name, value) not in DROPPED_SETTINGS.items()}
    encoders = {name: full_name(stored[name]) for name in ("encoder", "concept_encoder")}
    return ADDED_SETTINGS | kept | encoders


def spellings(encoder: str) -> list[str]:
    """How an encoder may stand in the hash of a run's name. 0.1 took a short name such as gpt2 as given."""
    short = Path(encoder).name
    return [encoder, short] if short != encoder and full_name(short) == encoder else [encoder]


def upgrade_checkpoint(notes: dict[str, Any], weight_names: Iterable[str]) -> dict[str, Any]:
    """Format 1 counted the optimizer's steps for the encoder and for the rest, and not for each weight."""
    if notes["format_version"] > 1:
        return notes
    of_part = notes["optimizer_steps"]
    steps = {name: of_part["encoder" if name.startswith("encoder.") else "graph"] for name in weight_names}
    return notes | {"optimizer_steps": steps}


def upgrade_explanation(stored: dict[str, Any], fact_sentence: Callable[..., str]) -> dict[str, Any]:
    """Format 1 had no facts. In format 2 every fact was a triple, and had no text."""

    def with_texts(value: Any) -> Any:
        if isinstance(value, list):
            return [with_texts(item) for item in value]
        if not isinstance(value, dict):
            return value
        text = {"text": fact_sentence(value["triple"])} if "triple" in value else {}
        return text | {name: with_texts(item) for name, item in value.items()}

    if stored["format_version"] > 2:
        return stored
    no_support = {"effect": 0.0, "probabilities_without": stored["probabilities"]}
    count = len(stored["choices"])
    return {"facts": [[]] * count, "support": [no_support] * count} | with_texts(stored)
