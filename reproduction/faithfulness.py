"""Do the reason-elements hold? Each check gives figures with 95% intervals. Notebook 05 explains them."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import torch

from lmexplainer.explain.concepts import ChoiceConcepts
from lmexplainer.explain.odds import log_odds
from lmexplainer.intervals import wilson
from lmexplainer.knowledge.element_graph import ANSWER, ElementGraph
from lmexplainer.knowledge.words import STOP_WORDS, lemma, name_key
from lmexplainer.models.gat.evidence import Graphs, emptied
from lmexplainer.models.gat.layer import GAT
from lmexplainer.models.gat.model import GraphModel
from lmexplainer.progress import progress

from .answered import Answered
from .ecqa import HumanExplanation

Row = dict[str, Any]
SIZES = (0, 1, 3, 5, 10)
TOP = 5


def rankings(answered: Answered, seed: int) -> dict[str, list[int]]:
    """The top concepts of the answer's graph, in six orders.

    "effect" and "attention" are what `explain` shows. The rest order the concepts that "effect" may list,
    which leaves out the choice's own.
    """
    concepts, top = ChoiceConcepts(answered, answered.answer), max(SIZES)
    graph, pool = concepts.graph, np.array(concepts.candidates, int)
    shown = {"effect": concepts.by_effect(top), "attention": concepts.by_attention(top)}
    orders = {name: [concepts.names.index(one.concept) for one in listed] for name, listed in shown.items()}
    scores = {
        "attention, own concepts left out": concepts.attention,
        "relevance": answered.relevance,
        "degree": np.bincount(graph.edges[:, ::2].ravel(), minlength=len(graph.concepts)),
        "random": np.random.default_rng(seed).random(len(graph.concepts)),
    }
    for name, score in scores.items():
        orders[name] = pool[np.argsort(-score[pool], kind="stable")][:top].tolist()
    return {name: graph.concepts[order].tolist() for name, order in orders.items()}


def deletion_checks(all_answered: Sequence[Answered]) -> list[Row]:
    """The fall in the answer's log-odds without the top k concepts, and with nothing else in its graph."""
    falls = defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="deleting")):
        trials: dict[tuple[str, str, int], Graphs] = {}
        for ranking, order in rankings(answered, seed=index).items():
            for size in SIZES:
                top = order[:size]
                trials["comprehensiveness", ranking, size] = [g.without(top) for g in answered.graphs]
                trials["sufficiency", ranking, size] = _keeping_only(top, answered)
        before = log_odds(answered.whole_logits)[answered.answer]
        after = log_odds(answered.logits_with(list(trials.values())))[:, answered.answer]
        for key, fall in zip(trials, before - after, strict=True):
            falls[key].append(fall)
    rows = [summarise(check, ranking, values, size=size) for (check, ranking, size), values in falls.items()]
    ours = falls["comprehensiveness", "effect", TOP]
    for ranking in ("attention", "attention, own concepts left out"):
        theirs = falls["comprehensiveness", ranking, TOP]
        rows.append(summarise("effect's fall as a multiple of", ranking, ours, theirs, TOP))
    return rows


def _keeping_only(concepts: list[int], answered: Answered) -> Graphs:
    """Only the answer's graph is stripped. Against stripped rivals, any concept would look enough."""
    graphs = list(answered.graphs)
    graph = graphs[answered.answer]
    graphs[answered.answer] = graph.keeping(np.isin(graph.concepts, concepts) | (graph.node_types == ANSWER))
    return graphs


