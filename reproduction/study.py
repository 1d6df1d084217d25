"""Run every faithfulness check on a trained run, and keep the result beside it."""

import json
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lmexplainer.data.questions import Question
from lmexplainer.models.gat.reader import reader_class
from lmexplainer.storage import locked, replacing
from lmexplainer.training.loading import open_run
from lmexplainer.training.record import FAITHFULNESS, Run
from reproduction.controls import commonsense_qa_concepts

from . import faithfulness
from .answered import Answered, answer_all
from .ecqa import load_ecqa
from .fact_checks import fact_checks
from .planted import planted_check

FORMAT_VERSION = 1
_CHECKS_VERSION = 3  # raised when a check changes what it measures, so that stored figures are not reused


def study_faithfulness(
    run: Run, dev: Sequence[Question], questions: int = 300, seed: int = 0
) -> pd.DataFrame:
    """Check rankings on `questions` of the run's `dev` split, accuracy on all. Finished checks are kept."""
    run.require_known_method()
    if not (reader := reader_class(run.config.model)) or not reader.supports.gat_checks:
        raise ValueError(
            f"These checks need LMExplainer's graph attention network, which {run.config.model} lacks."
        )
    model = open_run(run)
    answered: dict[int, Answered] = {}

    def subset(indices: Sequence[int]) -> list[Answered]:
        if new := [index for index in indices if index not in answered]:
            answered.update(zip(new, answer_all(model, [dev[index] for index in new]), strict=True))
        return [answered[index] for index in indices]

    def of_facts() -> list[faithfulness.Row]:
        concepts = commonsense_qa_concepts() if run.config.dataset == "csqa" else {}
        return fact_checks(subset(shuffled[:questions]), concepts, seed)

    def against_ecqa() -> list[faithfulness.Row]:
        ecqa = load_ecqa() if run.config.dataset == "csqa" else {}
        with_rows = [index for index in shuffled if dev[index].id in ecqa][:questions]
        return faithfulness.human_agreement(subset(with_rows), ecqa)

    shuffled = np.random.default_rng(seed).permutation(len(dev)).tolist()
    checks: dict[str, Callable[[], list[faithfulness.Row]]] = {
        "deletion": lambda: faithfulness.deletion_checks(subset(shuffled[:questions])),
        "graph": lambda: faithfulness.graph_checks(subset(range(len(dev))), seed),
        "random weights": lambda: faithfulness.random_weights_check(subset(shuffled[:questions]), seed),
        "planted": lambda: planted_check(model, min(questions, len(dev)), seed),
        "ecqa": against_ecqa,
        "facts": of_facts,
    }
    path = run.path / FAITHFULNESS
    settings = {"questions": questions, "seed": seed, "version": _CHECKS_VERSION}
    with locked(path):
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        done = stored["checks"] if stored.get("settings") == settings else {}
        for name in (name for name in checks if name not in done):
            done[name] = checks[name]()
            with replacing(path) as partial:
                contents = {"format_version": FORMAT_VERSION, "settings": settings, "checks": done}
                partial.write_text(json.dumps(contents, indent=1) + "\n")
    return load_study(run)


def load_study(run: Run) -> pd.DataFrame:
    """A row for each figure: check, variant, concepts, value, low, high, questions."""
    checks = json.loads((run.path / FAITHFULNESS).read_bytes())["checks"]
    return pd.DataFrame([row for rows in checks.values() for row in rows])
