"""A file of a user's own facts: sentences, or triples in their own words."""

import re
from os import PathLike
from pathlib import Path

from ..data import files
from ..data.columns import header_test
from ..data.rows import as_text, has_header, read_table
from .triples import PARTS, is_usual_header, read_triples

_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_ENCLOSED = re.compile(r'"[^"]*"|“[^“”]*”')


def read_facts(path: str | PathLike[str]) -> list[str | tuple[str, str, str]]:
    """A .txt or .md file has a sentence on each line. A table has one column of sentences, or triples."""
    file = files.existing_file(path, "Give a list of facts, or a file with one on each line.")
    with files.reading(str(path)) as notes:
        if files.kind_of(file) in (".txt", ".md"):
            facts = [_sentence(line) for line in files.read_lines(file, None, notes)]
        else:
            facts = _table_facts(file, notes)
        if not any(facts):
            raise ValueError("it holds no facts. Write one on each line.")
    return [fact for fact in facts if fact]


def _sentence(line: str) -> str:
    line = _BULLET.sub("", as_text(line))
    return line[1:-1].strip() if _ENCLOSED.fullmatch(line) else line


def _table_facts(file: Path, notes: list[str]) -> list:
    files.check_size(file, files.MAX_BYTES_AT_ONCE)
    is_header = header_test({}, is_usual_header)
    table = read_table(file, is_header, None, notes)
    rows = [table.row(record) for _, record in table.records]
    if files.kind_of(file) == ".json" and len(rows) == 1 and not has_header(rows[0]):  # a list of strings
        return [as_text(cell).strip() for cell in rows[0].values()]
    # Ids and weights have no letters, except in the first row, which may be their header.
    cells = [item for row in rows[1:] or rows for item in row.items()]
    texts = list(
        dict.fromkeys(at for at, cell in cells if isinstance(cell, str) and re.search(r"[^\W\d]", cell))
    )
    if len(texts) == 1:
        sentences = [as_text(row.get(texts[0])).strip() for row in rows]
        is_heading = not has_header(rows[0]) and sentences[0].isascii() and " " not in sentences[0]
        return sentences[1:] if is_heading else sentences
    if len(texts) == 2 and not is_header(list(rows[0])) and not rows[0].get(2):
        raise ValueError("it has two columns of text. Keep one of sentences, or three of triples.")
    is_in_order = len(texts) == 3 and not is_header(list(rows[0]))
    named = {part: [at] for part, at in zip(PARTS, texts, strict=True)} if is_in_order else {}
    triples = read_triples(file, named, None, notes, most=len(rows))
    return list(zip(*(triples[part].to_pylist() for part in PARTS), strict=True))
