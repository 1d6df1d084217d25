"""The train, dev and test splits of each dataset."""

import json
import warnings
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..storage import digest
from . import downloads
from .question_files import read_questions
from .questions import Question

SAMPLE_DIR = Path(__file__).parent / "sample"
SPLITS = ("train", "dev", "test")
Splits = dict[str, list[Question]]


def load_dataset(name: str | PathLike[str], **options: Any) -> Splits:
    """Of "sample", "csqa", "obqa", or a user's file or folder, which takes `read_questions`' options."""
    if not isinstance(name, str | PathLike):
        raise ValueError(f"A dataset is 'sample', 'csqa', 'obqa' or a path, not {name!r:.60}.")
    if name not in ("sample", "csqa", "obqa"):
        return _own(Path(name).expanduser(), **options)
    if given := [option for option, value in options.items() if value]:
        raise ValueError(f"{given[0]}= is for your own files, and {name!r} needs none. Leave it out.")
    if name == "sample":
        return _own(SAMPLE_DIR)
    return _commonsense_qa() if name == "csqa" else _open_book_qa()


def _own(path: Path, **options: Any) -> Splits:
    """A dev or test split that has no file takes a tenth of the training questions."""
    if options.get("answers_file") and path.is_dir():
        raise ValueError(f"answers_file= goes with one file of questions, and {path} is a folder.")
    splits = {}
    for split, file in (_files_in(path) if path.is_dir() else {"train": path}).items():
        splits[split] = read_questions(file, **options)
        if ids := [question.id for question in splits[split] if question.answer is None]:
            raise ValueError(f"{file}: {len(ids)} questions have no answer, such as id {ids[0]!r}. Add them.")
    if missing := [split for split in SPLITS if split not in splits]:
        if not (tenth := len(splits["train"]) // 10):
            raise ValueError(f"{path} needs at least 10 questions, to hold some out. Add more.")
        # By a hash of the contents: a shuffle that is the same for every seed, model and order of the rows.
        shuffled = sorted(splits["train"], key=lambda question: digest(question.text, question.choices))
        for split in missing:
            splits[split], shuffled = shuffled[:tenth], shuffled[tenth:]
        splits["train"] = shuffled
    return {split: splits[split] for split in SPLITS}


def _files_in(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        split = "dev" if file.stem.lower() in ("val", "valid", "validation") else file.stem.lower()
        if split in SPLITS and files.setdefault(split, file) != file:
            raise ValueError(f"{folder} has both {files[split].name} and {file.name}. Remove one.")
    if "train" not in files:
        raise FileNotFoundError(f"{folder} has no training file. Call one train, as in train.csv.")
    return files


def _commonsense_qa() -> Splits:
    """The in-house split of Lin et al. (2019), since the official test answers are hidden."""
    official_train = read_questions(downloads.CSQA_TRAIN.fetch())
    train_ids = set(downloads.CSQA_IN_HOUSE_IDS.fetch().read_text().split())
    return {
        "train": [question for question in official_train if question.id in train_ids],
        "dev": read_questions(downloads.CSQA_DEV.fetch()),
        "test": [question for question in official_train if question.id not in train_ids],
    }


def _open_book_qa() -> Splits:
    """The official splits, without the book's facts."""
    with ZipFile(downloads.OBQA.fetch()) as archive:
        texts = {split: archive.read(f"OpenBookQA-V1-Sep2018/Data/Main/{split}.jsonl") for split in SPLITS}
    with warnings.catch_warnings(action="ignore"):  # it has one question twice, with different answers
        return {split: read_questions(map(json.loads, text.splitlines())) for split, text in texts.items()}
