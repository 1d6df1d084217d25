"""`train`: from a Config to a finished run in a folder."""

import json
import shutil
import warnings
from contextlib import nullcontext
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from ..config import BENCHMARKS, ENCODER_SETTINGS, Config
from ..data.datasets import Splits, load_dataset
from ..data.questions import Question
from ..hardware import Hardware, launched_processes
from ..knowledge.graph import KnowledgeGraph
from ..knowledge.grounding import grounded_shares
from ..migrations import spellings
from ..models.gat.inputs import InputBuilder, latest_revisions
from ..pretrained import (
    ONE_PASS_TYPES,
    latest_revision,
    load_architecture,
    local_folder,
    model_fingerprint,
    torch_defaults,
)
from ..storage import digest, locked, writing
from . import record
from .checkpoint import save_weights
from .record import Run
from .start import Start
from .tracking import require_tracker, tracking
from .trainer import Trainer

_TRAINING = Lock()  # torch has one random generator for all threads, so runs in one process take turns


def train(config: Config) -> Run:
    """Train one model, in a folder under its `output_dir`. A broken run resumes; a finished one is returned.

    Args:
        config: the settings, from `Config.from_profile`.

    Returns:
        A run with `path`, `metrics`, `config` and `record`.
    """
    _require_trainable(config)
    if load_architecture(config.encoder).model_type not in ONE_PASS_TYPES:
        config = replace(config, encoding="per_choice")
    start = Start(config) if config.start_from else None
    splits = load_splits(config)
    kg = load_graph(config) if config.uses_graph else None
    folder = _run_folder(config, splits, kg, start)

    processes = launched_processes()
    with locked(folder) if processes.is_main_process else nullcontext():
        processes.wait_for_everyone()
        if not (folder / record.RECORD).exists():
            _warn_before_training(config, splits, kg)
            with _TRAINING, torch_defaults(), writing(folder):
                _train(config, splits, kg, start, folder)
        processes.wait_for_everyone()

    run = Run.load(folder).with_config(config)
    if processes.is_main_process:
        _warn_at_chance(run.metrics["dev_accuracy"], splits["dev"])
    return run


def _require_trainable(config: Config) -> None:
    if not isinstance(config, Config):
        raise ValueError(f"train takes a Config, such as lx.Config.from_profile('demo'), not {config!r}.")
    if config.model == "fact_reader":
        raise ValueError(
            "A fact_reader can be opened, but not trained. The default sentence model reads facts "
            "with no training: lx.Explainer.load(facts=...)."
        )
    if Path(config.output_dir).expanduser().is_file():
        raise ValueError(f"output_dir must be a folder, and {config.output_dir} is a file.")
    require_tracker(config.log_with)


def load_splits(config: Config) -> Splits:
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


def _run_folder(config: Config, splits: Splits, kg: KnowledgeGraph | None, start: Start | None) -> Path:
    """It is named by a hash of all that the result depends on, so that the same call finds it again."""
    dataset = Path(config.without_folders().dataset).stem
    title = f"{dataset}-{config.model}-{Path(config.encoder).name}-seed{config.seed}"
    questions = _as_rows(splits)
    starting_weights = [start.fingerprint] if start else []

    folders = []
    for encoder, concept_encoder in product(spellings(config.encoder), spellings(config.concept_encoder)):
        settings = config.identity() | {"encoder": encoder, "concept_encoder": concept_encoder}
        models = [model_fingerprint(encoder), model_fingerprint(concept_encoder), *starting_weights]
        key = digest(record.METHOD_VERSION, settings, questions, models, kg and kg.hash)
        folders.append(Path(config.output_dir).expanduser() / "runs" / f"{title}-{key[:8]}")
    return next((folder for folder in folders if folder.exists()), folders[0])


def _as_rows(splits: Splits) -> dict[str, list[tuple[Any, ...]]]:
    return {split: [astuple(question) for question in questions] for split, questions in splits.items()}


