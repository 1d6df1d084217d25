"""Open Hugging Face models by name or folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any

import torch
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import enable_progress_bars
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer
from transformers.utils import logging

from .progress import is_watched
from .storage import digest, file_sha256

# Architectures that take a token-by-token mask and absolute positions, as encoding="one_pass" needs.
ONE_PASS_TYPES = ("bert", "camembert", "distilbert", "electra", "gpt2", "roberta", "xlm-roberta")
FOLDER_REVISION = "folder:"  # how the revision of a local folder begins
_MODEL_FILES = (".safetensors", ".json", ".txt", ".model")  # weights, settings and vocabularies
_ENCODER_HALF_ONLY = ("t5", "mt5", "umt5")
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_LOADING = RLock()  # to load a model, transformers changes settings of the whole process


def local_folder(name: str) -> Path | None:
    """The model's folder, or None for a name on the hub."""
    path = Path(name).expanduser()
    return path if path.is_dir() else None


def latest_revision(name: str) -> str:
    """What a model's name stands for now: a commit on the hub, or a hash of a folder's contents."""
    if folder := local_folder(name):
        return _folder_revision(folder.resolve(), model_fingerprint(name))
    return _hub_revision(name)


@cache
def _folder_revision(folder: Path, fingerprint: str) -> str:
    files = sorted(file for file in folder.iterdir() if file.suffix in _MODEL_FILES)
    return FOLDER_REVISION + digest([(file.name, file_sha256(file)) for file in files])


@cache
def _hub_revision(name: str) -> str:
    with loading(name):
        try:
            config = Path(hf_hub_download(name, "config.json"))
        except LocalEntryNotFoundError:
            # Offline. A download by commit does not record "main", so take the commit that came last.
            snapshots = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"), "snapshots")
            if not (downloaded := list(snapshots.glob("*/config.json"))):
                raise
            config = max(downloaded, key=lambda file: file.lstat().st_mtime)
    return config.parent.name  # .../snapshots/COMMIT/config.json


def model_fingerprint(name: str) -> str:
    """What stands for a model in a run's name: its own name, or for a folder its files' sizes and times."""
    if not (folder := local_folder(name)):
        return name
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _source(name: str, revision: str | None) -> tuple[str, str | None]:
    """What to give `from_pretrained`. A folder keeps no history, so it must still be at `revision`."""
    folder = local_folder(name)
    if revision and revision.startswith(FOLDER_REVISION):
        remedy = "Restore it, or give its new place in the run's encoders.json, or train again."
        if not folder:
            raise FileNotFoundError(f"The run's encoder was the folder {name}, which is gone. {remedy}")
        if latest_revision(name) != revision:
            raise ValueError(f"The encoder in {name} has changed since the run was trained. {remedy}")
    return (str(folder), None) if folder else (name, revision or latest_revision(name))


def load_tokenizer(name: str, revision: str | None = None, is_for_prompts: bool = False) -> Any:
    """One for each model, which threads can share. A "</s>" is text to it, except in a prompt's template."""
    return _tokenizer(*_source(name, revision), model_fingerprint(name), not is_for_prompts)


@cache
def _tokenizer(source: str, revision: str | None, fingerprint: str, splits_special: bool) -> Any:
    with loading(source):
        tokenizer = AutoTokenizer.from_pretrained(
            source, revision=revision, split_special_tokens=splits_special
        )
    tokenizer("")  # the first call changes its settings, which threads must not do at once
    return tokenizer


def load_architecture(name: str, revision: str | None = None) -> Any:
    """The model's `config.json`: its `model_type` and its sizes."""
    source, revision = _source(name, revision)
    with loading(name):
        return AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)


def load_transformer(name: str, revision: str | None = None, auto_class: Any = None) -> Any:
    """The model in fp32. With no `auto_class` it has no pretraining head, and of T5 only the encoder."""
    config = load_architecture(name, revision)
    source, revision = _source(name, revision)
    headless: Any = AutoModelForTextEncoding if config.model_type in _ENCODER_HALF_ONLY else AutoModel
    with loading(name):
        model, report = (auto_class or headless).from_pretrained(
            source,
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
            f"The weights of {name!r} do not fit {type(model).__name__}: {len(unfilled)} are missing or of "
            f"another shape, such as {unfilled[0]}. Save the whole model again with save_pretrained."
        )
    return model


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Around every `from_pretrained`: quiet, one thread at a time, and with a remedy for a failure."""
    with _LOADING, torch_defaults():
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()  # hides the report on pretraining heads, which we never use
        logging.disable_progress_bar()
        if had_bars and is_watched():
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


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Inside, new tensors are fp32 and can have gradients, whatever the calling program has set."""
    callers_dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(callers_dtype)
