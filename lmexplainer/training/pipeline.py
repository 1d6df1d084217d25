"""`train`: prepare, cache and train one Config."""

import json
import shutil
import warnings
from contextlib import nullcontext
from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch

from ..config import BENCHMARKS, Config
from ..data.datasets import load_dataset
from ..data.questions import Question
from ..hardware import Hardware, launched_processes
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.grounding import grounded_shares
from ..mixture import Mixture
from ..models.gat.inputs import InputBuilder, latest_revisions
from ..pretrained import model_fingerprint
from ..storage import digest, locked, replacing, writing
from . import record
from .checkpoint import save_weights
from .record import Run
from .start import Start
from .trainer import Trainer, accuracy


def train(config: Config) -> Run:
    """Train one model, in a folder under its `output_dir`. A broken run resumes; a finished one is returned.

    Args:
        config: the settings, from `Config.from_profile`.

    Returns:
        A run with `path`, `metrics`, `config` and `record`. docs/runs.md describes its folder.
    """
    if not isinstance(config, Config):
        raise ValueError(
            f"train takes a Config, as in lx.train(lx.Config.from_profile('demo')), not {config!r}."
        )
    if Path(config.output_dir).expanduser().is_file():
        raise ValueError(f"output_dir must be a folder, and {config.output_dir} is a file.")
    processes = launched_processes()
    start = Start(config) if config.start_from else None
    splits = load_splits(config)
    kg = load_graph(config) if config.uses_graph else None
    folder = Path(config.output_dir).expanduser() / "runs" / _run_name(config, splits, kg, start)
    with locked(folder) if processes.is_main_process else nullcontext():
        processes.wait_for_everyone()
        if not (folder / record.RECORD).exists():
            with writing(folder):
                _train(config, splits, kg, start, folder)
        processes.wait_for_everyone()
    run = Run.load(folder)
    if processes.is_main_process:
        _warn_at_chance(run.metrics["dev_accuracy"], splits["dev"])
    return run


def load_splits(config: Config) -> dict[str, list[Question]]:
    """The questions that `config` names: "train", "dev" and "test"."""
    return load_dataset(
        config.dataset,
        columns=json.loads(config.columns or "null"),
        encoding=_encoding_for(config.dataset, config),
        answers=config.answers or None,
        answers_file=config.answers_file or None,
    )


def load_graph(config: Config) -> KnowledgeGraph:
    """The graph that `config` names."""
    columns = json.loads(config.kg_columns or "null")
    return KnowledgeGraph.load(config.kg, columns=columns, encoding=_encoding_for(config.kg, config))


def _encoding_for(source: object, config: Config) -> str | None:
    """One setting serves questions and graph, either of which may be ours and need none."""
    return None if source in ("sample", "conceptnet", *BENCHMARKS) else config.file_encoding or None


def _run_name(
    config: Config, splits: dict[str, list[Question]], kg: KnowledgeGraph | None, start: Start | None
) -> str:
    questions = {split: [astuple(question) for question in rows] for split, rows in splits.items()}
    models = [model_fingerprint(name) for name in (config.encoder, config.concept_encoder)]
    if start:
        models.append(start.fingerprint())
    key = digest(record.METHOD_VERSION, config.identity(), questions, models, kg and kg.hash)
    dataset = Path(config.without_folders().dataset).stem
    return f"{dataset}-{config.model}-{Path(config.encoder).name}-seed{config.seed}-{key[:8]}"


