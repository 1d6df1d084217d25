"""Find a user's file, unpack it and decode it.

Here and in the other readers, an error names a place in the file and leaves it to the caller to name the
file. A doubt that need not stop the reading is added to `notes`, which the caller turns into warnings.
"""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

MAX_BYTES_AT_ONCE = 250_000_000  # of a file of questions, or of any JSON: these are held whole in memory
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of trust: almost any bytes are valid Windows-1252
_SAMPLE_BYTES = 8_000_000
_ENCODING_REMEDY = 'Save it as UTF-8, or name its encoding, as in encoding="shift_jis".'


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the name of the file before an error's place in it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}, {error}") from error


def existing_file(path: str | PathLike[str], remedy: str) -> Path:
    """`path` with `~` expanded, if a file is there."""
    try:
        file = Path(path).expanduser()
        if file.is_file():
            return file
    except (OSError, RuntimeError) as error:  # such as a name that is too long, or `~nobody`
        raise FileNotFoundError(f"There is no file {str(path)!r:.80}. {remedy}") from error
    if file.is_dir():
        raise FileNotFoundError(f"{file.resolve()} is a folder, not a file. {remedy}")
    raise FileNotFoundError(f"There is no file {file.resolve()}. {remedy}")


def kind_of(path: Path) -> str:
    """The suffix that says what a file holds: ".csv" for both quiz.csv and QUIZ.CSV.GZ."""
    is_packed = path.suffix.lower() in _UNPACKERS
    return Path(path.stem if is_packed else path.name).suffix.lower()


def check_encoding(encoding: Any) -> None:
    try:
        if encoding is not None:
            "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise ValueError(f'Unknown encoding={encoding!r}. Give a name such as "utf-8" or "cp1251".') from None


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with _UNPACKERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except PermissionError as error:
        raise ValueError("not allowed to read it. Close it in other programs, or copy it.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"cut off or damaged ({error}). Save or download it again.") from error


@contextmanager
def open_text(path: Path, encoding: str | None, notes: list[str]) -> Iterator[TextIO]:
    """Lines end in "\\n", however the file ends them. A byte-order mark may remain."""
    encoding = encoding or _encoding_of(path, notes)
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
            yield text
    except UnicodeError:
        raise ValueError(f"not {encoding} text throughout. {_ENCODING_REMEDY}") from None


def read_text(path: Path, encoding: str | None, notes: list[str]) -> str:
    refuse_if_larger(path, MAX_BYTES_AT_ONCE)
    with open_text(path, encoding, notes) as file:
        return file.read().lstrip("\ufeff")


def refuse_if_larger(path: Path, most_bytes: int, most_lines: int | None = None) -> None:
    """Measure the unpacked file and keep none of it, since a few megabytes can unpack to gigabytes."""
    size = lines = 0
    with open_bytes(path) as file:
        while block := file.read(1 << 20):
            size += len(block)
            lines += block.count(b"\n")
            if size > most_bytes:
                raise ValueError(f"over {most_bytes:,} bytes of text. Keep the part that you need.")
            if most_lines is not None and lines > most_lines:
                raise ValueError(f"over {most_lines:,} lines. Keep the part that you need.")


def _encoding_of(path: Path, notes: list[str]) -> str:
    with open_bytes(path) as file:
        sample = file.read(_SAMPLE_BYTES)
    end = len(sample)
    if end == _SAMPLE_BYTES:  # do not cut a character in two; UTF-16 needs an even number of bytes
        while end and sample[end - 1] > 127:
            end -= 2
    # Its ranking, `best()`, takes some short UTF-8 files for Windows-1252, so ask only which encodings fit.
    fitting = charset_normalizer.from_bytes(sample[:end], cp_isolation=_ENCODINGS, threshold=float("inf"))
    match = min(fitting, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if match is None:
        raise ValueError(f"not UTF-8, UTF-16 or Windows-1252 text. {_ENCODING_REMEDY}")
    if "\0" in str(match):
        raise ValueError(
            'it holds NUL characters. Remove them and save it as UTF-8, or try encoding="utf-16-le".'
        )
    if match.encoding == "cp1252":  # other old encodings use the same bytes for other letters
        words = [word[:30] for word in re.split(r"[ \t\r\n,;]", str(match)) if not word.isascii()]
        notes.append(
            f"read as Windows-1252, which gives {' '.join(words[:3])!r}. "
            'If that is right, encoding="cp1252" says so; if not, name the right encoding.'
        )
    return match.encoding
