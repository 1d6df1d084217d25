"""What notebook 06 needs to find a user's files, and to say which model will answer."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from lmexplainer.bundled import missing_downloads
from lmexplainer.config import Config
from lmexplainer.data.downloads import CONCEPTNET
from lmexplainer.pretrained import local_folder
from lmexplainer.training.record import Run

_NO_FILES = ("conceptnet", "sample", "csqa", "obqa")


def locate(name: Any) -> Any:
    """A file beside the notebook, or else in the folder above, which is where `make lab` opens.

    Whatever is not a file's name comes back as it is.
    """
    if not isinstance(name, str | Path) or name in _NO_FILES:
        return name
    path = Path(name).expanduser()
    places = [path, Path("..", path)] if Path.cwd().name == "notebooks" and not path.is_absolute() else [path]
    found = [place for place in places if place.exists()]
    if not found:
        looked = " or ".join(str(place.resolve()) for place in places)
        raise FileNotFoundError(f"There is no {looked}. Upload the file there, or give its whole path.")
    if len(found) > 1:
        both = " and ".join(str(place.resolve()) for place in found)
        raise ValueError(f"Both {both} exist. Rename one, or give the whole path of the one that you mean.")
    return found[0]


def as_dict(columns: Any) -> Any:
    """papermill's -p passes a dict as its text."""
    return json.loads(columns) if isinstance(columns, str) else columns


def announce(run: Path | None, config: Config | None, kg: Any) -> str:
    """Which model will answer, and what is still to be downloaded for it.

    It is the finished `run`, or else one trained with `config`, or else the bundled model.
    """
    if run:
        model, missing = f"your run {Path(run).name}", _missing_encoders(Run.load(run).config)
    elif config:
        questions = "the model-written sample" if config.dataset == "sample" else Path(config.dataset).name
        model = f"{Path(config.encoder).name}, trained first on {questions} with the {config.profile} profile"
        missing = _missing_encoders(config)
        if config.uses_graph and config.kg == "conceptnet" and not CONCEPTNET.find():
            missing.append("ConceptNet 5.7 (498 MB)")
    else:
        model = "the bundled RoBERTa-large, trained on CommonsenseQA"
        missing = missing_downloads(with_conceptnet=kg is None)
    return f"The model: {model}.\nStill to download, once: {', '.join(missing) or 'nothing'}."


def _missing_encoders(config: Config) -> list[str]:
    names = dict.fromkeys([config.encoder, config.concept_encoder] if config.uses_graph else [config.encoder])
    return [
        name for name in names if not local_folder(name) and not try_to_load_from_cache(name, "config.json")
    ]
