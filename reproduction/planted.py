"""A task whose true reason is known: each answer follows from one fact that we add to the graph.

A question asks where a made-up thing is, among five real places. Its real words bring dozens of other
concepts into the graphs, and these compete with the planted fact for the top of the ranking.
"""

from collections import defaultdict

import numpy as np

from lmexplainer.data.questions import Question
from lmexplainer.knowledge.editing import edit_graph
from lmexplainer.knowledge.graph import KnowledgeGraph
from lmexplainer.models.gat.model import GraphModel
from lmexplainer.progress import progress

from .answered import Answered, answer_all
from .faithfulness import Row, rankings, share

_RELATION = "AtLocation"
_PEOPLE = ("teacher", "doctor", "farmer", "child", "student", "driver", "singer", "baker")
_OCCASIONS = ("eating breakfast", "reading a book", "a long walk", "playing football", "washing the car")
_COMMON_PLACES = 60


def planted_task(kg: KnowledgeGraph, count: int, seed: int) -> tuple[KnowledgeGraph, list[Question]]:
    """`kg` with one more fact for each question. A question's id is its made-up word."""
    generator = np.random.default_rng(seed)
    tails = kg.tail[kg.relation == kg.relations.index(_RELATION)]
    places = [
        kg.concept(concept) for concept in np.argsort(-np.bincount(tails), kind="stable")[:_COMMON_PLACES]
    ]
    questions: dict[str, Question] = {}
    while len(questions) < count:
        word = "".join(generator.choice(list(letters)) for letters in ["bdfgkmptvz", "aeiou"] * 3) + "k"
        text = (
            f"After {generator.choice(_OCCASIONS)}, where would a {generator.choice(_PEOPLE)} find a {word}?"
        )
        if not kg.find(word):
            choices = generator.choice(places, 5, replace=False).tolist()
            questions[word] = Question(word, text, choices, int(generator.integers(5)))
    facts = [(word, _RELATION, one.choices[one.answer or 0]) for word, one in questions.items()]
    return edit_graph(kg, add=facts), list(questions.values())


def planted_check(model: GraphModel, count: int, seed: int) -> list[Row]:
    """How often the planted fact comes first. The model is not trained on this task."""
    kg = model.kg
    if kg is None or _RELATION not in kg.relations:
        return []
    planted_kg, questions = planted_task(kg, count, seed)
    all_answered = answer_all(model.with_graph(planted_kg), questions)
    is_right, is_decided, is_first = [], [], defaultdict(list)
    for index, answered in enumerate(progress(all_answered, desc="planted facts")):
        question = answered.question
        (word,) = planted_kg.find(question.id)
        # Only the planted fact names the word, so in the original graph the question grounds without it.
        unplanted = Answered(model, question, model.builder.example(question), answered.text)
        is_right.append(answered.answer == question.answer)
        is_decided.append(is_right[-1] and unplanted.answer != question.answer)
        for ranking, order in rankings(answered, index).items():
            is_first[ranking].append(is_right[-1] and order[:1] == [word])
    rows = [
        share("planted task", "answered right", is_right),
        share("planted task", "right only with the fact", is_decided),
    ]
    subsets = {"all": [True] * count, "answered right": is_right, "decided by it": is_decided}
    for subset, is_in in subsets.items():
        if any(is_in):
            check = f"planted fact first: {subset}"
            rows += [share(check, name, np.array(first)[is_in]) for name, first in is_first.items()]
    return rows
