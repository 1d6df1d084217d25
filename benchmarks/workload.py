"""The real questions and graphs that the benchmarks share."""

import numpy as np

from lmexplainer import Config, KnowledgeGraph, Question
from lmexplainer.data.datasets import load_dataset
from lmexplainer.models.gat.batch import Example
from lmexplainer.models.gat.inputs import InputBuilder


def some_questions(count: int) -> list[Question]:
    """The first `count` of IHtrain in one fixed random order."""
    train = load_dataset("csqa")["train"]
    return [train[index] for index in np.random.default_rng(0).permutation(len(train))[:count]]


def prepared(
    kg: str, count: int, profile: str = "cpu", **settings: object
) -> tuple[InputBuilder, list[Example]]:
    config = Config.from_profile(profile, device="cpu", **settings)
    builder = InputBuilder(config, KnowledgeGraph.load(kg) if config.uses_graph else None)
    return builder, builder.examples(some_questions(count))


def some_dev_questions(count: int) -> list[Question]:
    """The first `count` of IHdev, in the order of the faithfulness study."""
    dev = load_dataset("csqa")["dev"]
    return [dev[index] for index in np.random.default_rng(0).permutation(len(dev))[:count]]
