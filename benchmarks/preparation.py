"""From raw files to cached graphs, and how that grows with the questions and the edges."""

from pathlib import Path

import numpy as np
import pandas as pd

from lmexplainer import Config, KnowledgeGraph
from lmexplainer.data.datasets import load_dataset
from lmexplainer.knowledge.retrieval import Retriever
from lmexplainer.models.gat.inputs import InputBuilder

from .measuring import Figures, empty_cache, in_new_process, race, seconds
from .retrieval import our_retrieval
from .workload import some_questions


def run(kg: str) -> Figures:
    with empty_cache():
        return {state: in_new_process(_prepare_everything, kg) for state in ("cold", "cached")}


def _prepare_everything(kg: str) -> Figures:
    def work() -> None:
        builder = InputBuilder(Config(), KnowledgeGraph.load(kg))
        for questions in load_dataset("csqa").values():
            builder.examples(questions)

    return {"seconds": seconds(work)}


def scaling(kg: str) -> Figures:
    questions = {str(count): in_new_process(_retrieve, kg, count) for count in (200, 2000)}
    graph, edges = KnowledgeGraph.load(kg), {}
    with empty_cache() as folder:
        graph.save(Path(folder, "whole.parquet"))
        whole = pd.read_parquet(Path(folder, "whole.parquet"))
        for share in (0.1, 1.0):
            part, path = whole.sample(frac=share, random_state=0), Path(folder, f"{share}.csv")
            part.to_csv(path, index=False)
            edges[str(len(part))] = in_new_process(_compile_and_search, path)
    return {"questions": questions, "edges": edges}


def _retrieve(kg: str, count: int) -> Figures:
    """Concepts' vectors are cached, as they are shared by all questions; the graphs themselves are not."""
    prompts = [(question.text, question.choices) for question in some_questions(count)]
    Retriever(KnowledgeGraph.load(kg), Config())._retrieve_all(prompts)  # fills the cache of vectors
    retriever = Retriever(KnowledgeGraph.load(kg), Config())
    retriever.retrieve(*prompts[0])
    with empty_cache():
        return {"seconds": seconds(lambda: retriever.retrieve_cached(prompts))}


def _compile_and_search(path: Path) -> Figures:
    compiling = seconds(lambda: KnowledgeGraph.load(path))
    retriever = Retriever(KnowledgeGraph.load(path), Config())
    ends = [
        pair for question in some_questions(100) for pair in retriever.ground(question.text, question.choices)
    ]
    found = np.mean([len(our_retrieval(retriever.search, *pair)[0]) for pair in ends])
    search = race({"all": lambda: [our_retrieval(retriever.search, *pair) for pair in ends]})["all"]
    return {"compile_seconds": compiling, "search_ms": 1000 * search / len(ends), "mean_concepts": found}
