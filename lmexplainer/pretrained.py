"""Open Hugging Face models by name or folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import enable_progress_bars
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from .storage import digest

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads do not survive a data loader's fork


def load_tokenizer(name: str) -> Any:
    return _tokenizer(name, model_fingerprint(name))


@cache
def _tokenizer(name: str, fingerprint: str) -> Any:
    with _loading(name):
        return AutoTokenizer.from_pretrained(name, split_special_tokens=True)  # "</s>" in a question is text


def load_transformer(name: str) -> Any:
    with _loading(name):
        return AutoModel.from_pretrained(name, dtype=torch.float32, use_safetensors=True)


def model_fingerprint(name: str) -> str:
    """What stands for a model in cache keys: its name, or for a folder its files' sizes and times."""
    if not Path(name).is_dir():
        return name
    files = sorted(file for file in Path(name).iterdir() if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hide the report on pretraining heads, which we never use, and name the remedy for a failure."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if had_bars:
        enable_progress_bars()  # those of downloads, which the line above also turned off
    try:
        yield
    except OSError as error:
        raise FileNotFoundError(
            f"Could not load the model {name!r}. Give a name on huggingface.co or a local folder, "
            f"with safetensors weights. {error}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
