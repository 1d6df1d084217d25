"""The figures of the model card: the bundled model on IHdev, against its run and with the sample graph."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from lmexplainer.bundled import BUNDLED
from lmexplainer.data.datasets import load_dataset
from lmexplainer.training.loading import open_run
from lmexplainer.training.record import PREDICTIONS, Run
from reproduction.answered import Answered, answer_all
from reproduction.published import bundled_run

from .measuring import Figures


def run(kg: str) -> Figures:
    dev = load_dataset("csqa")["dev"]
    answers = [question.answer for question in dev]
    bundled = Run.load(BUNDLED)
    model, with_sample = open_run(bundled, kg), open_run(bundled, "sample")
    cases = answer_all(model, dev)
    found = np.array([softmax(case.whole_logits) for case in cases])
    sample_answers = [
        Answered(with_sample, question, with_sample.builder.example(question), case.text).answer
        for question, case in zip(dev, cases, strict=True)
    ]

    published = bundled_run()
    stored = (
        pd.read_csv(published.path / PREDICTIONS).query("split == 'dev'").filter(regex=r"^p\d").to_numpy()
    )
    differences = np.abs(found - stored).max(1)
    return {
        "dev_accuracy": np.mean(found.argmax(1) == answers),
        "dev_accuracy_with_the_sample_graph": np.mean(np.equal(sample_answers, answers)),
        "answers_unlike_the_runs": int((found.argmax(1) != stored.argmax(1)).sum()),
        "probability_difference": {"median": np.median(differences), "largest": differences.max()},
    }
