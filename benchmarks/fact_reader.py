"""Search for the fact reader's settings with a small encoder, try a denser graph, or score a finished model.

The figures go into results/fact_reader.json. docs/fact-reader.md describes them.
"""

import argparse
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lmexplainer as lx
from lmexplainer.config import MINILM
from lmexplainer.data.datasets import load_dataset
from lmexplainer.explain.answerer import Answerer
from lmexplainer.storage import data_dir
from lmexplainer.training.record import Run
from reproduction.planted import planted_check
from reproduction.reading import reading_checks
from reproduction.stand_in import write_questions

from .measuring import Figures, record
from .workload import some_questions

RESULTS = Path(__file__).parents[1] / "results" / "fact_reader.json"
SMALL = {"encoder": MINILM, "encoder_lr": 1e-4, "max_nodes": 32, "gat_dim": 64, "also_train_on": ""}
PLAIN = {"model": "lmexplainer", "reading_questions": 0, "thinned_share": 0}
MIXED = {"model": "fact_reader", "reading_questions": 3000, "thinned_share": 0.3}
SHORT = MIXED | {"short_paths_first": True}
TRIALS: dict[str, dict[str, Any]] = {
    "LMExplainer": PLAIN,
    "gate and mixture": MIXED,
    "three times the generated questions": SHORT | {"reading_questions": 9000},
    "the same without thinning": SHORT | {"reading_questions": 9000, "thinned_share": 0},
    "the same with lone facts": SHORT | {"reading_questions": 9000, "lone_fact_share": 0.3},
}
CHOSEN = "three times the generated questions"
# The share of ConceptNet 5.7's English triples that the partial graph has: the middle of each known range.
SHARES = {
    0.97: "AtLocation UsedFor Causes CausesDesire HasSubevent HasPrerequisite MotivatedByGoal Antonym "
    "Desires MannerOf",
    0.78: "CapableOf PartOf HasProperty HasA ReceivesAction MadeOf SimilarTo",
    0.34: "IsA RelatedTo",
    0.05: "HasContext Synonym",
}
OTHER_FILES = {"ARC-Challenge dev": "ARC-Challenge-Dev.jsonl", "QASC dev": "qasc-dev.jsonl"}
FOR_TUNING = ("IHdev", "OpenBookQA dev", "IHdev with the sample graph")
MEASURES = ("reading", *FOR_TUNING, "IHdev with a negation", *OTHER_FILES)
_NEGATED = re.compile(r"\b(not|never|cannot|unlikely)\b|n't")


def trial(name: str, kg: lx.KnowledgeGraph, output_dir: Path) -> Figures:
    """Scored on dev alone."""
    explainer = lx.Explainer.load(small_run(name, kg, output_dir))
    figures: Figures = {"settings": explainer.run.config.identity(), **reading(explainer, "dev")}
    # Other questions than those of the faithfulness study, whose seed is 0.
    right, *_ = planted_check(Answerer(explainer.run, kg), 300, seed=1)
    figures["follows a planted fact"] = [right["value"], right["low"], right["high"]]
    return figures | {name: worth(explainer, name) for name in FOR_TUNING}


def small_run(name: str, kg: lx.KnowledgeGraph, output_dir: Path) -> Run:
    """Train on 3,000 CommonsenseQA and 1,500 OpenBookQA questions."""
    folder, csqa = output_dir / "search", some_questions(3050)
    obqa = load_dataset("obqa")["train"]
    some_obqa = [obqa[index] for index in np.random.default_rng(0).permutation(len(obqa))[:1500]]
    write_questions(csqa[:3000] + some_obqa, folder / "train.jsonl")
    write_questions(load_dataset("csqa")["dev"], folder / "dev.jsonl")
    write_questions(csqa[3000:], folder / "test.jsonl")  # a run needs one, and this is no benchmark's
    settings = SMALL | TRIALS[name]
    return lx.train(lx.Config.from_profile("cpu", dataset=folder, kg=kg, output_dir=output_dir, **settings))


