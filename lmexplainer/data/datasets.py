"""The train, dev and test splits of each dataset."""

from pathlib import Path
from zipfile import ZipFile

from . import downloads
from .questions import Question, parse_questions, read_questions

SAMPLE_DIR = Path(__file__).parent / "sample"
SPLITS = ("train", "dev", "test")


def load_dataset(name: str) -> dict[str, list[Question]]:
    loaders = {"sample": _sample, "csqa": _commonsense_qa, "obqa": _open_book_qa}
    if name not in loaders:
        raise ValueError(f"Unknown dataset {name!r}. Choose from: {', '.join(loaders)}.")
    return loaders[name]()


def _sample() -> dict[str, list[Question]]:
    return {split: read_questions(SAMPLE_DIR / f"{split}.jsonl") for split in SPLITS}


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
            split: parse_questions(archive.read(member).splitlines(), member)
            for split, member in members.items()
        }
