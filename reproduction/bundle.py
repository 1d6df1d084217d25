"""Make a finished run the bundled model: `python -m reproduction.bundle RUN`."""

import argparse
from pathlib import Path

from lmexplainer.bundled import BUNDLED
from lmexplainer.models.gat.inputs import latest_revisions
from lmexplainer.training import record
from lmexplainer.training.checkpoint import read_tensors, write_tensors


def bundle(run: Path, folder: Path = BUNDLED) -> None:
    """Copy a run's record and its weights to `folder`, without its graph."""
    source = record.Run.load(run)
    folder.mkdir(exist_ok=True)
    copy_with_encoder_in_bf16(source.path / record.WEIGHTS, folder / record.WEIGHTS)
    revisions = source.record.get("revisions") or latest_revisions(source.config)
    record.write_json(folder / record.RECORD, {"revisions": revisions, **source.record})


def copy_with_encoder_in_bf16(source: Path, target: Path) -> None:
    """The graph's side stays in fp32, since explanations measure small differences in it."""
    weights, _ = read_tensors(source)
    for name in weights:
        if name.startswith("encoder."):
            weights[name] = weights[name].bfloat16()
    write_tensors(weights, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    bundle(parser.parse_args().run)