def density(name: str, kg: lx.KnowledgeGraph, output_dir: Path) -> Figures:
    """Train on a thinned copy of `kg`. Does the model lose anything when it is then given all of `kg`?"""
    thin = thinned_copy(kg)
    run = small_run(name, thin, output_dir)
    with_thin, with_whole = (lx.Explainer.load(run, kg=graph) for graph in (thin, kg))
    figures: Figures = {"settings": run.config.identity(), "triples of the copy": thin.num_edges}
    for title, dataset in (("IHdev", "csqa"), ("OpenBookQA dev", "obqa")):
        questions = load_dataset(dataset)["dev"]
        change = lx.compare(with_thin.evaluate(questions), with_whole.evaluate(questions))
        figures[title] = {
            "with the copy": change.first.accuracy,
            "with the whole": change.second.accuracy,
            "change": [change.difference, *change.interval],
        }
    return figures


def thinned_copy(kg: lx.KnowledgeGraph) -> lx.KnowledgeGraph:
    """It is to `kg` as the partial graph is to ConceptNet. A relation whose share is unknown stays whole."""
    share_of = {relation: share for share, names in SHARES.items() for relation in names.split()}
    shares = np.array([share_of.get(relation, 1.0) for relation in kg.relations])[kg.relation]
    kept = np.flatnonzero(np.random.default_rng(0).random(kg.num_edges) < shares)
    triples = pd.DataFrame(map(kg.triple, kept), columns=["head", "relation", "tail"])
    return lx.KnowledgeGraph.load(triples.assign(weight=kg.weight[kept]))


def reading(explainer: lx.Explainer, split: str) -> Figures:
    """The share of each kind of generated question that is answered rightly, with its 95% interval."""
    rows = reading_checks(Answerer(explainer.run, explainer.kg), 100, split)
    figures: Figures = {row["check"]: {} for row in rows}
    for row in rows:
        figures[row["check"]][row["variant"]] = [row["value"], row["low"], row["high"]]
    return figures


def worth(explainer: lx.Explainer, name: str) -> Figures:
    """Accuracy on one set of real questions, and how much of it the graph gives."""
    if name in OTHER_FILES:
        questions = lx.read_questions(data_dir() / "other" / OTHER_FILES[name])
    else:
        questions = load_dataset("obqa" if name == "OpenBookQA dev" else "csqa")["dev"]
    if name == "IHdev with a negation":
        questions = [question for question in questions if _NEGATED.search(question.text)]
    if name == "IHdev with the sample graph":
        explainer = lx.Explainer.load(explainer.run, kg="sample")
    scores = explainer.evaluate(questions)
    return {
        "questions": len(scores.rows),
        "accuracy": [scores.accuracy, *scores.interval],
        "graph's worth": list(scores.graph_gain[:3]),
    }


def name_of(config: lx.Config) -> str:
    """What a scored model is recorded as."""
    name = f"{config.model}, {Path(config.encoder).name}, seed {config.seed}"
    if config.start_share:
        return f"{name}, continued and blended"
    return f"{name}, continued" if config.start_from else name


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fact_reader", description=__doc__)
    parser.add_argument("action", choices=["search", "density", "score"])
    parser.add_argument(
        "names",
        nargs="*",
        help="trials (default: all; for density, the chosen one) or runs (the bundled one)",
    )
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=MEASURES, help="what to score")
    parser.add_argument("--kg", default="conceptnet")
    parser.add_argument("--output-dir", type=Path, default=Path("outputs"))
    options = parser.parse_args()
    kg = lx.KnowledgeGraph.load(options.kg)
    warnings.filterwarnings("ignore", "On these .* chance|The graph is hurting")  # those are results here
    if options.action == "search":
        for name in options.names or TRIALS:
            record(f"search: {name}", trial(name, kg, options.output_dir) | {"graph": kg.name}, RESULTS)
    elif options.action == "density":
        for name in options.names or [CHOSEN]:
            record(f"density: {name}", density(name, kg, options.output_dir) | {"graph": kg.name}, RESULTS)
    else:
        for path in options.names or [None]:
            explainer = lx.Explainer.load(path, kg=kg)
            name = name_of(explainer.run.config)
            for measure in options.measures:  # each takes minutes, so each is kept as it ends
                figures = reading(explainer, "test") if measure == "reading" else worth(explainer, measure)
                record(f"{name}: {measure}", figures | {"graph": kg.name}, RESULTS)


if __name__ == "__main__":
    main()
