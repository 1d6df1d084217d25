"""ECQA (Aggarwal et al. 2021): explanations that people wrote for CommonsenseQA's answers."""

import csv
import json
from pathlib import Path
from typing import NamedTuple

from lmexplainer.data.downloads import Download
from lmexplainer.storage import data_dir

ECQA = Download(
    "ecqa",
    "https://raw.githubusercontent.com/dair-iitd/ECQA-Dataset/2ba8f0d3cf64ba5beb4605808ee1285c895af50d/ecqa.jsonl",
    None,
)


class HumanExplanation(NamedTuple):
    positives: list[str]
    negatives: list[str]
    explanation: str


def load_ecqa() -> dict[str, HumanExplanation]:
    """By question id: from the CSV form if the data folder has only that, or else from the official file."""
    folder = data_dir() / ECQA.folder
    tables = [] if (folder / "ecqa.jsonl").exists() else sorted(folder.glob("cqa_data*.csv"))
    return {id: row for path in tables or [ECQA.fetch()] for id, row in read_ecqa(path).items()}


def read_ecqa(path: Path) -> dict[str, HumanExplanation]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            if path.suffix == ".csv":
                return {
                    row["q_no"]: HumanExplanation(
                        row["taskA_pos"].splitlines(), row["taskA_neg"].splitlines(), row["taskB"]
                    )
                    for row in csv.DictReader(file)
                }
            rows = (json.loads(line) for line in file if line.strip())
            return {
                row["id"]: HumanExplanation(*(row[key] for key in HumanExplanation._fields)) for row in rows
            }
    except (ValueError, KeyError, AttributeError) as error:
        raise ValueError(
            f"{path} is not a whole ECQA file ({error!r}). Delete it to have it downloaded."
        ) from error
