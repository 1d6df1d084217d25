"""Where files live, and how they are written so that a kill or a second process cannot spoil them."""

import errno
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from tqdm import tqdm

# Raise a stage's version when its contents change for the same key. The other stages keep their caches.
STAGE_VERSIONS = {"graphs": 2, "element-graphs": 1, "explanations": 4, "replies": 1}
_NEARLY_FULL = 2**20  # bytes


class DiskFullError(OSError, ValueError):
    """An OSError, as the system's was, and a ValueError, as every error is that a user can fix."""


def data_dir() -> Path:
    """Raw downloads. May be read-only."""
    return _folder("LMEXPLAINER_DATA", "user_data_path")


def cache_dir() -> Path:
    """Derived files. Safe to delete, and may be read-only."""
    return _folder("LMEXPLAINER_CACHE", "user_cache_path")


def _folder(variable: str, default: str) -> Path:
    import platformdirs  # here, since the trainer imports this module and needs neither folder

    return Path(os.environ.get(variable) or getattr(platformdirs, default)("lmexplainer")).expanduser()


def is_writable(folder: Path) -> bool:
    """Whether files can be made in `folder`, which need not exist yet."""
    nearest = _nearest_existing(folder)
    return os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & 0o222)  # root passes os.access


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name a full disk as the cause of a failure to write `path`. Each library has its own error."""
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        folder = _nearest_existing(path.parent)
        is_named = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
        if is_named or (isinstance(error, OSError) and shutil.disk_usage(folder).free < _NEARLY_FULL):
            remedy = "set LMEXPLAINER_CACHE" if path.is_relative_to(cache_dir()) else "choose another folder"
            raise DiskFullError(
                f"The disk is full, so {path} could not be written. Free some space or {remedy}, "
                "and make the same call again: finished work is kept."
            ) from error
        raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold `path` against other processes. The system frees the lock if its holder dies."""
    if not is_writable(path.parent):  # there is no place for a lock, and nothing that we could spoil
        yield
        return
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(f".{path.name}.lock"))
        try:
            lock.acquire(timeout=5)
        except Timeout:
            tqdm.write(f"Waiting for another process that is working on {path.name}.", file=sys.stderr)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or a folder to, which becomes `path` only when the block ends well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing(path):
            yield partial
            partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def write_file(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """It appears whole or not at all, and keeps the mode of a file that it replaces. Text is UTF-8."""
    target = Path(path).expanduser().resolve()  # a symbolic link stays, and its file is replaced
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device. Give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        if target.exists():
            partial.touch(mode=0o600)  # the file may be private, so its new contents are too
        partial.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        if target.exists():
            shutil.copymode(target, partial)


def stage_folder(stage: str, key: Any) -> Path:
    """What a read-only cache lacks goes to a temporary folder, which lasts as long as the process."""
    folder = cache_dir() / stage / digest(STAGE_VERSIONS[stage], key)
    if folder.exists() or is_writable(folder.parent):
        return folder
    return Path(_temporary_cache().name) / stage / folder.name


@cache
def _temporary_cache() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="lmexplainer-", ignore_cleanup_errors=True)


def cached_stage(stage: str, key: Any, build: Callable[[Path], Any]) -> Path:
    """The folder that `build` fills, built once for each `key`, and whole if it exists."""
    folder = stage_folder(stage, key)
    if not folder.exists():
        with locked(folder):
            if not folder.exists():  # another process may have built it while we waited
                with replacing(folder) as partial:
                    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                    partial.mkdir()
                    build(partial)
    return folder


def cached_json(stage: str, key: Any, compute: Callable[[], Any], name: str = "result.json") -> Any:
    """What `compute` gives, in JSON's types, computed once for each `key`."""
    folder = cached_stage(stage, key, lambda folder: (folder / name).write_text(json.dumps(compute())))
    with reading_cache(folder):
        return json.loads((folder / name).read_bytes())


@contextmanager
def reading_cache(folder: Path) -> Iterator[None]:
    """Give a failure to read a cached stage its remedy."""
    try:
        yield
    except (OSError, ValueError, EOFError, KeyError) as error:
        raise ValueError(f"The cache at {folder} is damaged ({error}). Delete it: it is rebuilt.") from error


def as_csv(table: pd.DataFrame, **options: Any) -> str:
    """For spreadsheets: no text runs as a formula, and a byte-order mark keeps Excel from garbling it."""

    def inert(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # a lone "\r" is not quoted, and ends the row
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    return "\ufeff" + table.map(inert).to_csv(index=False, lineterminator="\n", **options)
