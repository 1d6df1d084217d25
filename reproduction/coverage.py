"""How much a knowledge graph knows of a set of questions, before any model is trained."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import pandas as pd

from lmexplainer.data.questions import Question
from lmexplainer.knowledge.graph import KnowledgeGraph
from lmexplainer.knowledge.grounding import ground_choice

from .controls import has_direct_fact


def coverage(kg: KnowledgeGraph, questions: Sequence[Question]) -> dict[str, float]:
    """Shares of the choices. A direct fact is one triple between the question and a choice."""
    right: list[bool] = []
    wrong: list[bool] = []
    for question in questions:
        for choice, is_linked in enumerate(has_direct_fact(kg, question)):
            (right if choice == question.answer else wrong).append(is_linked)
    choices = [choice for question in questions for choice in question.choices]
    return {
        "choices that name a concept": fmean(bool(ground_choice(kg, choice)) for choice in choices),
        "right choices with a direct fact": fmean(right),
        "wrong choices with a direct fact": fmean(wrong),
    }


def coverage_table(by_dataset: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(by_dataset).T.map("{:.0%}".format)
