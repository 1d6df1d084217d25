"""The model that ships inside the package. Its card is the README.md beside it."""

import sys
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from ..config import MINILM, ROBERTA_LARGE
from ..data.downloads import CONCEPTNET
from ..training import record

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
