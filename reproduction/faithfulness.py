"""Do the explanations hold? Each check gives figures with 95% intervals. See docs/faithfulness.md."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch

from lmexplainer.data.questions import Question
from lmexplainer.explain.answered import AnsweredQuestion, log_odds
from lmexplainer.explain.concepts import ChoiceEvidence, measure
from lmexplainer.explain.edits import Deletion, Edit, emptied
from lmexplainer.intervals import wilson
from lmexplainer.knowledge.element_graph import ANSWER, ElementGraph
from lmexplainer.knowledge.graph import KnowledgeGraph
from lmexplainer.knowledge.words import content_words
from lmexplainer.models.gat.layer import GAT
from lmexplainer.storage import progress

from .ecqa import HumanExplanation

Row = dict[str, Any]
SIZES = (0, 1, 3, 5, 10)
TOP = 5


def rankings(
    kg: KnowledgeGraph, answered: AnsweredQuestion, question: Question, choice: int, seed: int
) -> dict[str, list[int]]:
    """The concepts of a choice's graph in six orders.

    "effect" and "attention" are what `explain` shows. The rest order the concepts that "effect" may list,
    which leaves out the choice's own.
    """
    evidence = ChoiceEvidence(kg, answered, choice, question.choices[choice])
    measure(answered, [evidence])
    graph, pool = evidence.graph, np.array(evidence.candidates, int)
    scores = {
        "attention, own concepts left out": evidence.attention,
        "relevance": answered.relevance[choice],
        "degree": np.bincount(graph.edges[:, ::2].ravel(), minlength=len(graph.concepts)),
        "random": np.random.default_rng(seed).random(len(graph.concepts)),
    }
    orders = {"effect": evidence.order_by_effect(), "attention": evidence.order_by_attention()}
    orders |= {name: pool[np.argsort(-score[pool], kind="stable")].tolist() for name, score in scores.items()}
    return {name: graph.concepts[order].tolist() for name, order in orders.items()}


def deletion_checks(
    kg: KnowledgeGraph, all_answered: Sequence[AnsweredQuestion], questions: Sequence[Question]
) -> list[Row]:
    """The fall in the answer's log-odds without the top k concepts, and with nothing else in its graph."""
    falls = defaultdict(list)
    for answered, _, orders in _ranked(kg, all_answered, questions, "deleting"):
        own = set(
            answered.graphs[answered.answer]
            .concepts[answered.graphs[answered.answer].node_types == ANSWER]
            .tolist()
        )
        deletions = {}
        for ranking, order in orders.items():
            for size in SIZES:
                deletions["comprehensiveness", ranking, size] = Deletion(order[:size])
                deletions["sufficiency", ranking, size] = Deletion(
                    answered.concepts - own - set(order[:size])
                )
        logits = answered.logits_after(list(deletions.values()))
        # Sufficiency strips only the answer's graph. Against stripped rivals, any concept would look enough.
        is_sufficiency = np.array([check == "sufficiency" for check, _, _ in deletions])
        is_rival = np.arange(len(answered.logits)) != answered.answer
        after = log_odds(np.where(np.outer(is_sufficiency, is_rival), answered.logits, logits))[
            :, answered.answer
        ]
        for key, fall in zip(deletions, log_odds(answered.logits)[answered.answer] - after, strict=True):
            falls[key].append(fall)
    rows = [summarise(check, ranking, values, size=size) for (check, ranking, size), values in falls.items()]
    ours = falls["comprehensiveness", "effect", TOP]
    for ranking in ("attention", "attention, own concepts left out"):
        rows.append(
            summarise(
                "effect's fall as a multiple of", ranking, ours, falls["comprehensiveness", ranking, TOP], TOP
            )
        )
    return rows


