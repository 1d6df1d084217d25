"""A file of a user's own facts: sentences, or triples in their own words."""

import re
import warnings
from os import PathLike

from ..data import files
from ..data.delimited import plain_text
from .graph_files import file_blocks

_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_ENCLOSED = re.compile(r'"([^"]*)"|“([^“”]*)”')


def read_facts(path: str | PathLike[str]) -> list[str | tuple[str, str, str]]:
    """A .txt or .md file has a sentence on each line. A table has triples."""
    file = files.existing_file(path, "Give a list of facts, or a file with one on each line.")
    notes: list[str] = []
    facts: list[str | tuple[str, str, str]] = []
    with files.naming(str(path)):
        if files.kind_of(file) in (".txt", ".md"):
            lines = files.read_text(file, None, notes).split("\n")
            facts += filter(None, map(_sentence, lines))
        else:
            for block in file_blocks(file, {}, None, notes):
                facts += [(row["head"], row["relation"], row["tail"]) for row in block.to_pylist()]
        if not facts:
            raise ValueError("it holds no facts. Write one on each line.")
    for note in notes:
        warnings.warn(f"{path}, {note}", stacklevel=2)
    return facts


def _sentence(line: str) -> str:
    line = _BULLET.sub("", plain_text(line).strip())
    return line[1:-1].strip() if _ENCLOSED.fullmatch(line) else line
