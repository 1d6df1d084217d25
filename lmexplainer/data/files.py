"""From a path to text: find a user's file, unpack it and decode it."""

import bz2
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

MAX_BYTES_AT_ONCE = 250_000_000  # of questions, sheets and JSON, which are held whole in memory
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of trust: almost any bytes are valid Windows-1252
_SAMPLE_BYTES = 8_000_000
_REMEDY = 'Save it as CSV or JSON in UTF-8, or name its encoding, as in encoding="shift_jis".'


@contextmanager
def reading(source: str) -> Iterator[list[str]]:
    """Name `source` in any error. Yields a list for doubts that need not stop the reading: the warnings."""
    notes: list[str] = []
    try:
        yield notes
    except ValueError as error:
        error.args = (f"{source}, {error}",)
        raise
    for note in dict.fromkeys(notes):
        warnings.warn(f"{source}, {note}", stacklevel=4)


def check_limit(count: int, most: float, unit: str) -> None:
    if count > most:
        raise ValueError(f"over {most:,} {unit}. Keep the part that you need.")


def existing_file(path: Any, remedy: str) -> Path:
    if not isinstance(path, str | PathLike):
        raise ValueError(f"Expected a path, not {path!r:.60}. {remedy}")
    with suppress(OSError, RuntimeError):  # such as a name that is too long, or `~nobody`
        if (file := Path(path).expanduser()).is_file():
            return file
    raise FileNotFoundError(f"There is no file {Path(path).absolute()}, or it is a folder. {remedy}")


def kind_of(file: Path) -> str:
    """The suffix that says what a file holds: ".csv" for both quiz.csv and QUIZ.CSV.GZ."""
    is_packed = file.suffix.lower() in _UNPACKERS
    return Path(file.stem if is_packed else file.name).suffix.lower()


@contextmanager
def open_bytes(file: Path) -> Iterator[io.BufferedReader]:
    try:
        with _UNPACKERS.get(file.suffix.lower(), open)(file, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"cut off, damaged or locked ({error}). Save or download it again.") from error


def check_size(file: Path, most_bytes: int, most_lines: float = float("inf")) -> None:
    """Measure the unpacked file and keep none of it, since a few megabytes can unpack to gigabytes."""
    size = lines = 0
    with open_bytes(file) as stream:
        while block := stream.read(1 << 20):
            size += len(block)
            lines += block.count(b"\n")
            check_limit(size, most_bytes, "bytes")
            check_limit(lines, most_lines, "lines")


@contextmanager
def open_text(file: Path, encoding: str | None, notes: list[str]) -> Iterator[TextIO]:
    encoding = encoding or _encoding_of(file, notes)
    try:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, str(encoding)) as text:
            yield text
    except (UnicodeError, LookupError):
        raise ValueError(f"not {encoding} text throughout. {_REMEDY}") from None


def read_lines(file: Path, encoding: str | None, notes: list[str]) -> list[str]:
    check_size(file, MAX_BYTES_AT_ONCE)
    with open_text(file, encoding, notes) as text:
        return [line.lstrip("\ufeff").strip() for line in text.read().rstrip().split("\n")]


def _encoding_of(file: Path, notes: list[str]) -> str:
    with open_bytes(file) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # end between two lines, and on the even byte that UTF-16 needs
        sample = sample[: (sample.rfind(b"\n") + 1) // 2 * 2]
    # Its ranking, `best()`, takes some short UTF-8 files for Windows-1252, so ask only which encodings fit.
    fitting = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    match = min(fitting, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if match is None or "\0" in str(match):
        raise ValueError(f"not UTF-8, UTF-16 or Windows-1252 text. {_REMEDY}")
    if match.encoding == "cp1252":  # other old encodings use the same bytes for other letters
        words = " ".join([word for word in re.split(r"[\s,;]", str(match)) if not word.isascii()][:3])
        notes.append(f"read as Windows-1252, which gives {words!r:.90}. To be sure, give encoding=.")
    return match.encoding
