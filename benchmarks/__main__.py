"""Time the chosen rows, each in a new process, and put their figures into results/benchmarks.json."""

import argparse
from functools import partial
from pathlib import Path

import torch

from lmexplainer import KnowledgeGraph
from lmexplainer.hardware import Hardware

from . import bonus, bundled, coverage, dump, encoder, gat, large, narration, preparation, readers, retrieval
from .measuring import in_new_process, record

QUICK = {
    "retrieval": retrieval.run,
    "gat": gat.run,
    "gat_fp32": partial(gat.run, precision="fp32"),
    "encoder": encoder.run,
    "explanation": large.explanation,
    "editing": large.editing,
}
SLOW = {
    "preparation": preparation.run,
    "scaling": preparation.scaling,
    "dump": dump.run,
    "epoch_sample": large.epoch_sample,
    "epoch": large.epoch,
    "bundled": bundled.run,
    "narration": narration.run,
    "bonus": bonus.run,
    "coverage": coverage.run,
    "readers": readers.run,
}


def main() -> None:
    rows = QUICK | SLOW
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: {' '.join(QUICK)}; on request: {' '.join(SLOW)}")
    parser.add_argument("--kg", default="conceptnet")
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parents[1] / "results" / "benchmarks.json"
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"unknown rows {sorted(unknown)}. Choose from: {', '.join(rows)}.")
    kg = KnowledgeGraph.load(options.kg)
    conditions = {"graph": kg.name, "torch": torch.__version__, "hardware": Hardware.choose("cpu").describe()}
    for name in options.rows or QUICK:
        # Rows that measure memory start processes of their own.
        has_own = name in ("preparation", "scaling", "dump")
        figures = rows[name](options.kg) if has_own else in_new_process(rows[name], options.kg)
        record(name, conditions | figures, options.output)


if __name__ == "__main__":
    main()
