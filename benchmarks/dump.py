"""Compiling a file of the size and form of ConceptNet's official dump, against `gzip -dc`."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmexplainer import KnowledgeGraph
from lmexplainer.knowledge.relations import GROUP_OF

from .measuring import Figures, empty_cache, in_new_process, seconds

ROWS, ENGLISH_SHARE, TERMS = 34_074_917, 0.1, 1_200_000
_NOTES = (
    '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
    '"/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}], "weight": 1.0}\n'
)


def run(kg: str) -> Figures:
    with empty_cache() as folder:
        path = Path(folder, "assertions.csv.gz")
        write_dump(path, ROWS)
        unzip = seconds(lambda: subprocess.run(["gzip", "-dc", path], stdout=subprocess.DEVNULL, check=True))
        figures = in_new_process(_compile, path)
        return figures | {
            "file_bytes": path.stat().st_size,
            "gzip_seconds": unzip,
            "times_gzip": figures["seconds"] / unzip,
        }


def _compile(path: Path) -> Figures:
    first, again = (seconds(lambda: KnowledgeGraph.load(path)) for _ in range(2))
    kg = KnowledgeGraph.load(path)
    return {"seconds": first, "reopen_seconds": again, "nodes": kg.num_nodes, "edges": kg.num_edges}


def write_dump(path: Path, rows: int) -> None:
    """Random terms, of which a few are hubs. Heads come in order, as in the real file, which is sorted."""
    generator = np.random.default_rng(0)
    syllables = pa.array([c + v for c in "bcdfghklmnprstvz_" for v in "aeiou"])
    terms = _joined(*(syllables.take(generator.integers(len(syllables), size=TERMS)) for _ in range(5)))
    relations, block = list(GROUP_OF), 200_000
    with pa.output_stream(path, compression=None) as file:
        for number, start in enumerate(range(0, rows, block)):
            size = min(block, rows - start)
            language = "/c/en/" if number % round(1 / ENGLISH_SHARE) == 0 else "/c/fr/"
            heads = np.sort(generator.integers(TERMS, size=size // 2 + 1).repeat(2)[:size])
            head = _joined(language, terms.take(heads), "/n")
            tail = _joined(language, terms.take((TERMS * generator.random(size) ** 4).astype(int)))
            relation = f"/r/{relations[number % len(relations)]}"
            lines = _joined(
                f"/a/[{relation}/,", head, "/,", tail, f"/]\t{relation}\t", head, "\t", tail, "\t", _NOTES
            )
            text = lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
            file.write(pa.Codec("gzip", 4).compress(text))  # gzip members in a row are one gzip file


def _joined(*parts: object) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
