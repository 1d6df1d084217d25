"""What notebook 01 shows of the real data: how often the graph links a question to its choices."""

from lmexplainer import KnowledgeGraph
from lmexplainer.config import BENCHMARKS
from lmexplainer.data.datasets import load_dataset
from reproduction.coverage import coverage

from .measuring import Figures


def run(kg: str) -> Figures:
    graph = KnowledgeGraph.load(kg)
    shares = {name: coverage(graph, load_dataset(name)["dev"]) for name in BENCHMARKS}
    return shares | {"relations": dict(graph.relation_counts)}