def _train(
    config: Config, splits: Splits, kg: KnowledgeGraph | None, start: Start | None, folder: Path
) -> None:
    unfinished = folder / "unfinished"
    unfinished.mkdir(parents=True, exist_ok=True)

    # 1. Turn the questions into tokens and element-graphs.
    relations, revisions = None, _revisions_at_the_start(config, unfinished)
    if start:  # its weights hold for the relations and the encoders that they were trained with
        relations = start.run.record["relations"]
        revisions |= start.run.record.get("revisions", {})
    builder = InputBuilder(config, kg, relations, revisions)
    torch.manual_seed(config.seed)
    network = builder.new_network()
    if start:
        start.load_into(network)
    examples = {split: builder.examples(questions) for split, questions in splits.items()}

    # 2. Train, choose the best epoch on dev, and score that one on test.
    trainer = Trainer(network, builder.collator, config)
    with tracking(config, folder) as tracker:
        trainer.fit(examples["train"], examples["dev"], unfinished, tracker.log)
        predicted = {
            "dev": trainer.progress.best_dev_probabilities,
            "test": trainer.predict(examples["test"]),
        }
        credits = {split: list(map(Question.credit, splits[split], predicted[split])) for split in predicted}
        metrics = {f"{split}_accuracy": float(np.mean(earned)) for split, earned in credits.items()}
        tracker.log({"test_accuracy": metrics["test_accuracy"]}, trainer.progress.step)
    if not trainer.processes.is_main_process:
        return

    # 3. Store the run.
    save_weights(network, folder / record.WEIGHTS)
    if kg is not None:
        kg.save(folder / record.GRAPH)
    folders = {name: local_folder(getattr(config, name)) for name in ENCODER_SETTINGS}
    if local := {name: str(path.resolve()) for name, path in folders.items() if path}:
        record.write_json(folder / record.ENCODERS, local)
    record.write_predictions(folder, splits, predicted)
    details = {
        "revisions": builder.revisions,
        **_own_inputs(config, splits, start),
        "graph": kg and {"name": kg.name, "hash": kg.hash, "nodes": kg.num_nodes, "edges": kg.num_edges},
        "relations": builder.relations,
        "questions": {split: len(questions) for split, questions in splits.items()},
        "trained_parameters": sum(weight.numel() for weight in network.trained_weights().values()),
        "metrics": metrics,
        # For paired tests between records, which must not need the benchmark's files.
        "right": {split: "".join(str(int(one == 1)) for one in earned) for split, earned in credits.items()},
        **trainer.progress.summary(),
    }
    record.write_record(folder, config, details)
    shutil.rmtree(unfinished)


def _revisions_at_the_start(config: Config, unfinished: Path) -> dict[str, str | None]:
    """A run goes on with the encoders that it started with, even if the hub has newer ones by then."""
    path = unfinished / "revisions.json"
    with locked(path):
        if not path.exists():
            record.write_json(path, latest_revisions(config))
    return json.loads(path.read_text())


def _own_inputs(config: Config, splits: Splits, start: Start | None) -> dict[str, str]:
    """A record names the user's files without their folders. This hash tells two of one name apart."""
    encoders = [getattr(config, setting) for setting in ENCODER_SETTINGS]
    inputs: list[Any] = [latest_revision(name) for name in encoders if local_folder(name)]
    if config.dataset not in ("sample", *BENCHMARKS):
        inputs.append(_as_rows(splits))
    if start:
        inputs.append(start.fingerprint)
    return {"own_inputs": digest(inputs)} if inputs else {}


def _warn_before_training(config: Config, splits: Splits, kg: KnowledgeGraph | None) -> None:
    """While it is still cheap to stop."""
    if config.profile == "paper" and not Hardware.choose(config.device, "fp32").is_gpu:
        warnings.warn("The paper profile takes days without a GPU. Try the cpu profile.", stacklevel=3)
    if kg is not None:
        grounded_shares(kg, splits["dev"])  # warns if the graph knows few of the questions' words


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
