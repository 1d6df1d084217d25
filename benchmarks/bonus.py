"""The control that needs no training: each published language model, plus a fixed bonus for a direct fact."""

from pathlib import Path

from lmexplainer import KnowledgeGraph
from lmexplainer.data.datasets import load_dataset
from reproduction.controls import fixed_bonus
from reproduction.published import RESULTS, runs_in

from .measuring import Figures


def run(kg: str) -> Figures:
    graph, splits = KnowledgeGraph.load(kg), load_dataset("csqa")
    return {
        Path(one.config.encoder).name: fixed_bonus(one, graph, splits)
        for one in runs_in(RESULTS)
        if (one.config.dataset, one.config.model, one.config.seed) == ("csqa", "lm_only", 0)
    }
