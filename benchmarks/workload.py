"""The real questions and graphs that the benchmarks share."""

import numpy as np

from lmexplainer import Config, KnowledgeGraph, Question
from lmexplainer.data.datasets import load_dataset
from lmexplainer.model.batch import Example
from lmexplainer.preparation import Preparation


def some_questions(count: int) -> list[Question]:
    """The first `count` of IHtrain in one fixed random order."""
    train = load_dataset("csqa")["train"]
    return [train[index] for index in np.random.default_rng(0).permutation(len(train))[:count]]


def prepared(
    kg: str, count: int, profile: str = "cpu", **settings: object
) -> tuple[Preparation, list[Example]]:
    config = Config.from_profile(profile, device="cpu", **settings)
    preparation = Preparation(config, KnowledgeGraph.load(kg) if config.uses_graph else None)
    return preparation, preparation.examples(some_questions(count))
