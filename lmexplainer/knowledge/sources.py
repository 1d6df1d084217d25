"""From what a user names as a graph to its compiled folder in the cache."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

import pyarrow.compute as pc

from ..data import downloads
from ..data.datasets import SAMPLE_DIR
from ..storage import cached_stage, file_sha256
from .store import write_store
from .triples import read_triples

MAX_FILE_BYTES = 2 * 10**9  # four times ConceptNet's whole dump
MAX_TRIPLES = 50_000_000


def compile_source(source: str | PathLike[str]) -> tuple[Path, str]:
    """The folder of the compiled graph, and the graph's name."""
    if source == "conceptnet":
        return _compiled(downloads.CONCEPTNET.sha256, downloads.CONCEPTNET.fetch), "conceptnet"
    path = SAMPLE_DIR / "triples.tsv" if source == "sample" else Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no graph file {path.resolve()}. Give 'conceptnet', 'sample' or a file of triples."
        )
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}. Keep the part that you need."
        )
    return _compiled(file_sha256(path), lambda: path), "sample" if source == "sample" else path.name


def _compiled(checksum: str | None, locate: Callable[[], Path]) -> Path:
    def build(folder: Path) -> None:
        path = locate()
        triples = read_triples(path)
        triples = triples.filter(pc.not_equal(triples["head"], triples["tail"]))
        if not len(triples):
            raise ValueError(f"{path} holds no triple between two different concepts. Add some.")
        if len(triples) > MAX_TRIPLES:
            raise ValueError(f"{path} has over {MAX_TRIPLES:,} triples. Keep the part that you need.")
        write_store(triples, folder)

    return cached_stage("graphs", checksum, build)
