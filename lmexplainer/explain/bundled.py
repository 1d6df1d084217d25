"""The model that ships inside the package. Its card is lmexplainer/bundled/README.md."""

import argparse
import shutil
import sys
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from ..config import MINILM, ROBERTA_LARGE
from ..data.downloads import CONCEPTNET
from ..training import record
from ..training.checkpoint import copy_with_encoder_in_bf16

BUNDLED = Path(__file__).parents[1] / "bundled"
_ENCODER_SIZES = {ROBERTA_LARGE: "1.4 GB", MINILM: "91 MB"}


def announce_downloads(with_conceptnet: bool) -> None:
    """Say what is still to be fetched before any of it starts, while it is cheap to stop."""
    missing = [
        f"{name} ({size})"
        for name, size in _ENCODER_SIZES.items()
        if not try_to_load_from_cache(name, "model.safetensors")
    ]
    if with_conceptnet and not CONCEPTNET.find():
        missing.append("ConceptNet 5.7 (498 MB; kg='sample' or a file of your own avoids it)")
    if missing:
        print(f"The bundled model downloads these once: {', '.join(missing)}.", file=sys.stderr)


def bundle(run: Path, folder: Path = BUNDLED) -> None:
    """Make a finished run the bundled model: its record and its weights, without its graph."""
    folder.mkdir(exist_ok=True)
    copy_with_encoder_in_bf16(run / record.WEIGHTS, folder / record.WEIGHTS)
    shutil.copyfile(run / record.RECORD, folder / record.RECORD)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=bundle.__doc__)
    parser.add_argument("run", type=Path)
    bundle(parser.parse_args().run)
