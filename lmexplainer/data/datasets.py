"""The train, dev and test splits of each dataset."""

import json
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..storage import digest
from . import downloads
from .columns import Columns
from .question_files import parse_questions, read_questions
from .questions import Question
from .records import json_rows

SAMPLE_DIR = Path(__file__).parent / "sample"
SPLITS = ("train", "dev", "test")
_FEWEST_TO_SPLIT = 10


def load_dataset(
    name: str | PathLike[str],
    *,
    columns: Columns | None = None,
    encoding: str | None = None,
    answers: str | None = None,
    answers_file: str | PathLike[str] | None = None,
) -> dict[str, list[Question]]:
    """The questions of each split: "train", "dev" and "test".

    Args:
        name: "sample", "csqa", "obqa", or the path of a user's own file or folder.
        columns, encoding, answers, answers_file: How to read the user's own files, as in `read_questions`.
    """
    options = {"columns": columns, "encoding": encoding, "answers": answers, "answers_file": answers_file}
    if not isinstance(name, str | PathLike):
        raise ValueError(f"A dataset is 'sample', 'csqa', 'obqa' or a path, not {name!r:.60}.")
    if name not in ("sample", "csqa", "obqa"):
        return _own(Path(name).expanduser(), **options)
    if given := [option for option, value in options.items() if value]:
        raise ValueError(f"{given[0]}= is for your own files, and {name!r} needs none. Leave it out.")
    if name == "sample":
        return _own(SAMPLE_DIR)
    return _commonsense_qa() if name == "csqa" else _open_book_qa()


def _own(path: Path, **options: Any) -> dict[str, list[Question]]:
    """A dev or test split that has no file takes a tenth of the training questions."""
    if options.get("answers_file") and path.is_dir():
        raise ValueError(f"answers_file= goes with one file of questions, and {path} is a folder.")
    splits = {}
    for split, file in (_files_in(path) if path.is_dir() else {"train": path}).items():
        splits[split] = read_questions(file, **options)
        if unanswered := [question.id for question in splits[split] if question.answer is None]:
            raise ValueError(
                f"{file}: {len(unanswered)} questions have no answer, such as id {unanswered[0]!r}. "
                "Training needs one for each, under the name 'answer' or one given in columns=."
            )
    if missing := [split for split in SPLITS if split not in splits]:
        if len(splits["train"]) < _FEWEST_TO_SPLIT:
            raise ValueError(
                f"{path} needs at least {_FEWEST_TO_SPLIT} questions, to hold some out. Add more."
            )
        # By a hash of the contents: a shuffle that is the same for every seed, model and order of the rows.
        shuffled = sorted(splits["train"], key=lambda question: digest(question.text, question.choices))
        tenth = len(shuffled) // 10
        for split in missing:
            splits[split], shuffled = shuffled[:tenth], shuffled[tenth:]
        splits["train"] = shuffled
    return {split: splits[split] for split in SPLITS}


def _files_in(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        stem = file.stem.lower()
        split = "dev" if stem in ("val", "valid", "validation") else stem
        if split in SPLITS and files.setdefault(split, file) != file:
            raise ValueError(f"{folder} has both {files[split].name} and {file.name}. Remove one.")
    if "train" not in files:
        raise FileNotFoundError(
            f"{folder} has no training file. Call one train, with its usual ending: train.csv."
        )
    return files


def _commonsense_qa() -> dict[str, list[Question]]:
    """The in-house split of Lin et al. (2019), since the official test answers are hidden."""
    official_train = read_questions(downloads.CSQA_TRAIN.fetch())
    train_ids = set(downloads.CSQA_IN_HOUSE_IDS.fetch().read_text().split())
    return {
        "train": [question for question in official_train if question.id in train_ids],
        "dev": read_questions(downloads.CSQA_DEV.fetch()),
        "test": [question for question in official_train if question.id not in train_ids],
    }


def _open_book_qa() -> dict[str, list[Question]]:
    """The official splits, without the book's facts."""
    with ZipFile(downloads.OBQA.fetch()) as archive:
        members = {split: f"OpenBookQA-V1-Sep2018/Data/Main/{split}.jsonl" for split in SPLITS}
        return {
            split: parse_questions(partial(json_rows, archive.read(member).decode()), member)
            for split, member in members.items()
        }


def commonsense_qa_concepts() -> dict[str, str]:
    """By id, the ConceptNet concept from which each question was written. No model is ever told it."""
    files = downloads.CSQA_TRAIN.fetch(), downloads.CSQA_DEV.fetch()
    rows = (json.loads(line) for file in files for line in file.read_text("utf-8").splitlines())
    return {row["id"]: row["question"]["question_concept"] for row in rows}