def graph_checks(all_answered: Sequence[AnsweredQuestion], seed: int) -> list[Row]:
    """Accuracy with each graph altered, and what that costs, question by question."""
    generator = np.random.default_rng(seed)
    order = generator.permutation(len(all_answered))
    donor_of = dict(zip(order, np.roll(order, 1), strict=True))  # never the question itself

    def with_shuffled_relations(graphs: Sequence[ElementGraph]) -> list[ElementGraph]:
        shuffled = [replace(graph, edges=graph.edges.copy()) for graph in graphs]
        for graph in shuffled:
            graph.edges[:, 1] = generator.permutation(graph.edges[:, 1])
        return shuffled

    def swapped(donors: Sequence[ElementGraph], graphs: Sequence[ElementGraph]) -> list[ElementGraph]:
        return [replace(donor, context=graph.context) for donor, graph in zip(cycle(donors), graphs)]

    right = defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="altering graphs")):
        edits: dict[str, Edit] = {
            "intact": list,
            "emptied": emptied,
            "swapped": partial(swapped, all_answered[donor_of[index]].graphs),
            "relations shuffled": with_shuffled_relations,
        }
        for name, logits in zip(edits, answered.logits_after(list(edits.values())), strict=True):
            right[name].append(int(logits.argmax() == answered.example.answer))
    costs = {name: np.subtract(right["intact"], values) for name, values in right.items() if name != "intact"}
    return [
        *(share("accuracy", name, values) for name, values in right.items()),
        *(summarise("accuracy lost", name, values) for name, values in costs.items()),
    ]


def random_weights_check(
    kg: KnowledgeGraph, all_answered: Sequence[AnsweredQuestion], questions: Sequence[Question], seed: int
) -> list[Row]:
    """The share of the top 5 that stays there when the GAT's layers get new random weights."""
    scorer = copy.copy(all_answered[0].scorer)
    network = scorer.network
    scorer.network = copy.deepcopy(network, {id(network.encoder): network.encoder})  # the encoder is shared
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        gat = GAT(network.config, scorer.collator.tables.num_relations)  # type: ignore[union-attr]
    scorer.network.set_submodule("reader.gat", gat.to(scorer.hardware.device).eval())

    kept, shown = defaultdict(list), defaultdict(list)
    for index, (answered, question, before) in enumerate(
        _ranked(kg, all_answered, questions, "random weights")
    ):
        after = rankings(
            kg,
            AnsweredQuestion(scorer, answered.example, answered.text),
            question,
            answered.answer,
            index + len(all_answered),
        )
        for ranking in ("effect", "attention", "random"):  # two random orders: the overlap by chance
            kept[ranking].append(len(set(before[ranking][:TOP]) & set(after[ranking][:TOP])))
            shown[ranking].append(len(before[ranking][:TOP]))
    return [summarise("top 5 kept under random weights", name, kept[name], shown[name]) for name in kept]


def human_agreement(
    kg: KnowledgeGraph,
    all_answered: Sequence[AnsweredQuestion],
    questions: Sequence[Question],
    ecqa: Mapping[str, HumanExplanation],
) -> list[Row]:
    """The share of top-5 concepts with a content word that is in ECQA's text and not in the question."""
    agreeing, shown = defaultdict(list), defaultdict(list)
    for _, question, orders in _ranked(kg, all_answered, questions, "comparing with ECQA"):
        given = content_words(" ".join([question.text, *question.choices]))
        new_words = content_words(ecqa[question.id].explanation) - given
        for ranking, order in orders.items():
            agreeing[ranking].append(sum(bool(content_words(kg.concept(c)) & new_words) for c in order[:TOP]))
            shown[ranking].append(len(order[:TOP]))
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


def _ranked(
    kg: KnowledgeGraph, all_answered: Sequence[AnsweredQuestion], questions: Sequence[Question], doing: str
) -> Iterator[tuple[AnsweredQuestion, Question, dict[str, list[int]]]]:
    for index, (answered, question) in enumerate(
        zip(progress(all_answered, desc=doing), questions, strict=True)
    ):
        yield answered, question, rankings(kg, answered, question, answered.answer, seed=index)
