"""The model that ships inside the package. Its card is the README.md beside it."""

import json
import sys
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from ..config import MINILM, ROBERTA_LARGE
from ..data.downloads import CONCEPTNET
from ..models.gat.inputs import latest_revisions
from ..training import record
from ..training.checkpoint import copy_with_encoder_in_bf16

BUNDLED = Path(__file__).parent
_ENCODER_SIZES = {ROBERTA_LARGE: "1.4 GB", MINILM: "91 MB"}


def announce_downloads(with_conceptnet: bool) -> None:
    """Say what is still to be fetched before any of it starts, while it is cheap to stop."""
    if missing := missing_downloads(with_conceptnet):
        print(f"The bundled model downloads these once: {', '.join(missing)}.", file=sys.stderr)


def missing_downloads(with_conceptnet: bool) -> list[str]:
    run = record.Run.load(BUNDLED)
    encoders = {getattr(run.config, role): revision for role, revision in run.record["revisions"].items()}
    missing = [
        f"{name} ({_ENCODER_SIZES[name]})"
        for name, revision in encoders.items()
        if not try_to_load_from_cache(name, "model.safetensors", revision=revision)
    ]
    if with_conceptnet and not CONCEPTNET.find():
        missing.append("ConceptNet 5.7 (498 MB; kg='sample' or a file of your own avoids it)")
    return missing


def bundle(run: Path, folder: Path = BUNDLED) -> None:
    """Make a finished run the bundled model: its record and its weights, without its graph."""
    folder.mkdir(exist_ok=True)
    copy_with_encoder_in_bf16(run / record.WEIGHTS, folder / record.WEIGHTS)
    source = record.Run.load(run)
    pinned = {"revisions": latest_revisions(source.config), **source.record}  # the run's own, if it has them
    (folder / record.RECORD).write_text(json.dumps(pinned, indent=1) + "\n")
