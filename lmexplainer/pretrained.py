"""Open Hugging Face models by name or folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import enable_progress_bars
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer
from transformers.utils import logging

from .storage import digest

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads do not survive a data loader's fork

_ENCODER_HALF_ONLY = ("t5", "mt5", "umt5")
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def local_folder(name: str) -> Path | None:
    """The model's folder, or None for a name on the hub."""
    path = Path(name).expanduser()
    return path if path.is_dir() else None


def latest_revision(name: str) -> str | None:
    """The commit that a hub model's name stands for now, or offline the last one seen. A folder has none."""
    return None if local_folder(name) else _hub_revision(name)


@cache
def _hub_revision(name: str) -> str:
    with _loading(name):
        return Path(hf_hub_download(name, "config.json")).parent.name  # .../snapshots/COMMIT/config.json


def model_fingerprint(name: str) -> str:
    """What stands for a model in a run's name: its own name, or for a folder its files' sizes and times."""
    if not (folder := local_folder(name)):
        return name
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    return _tokenizer(name, revision, model_fingerprint(name))


@cache
def _tokenizer(name: str, revision: str | None, fingerprint: str) -> Any:
    with _loading(name):
        source = local_folder(name) or name
        # With split_special_tokens, a "</s>" in a question is text.
        return AutoTokenizer.from_pretrained(source, revision=revision, split_special_tokens=True)


def load_transformer(name: str, revision: str | None = None) -> Any:
    """The model without its pretraining head, in fp32. Of T5, only the encoder."""
    with _loading(name):
        source = local_folder(name) or name
        config = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
        kind: Any = AutoModelForTextEncoding if config.model_type in _ENCODER_HALF_ONLY else AutoModel
        model, report = kind.from_pretrained(
            source,
            config=config,
            revision=revision,
            dtype=torch.float32,
            use_safetensors=True,
            ignore_mismatched_sizes=True,  # so that they are reported below, with the missing ones
            output_loading_info=True,
        )
    # transformers fills these with random values. We never use the pooler, which many checkpoints lack.
    unfilled = [*report["missing_keys"], *(key for key, _, _ in report["mismatched_keys"])]
    if unfilled := sorted(key for key in unfilled if not key.startswith("pooler.")):
        raise ValueError(
            f"The weights of {name!r} do not fit its architecture, {config.model_type}: {len(unfilled)} are "
            f"missing or of another shape, such as {unfilled[0]}. Save the model again with save_pretrained."
        )
    return model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hide the report on pretraining heads, which we never use, and name the remedy for a failure."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if had_bars:
        enable_progress_bars()  # those of downloads, which the line above also turned off
    # Without this, a model that has only pickled weights is sent to a remote service for conversion.
    conversion, os.environ[_NO_CONVERSION] = os.environ.get(_NO_CONVERSION, "0"), "1"
    try:
        yield
    except (OSError, HFValidationError) as error:
        raise FileNotFoundError(
            f"Could not load the model {name!r}. Give a name on huggingface.co or a local folder, "
            f"with safetensors weights. {error}"
        ) from error
    finally:
        os.environ[_NO_CONVERSION] = conversion
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