def _train(
    config: Config,
    splits: dict[str, list[Question]],
    kg: KnowledgeGraph | None,
    start: Start | None,
    folder: Path,
) -> None:
    if config.profile == "paper" and Hardware.choose(config.device, "fp32").device.type == "cpu":
        warnings.warn(
            "The paper profile takes days without a GPU. The cpu profile is made for that.", stacklevel=3
        )
    if kg is not None:
        grounded_shares(kg, splits["dev"])  # for its warning, before hours are spent
    unfinished = folder / "unfinished"
    unfinished.mkdir(parents=True, exist_ok=True)
    # Stored weights hold for the relations and the encoders that they were trained with.
    relations = start.run.record["relations"] if start else None
    revisions = start.run.record.get("revisions", {}) if start else {}
    builder = InputBuilder(config, kg, relations, _revisions_at_the_start(config, unfinished) | revisions)
    torch.manual_seed(config.seed)
    network = builder.new_network()
    if start:
        start.load_into(network)
    examples = {split: builder.examples(questions) for split, questions in splits.items()}
    mixture = Mixture(builder, examples["train"])
    trainer = Trainer(network, mixture.collator, config)

    trainer.fit(mixture.of_epoch, examples["dev"], unfinished)
    progress = trainer.progress
    probabilities = {"dev": progress.best_dev_probabilities}
    if start and config.start_share:
        start.blend_into(network, config.start_share)
        probabilities["dev"] = trainer.predict(examples["dev"])
    probabilities["test"] = trainer.predict(examples["test"])
    if not trainer.processes.is_main_process:
        return

    save_weights(network, folder / record.WEIGHTS)
    if kg is not None:
        kg.save(folder / record.GRAPH)
    record.write_predictions(folder, splits, probabilities)
    epochs = np.array_split(progress.losses, len(progress.dev_accuracies))
    details = {
        "revisions": builder.revisions,
        "graph": kg and {"name": kg.name, "hash": kg.hash, "nodes": kg.num_nodes, "edges": kg.num_edges},
        "relations": builder.relations,
        "questions": {split: len(questions) for split, questions in splits.items()},
        "trained_parameters": sum(weight.numel() for weight in trainer.network.trained_weights().values()),
        "hardware": progress.hardware,
        "seconds": round(progress.seconds, 1),
        "best_epoch": progress.best_epoch,
        "metrics": {
            f"{split}_accuracy": accuracy(rows, examples[split]) for split, rows in probabilities.items()
        },
        # For paired tests between records, which must not need the benchmark's files.
        "right": {split: _right_marks(rows, splits[split]) for split, rows in probabilities.items()},
        "curves": {
            "dev_accuracy": progress.dev_accuracies,
            "train_loss": [round(float(losses.mean()), 4) for losses in epochs],
            "step_loss": [round(loss, 4) for loss in progress.losses],
        },
    }
    record.write_record(folder, config, details)
    shutil.rmtree(unfinished)


def _revisions_at_the_start(config: Config, unfinished: Path) -> dict[str, str | None]:
    """A run goes on with the encoders that it started with, even if the hub has newer ones by then."""
    path = unfinished / "revisions.json"
    with locked(path):
        if not path.exists():
            with replacing(path) as partial:
                partial.write_text(json.dumps(latest_revisions(config)))
    return json.loads(path.read_text())


def _right_marks(probabilities: list[list[float]], questions: list[Question]) -> str:
    pairs = zip(probabilities, questions, strict=True)
    return "".join(str(int(np.argmax(row) == question.answer)) for row, question in pairs)


def _warn_at_chance(dev_accuracy: float, dev: list[Question]) -> None:
    chances = np.array([1 / len(question.choices) for question in dev])
    standard_error = np.sqrt((chances * (1 - chances)).sum()) / len(dev)
    chance = chances.mean()
    within_luck = dev_accuracy <= chance + 2.5 * standard_error  # generous: it is the best of several epochs
    # With a handful of questions even 100% is within luck, but it is no sign that training failed.
    nearer_chance_than_perfect = dev_accuracy - chance < 1 - dev_accuracy
    if within_luck and nearer_chance_than_perfect:
        warnings.warn(
            f"This run ended at chance: {dev_accuracy:.1%} on a dev split of {len(dev)}, "
            f"where guessing gets {chance:.1%}. "
            "Try another seed, a lower encoder_lr or more epochs.",
            stacklevel=3,
        )