def graph_checks(all_answered: Sequence[Answered], seed: int) -> list[Row]:
    """Accuracy with each graph altered, and what that costs, question by question."""
    generator = np.random.default_rng(seed)
    order = generator.permutation(len(all_answered))
    donor_of = dict(zip(order, np.roll(order, 1), strict=True))  # never the question itself

    def with_shuffled_relations(graph: ElementGraph) -> ElementGraph:
        edges = graph.edges.copy()
        edges[:, 1] = generator.permutation(edges[:, 1])
        return replace(graph, edges=edges)

    right = defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="altering graphs")):
        graphs, donors = answered.graphs, cycle(all_answered[donor_of[index]].graphs)
        trials = {
            "intact": graphs,
            "emptied": emptied(graphs),
            "swapped": [replace(next(donors), context=graph.context) for graph in graphs],
            "relations shuffled": [with_shuffled_relations(graph) for graph in graphs],
        }
        for name, logits in zip(trials, answered.logits_with(list(trials.values())), strict=True):
            right[name].append(int(logits.argmax() == answered.question.answer))
    costs = {name: np.subtract(right["intact"], values) for name, values in right.items() if name != "intact"}
    return [
        *(share("accuracy", name, values) for name, values in right.items()),
        *(summarise("accuracy lost", name, values) for name, values in costs.items()),
    ]


def random_weights_check(all_answered: Sequence[Answered], seed: int) -> list[Row]:
    """The share of the top 5 that stays there when the GAT's layers get new random weights."""
    untrained = _with_random_gat(all_answered[0].model, seed)
    kept, shown = defaultdict(list), defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="random weights")):
        again = Answered(untrained, answered.question, answered.example, answered.text)
        again.answer = answered.answer  # both rank the concepts of one graph
        before, after = rankings(answered, index), rankings(again, index + len(all_answered))
        for ranking in ("effect", "attention", "random"):  # two random orders: the overlap by chance
            kept[ranking].append(len(set(before[ranking][:TOP]) & set(after[ranking][:TOP])))
            shown[ranking].append(len(before[ranking][:TOP]))
    return [summarise("top 5 kept under random weights", name, kept[name], shown[name]) for name in kept]


def _with_random_gat(model: GraphModel, seed: int) -> GraphModel:
    network, other = model.network, copy.copy(model)
    other.network = copy.deepcopy(network, {id(network.encoder): network.encoder})  # the encoder is shared
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        gat = GAT(network.config, len(model.builder.relations))
    other.network.set_submodule("reader.gat", gat.to(next(network.parameters()).device).eval())
    return other


def human_agreement(all_answered: Sequence[Answered], ecqa: Mapping[str, HumanExplanation]) -> list[Row]:
    """The share of top-5 concepts with a content word that is in ECQA's text and not in the question."""
    agreeing, shown = defaultdict(list), defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="comparing with ECQA")):
        question = answered.question
        given = content_words(" ".join([question.text, *question.choices]))
        new_words = content_words(ecqa[question.id].explanation) - given
        for ranking, order in rankings(answered, seed=index).items():
            names = [answered.kg.concept(concept) for concept in order[:TOP]]
            agreeing[ranking].append(sum(bool(content_words(name) & new_words) for name in names))
            shown[ranking].append(len(names))
    return [summarise("agreement with ECQA", name, agreeing[name], shown[name]) for name in agreeing]


def summarise(check: str, variant: str, values: Any, totals: Any = None, size: int | None = None) -> Row:
    """sum(values) / sum(totals), by default a mean, with an interval from resampling the questions."""
    values = np.asarray(values, float)
    totals = np.ones_like(values) if totals is None else np.asarray(totals, float)
    draws = np.random.default_rng(0).integers(len(values), size=(2000, len(values)))
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.nanquantile(values[draws].sum(1) / totals[draws].sum(1), [0.025, 0.975])
        value = values.sum() / totals.sum()
    return figure_row(check, variant, (value, low, high), len(values), size)


def share(check: str, variant: str, marks: Any) -> Row:
    """The share of questions that are marked true, with Wilson's interval."""
    low, high = wilson(int(np.sum(marks)), len(marks))
    return figure_row(check, variant, (np.mean(marks), low, high), len(marks))


def figure_row(
    check: str, variant: str, figures: Sequence[Any], questions: int, size: int | None = None
) -> Row:
    value, low, high = (round(float(figure), 4) for figure in figures)
    place = {"check": check, "variant": variant, "concepts": size}
    return {**place, "value": value, "low": low, "high": high, "questions": questions}


def content_words(text: str) -> set[str]:
    """Base forms, without stop words."""
    return {lemma(word) for word in name_key(text).split() if word not in STOP_WORDS} - STOP_WORDS
