"""3-hop retrieval with adjacency, against networkx."""

from collections.abc import Callable

import networkx as nx
import numpy as np

from lmexplainer import Config, KnowledgeGraph
from lmexplainer.knowledge.retrieval import Retriever
from lmexplainer.knowledge.search import PathSearch

from .measuring import Figures, race, seconds
from .workload import some_questions

Subgraph = tuple[set[int], set[int]]  # concepts and triples
HUBS = ("Which person would plant water in a house, with food, for an animal?", ["person", "plant", "water"])


def as_networkx(kg: KnowledgeGraph) -> nx.MultiGraph:
    graph = nx.MultiGraph()
    graph.add_nodes_from(range(kg.num_nodes))
    for triple, (head, tail) in enumerate(zip(kg.head.tolist(), kg.tail.tolist(), strict=True)):
        graph.add_edge(head, tail, key=triple)
    return graph


def plain_retrieval(
    graph: nx.MultiGraph, question: np.ndarray, answer: np.ndarray, hops: int = 3
) -> Subgraph:
    """The definition: the ends, the concepts inside short paths between them, and their triples."""
    ends = {*question.tolist(), *answer.tolist()}
    near_question = {node for end in question.tolist() for node in graph[end]} - ends
    near_answer = {node for end in answer.tolist() for node in graph[end]} - ends
    concepts = ends | (near_question & near_answer if hops >= 2 else set())
    if hops >= 3:
        for first in near_question:
            for second in graph[first]:
                if second in near_answer:
                    concepts |= {first, second}
    return concepts, {triple for _, _, triple in graph.subgraph(concepts).edges(keys=True)}


def our_retrieval(
    search: PathSearch, question: np.ndarray, answer: np.ndarray, hops: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    concepts = np.concatenate([question, answer, search.between(question, answer, hops)[0]])
    return concepts, search.triples_among(concepts)[:, 1]


def run(source: str) -> Figures:
    kg = KnowledgeGraph.load(source)
    retriever, graph = Retriever(kg, Config.from_profile("paper")), as_networkx(kg)

    def choices_of(prompts: list[tuple[str, list[str]]]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return [
            (*ends, element_graph.context)
            for prompt in prompts
            for ends, element_graph in zip(
                retriever.ground(*prompt), retriever.retrieve(*prompt), strict=True
            )
        ]

    def milliseconds(choices: list, *steps: Callable) -> list[float]:
        times = race(
            {step: lambda step=step: [step(*choice) for choice in choices] for step in steps}, rounds=5
        )
        return [1000 * time / len(choices) for time in times.values()]

    def search(question: np.ndarray, answer: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return our_retrieval(retriever.search, question, answer)

    choices = choices_of([(question.text, question.choices) for question in some_questions(30)])
    expected: list[Subgraph] = []
    baseline = (
        1000
        * seconds(lambda: expected.extend(plain_retrieval(graph, *c[:2]) for c in choices))
        / len(choices)
    )
    if expected != [tuple(set(part.tolist()) for part in search(*choice)) for choice in choices]:
        raise AssertionError("our subgraphs differ from networkx's")
    ours, whole = milliseconds(choices, search, retriever.element_graph)
    hubs = choices_of([HUBS])
    hub_search, hub_whole = milliseconds(hubs, search, retriever.element_graph)
    return {
        "speedup": baseline / ours,
        "choices": len(choices),
        "mean_concepts": np.mean([len(concepts) for concepts, _ in expected]),
        "mean_triples": np.mean([len(triples) for _, triples in expected]),
        "networkx_ms": baseline,
        "ours_ms": ours,
        "with_scoring_and_pruning_ms": whole,
        "hubs": {
            "mean_concepts": np.mean([len(search(*choice)[0]) for choice in hubs]),
            "ours_ms": hub_search,
            "with_scoring_and_pruning_ms": hub_whole,
        },
    }
