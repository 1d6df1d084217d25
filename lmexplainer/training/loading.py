"""Open a finished run as a model that answers questions."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..bundled import BUNDLED
from ..hardware import Hardware
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.words import LEMMATISER
from ..models.gat.inputs import InputBuilder
from ..models.gat.model import GraphModel
from ..pretrained import model_fingerprint, torch_defaults
from ..storage import digest, file_sha256
from . import record
from .checkpoint import load_weights
from .record import Run


def open_run(run: Run, kg: Any = None, device: str = "auto") -> GraphModel:
    """Every setting, and each encoder's revision, is the run's. So is the graph, unless `kg` is given."""
    run = Run.load(run.path)  # the paths that a user gave to `train` may be relative to another folder
    weights = run.usable_weights()
    config = replace(run.config, device=device)
    hardware = Hardware.choose(device, "fp32")
    kg = _graph_for(run, kg) if config.uses_graph else None
    builder = InputBuilder(config, kg, run.record["relations"], run.record.get("revisions"))
    with torch_defaults():
        network = builder.new_network()
    load_weights(network, weights)
    if kg and (trained_with := run.record["versions"].get("simplemma", LEMMATISER)) != LEMMATISER:
        warnings.warn(
            f"This model was trained with simplemma {trained_with}, and {LEMMATISER} may find other "
            f"concepts in a text. For the same answers: pip install simplemma=={trained_with}",
            stacklevel=3,
        )

    title = "the paper's model" if run.path == BUNDLED else config.model
    name = f"{title} ({Path(config.encoder).name}, trained on {Path(config.dataset).name})"
    encoders = [model_fingerprint(encoder) for encoder in (config.encoder, config.concept_encoder)]
    weights_hash = digest(file_sha256(weights), run.record["config"], encoders, builder.revisions, LEMMATISER)
    return GraphModel(hardware.place(network), builder, name, weights_hash)


def _graph_for(run: Run, given: Any) -> KnowledgeGraph:
    if given is not None:
        return KnowledgeGraph.load(given)
    summary, path = run.record["graph"], run.path / record.GRAPH
    assert summary is not None
    kg = KnowledgeGraph.load(path)
    if kg.hash != summary["hash"]:
        raise ValueError(
            f"{path} is not the graph that this run was trained on. Restore it, or pass it as kg= to use it."
        )
    kg.name = summary["name"]
    return kg
