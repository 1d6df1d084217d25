"""Does a model read its facts, or only count them? See docs/fact-reader.md."""

import json

import pandas as pd

from lmexplainer.explain.answerer import Answerer
from lmexplainer.knowledge.editing import edit_graph
from lmexplainer.knowledge.graph import KnowledgeGraph

from .faithfulness import Row, share
from .published import RESULTS
from .reading_questions import KINDS, reading_questions

ALONE, IN_THE_GRAPH = "reading: made-up things alone", "reading: facts added to the graph"


def reading_checks(answerer: Answerer, each: int, split: str = "test") -> list[Row]:
    """The share answered rightly, of `each` questions of every kind, in two settings.

    First the made-up facts are the whole graph. Then they are added to the model's own graph, as
    `with_facts` adds them, and the questions hold real words, which bring other facts along.
    """
    rows = []
    for check, kg in ((ALONE, None), (IN_THE_GRAPH, answerer.kg)):
        written = reading_questions(each * len(KINDS), split, kg)
        facts = [fact for one in written for fact in one.facts]
        reader = answerer.with_edited_graph(edit_graph(kg, add=facts) if kg else KnowledgeGraph.load(facts))
        logits = reader.logits_with_and_without_graphs([one.question for one in written])
        for kind in KINDS:
            pairs = [pair for pair in zip(written, logits, strict=True) if pair[0].kind == kind]
            is_right = [with_graph.argmax() == one.question.answer for one, (with_graph, _) in pairs]
            rows.append(share(check, kind, is_right))
    return rows


def published_reading() -> pd.DataFrame:
    """The recorded models on the test phrasings, in percent with 95% intervals."""
    columns = {}
    for name, figures in json.loads((RESULTS / "fact_reader.json").read_bytes()).items():
        model, _, measure = name.partition(": ")
        if measure == "reading":
            columns[model] = {
                (check.removeprefix("reading: "), kind): "{:.0%} ({:.0%} to {:.0%})".format(*interval)
                for check in (ALONE, IN_THE_GRAPH)
                for kind, interval in figures[check].items()
            }
    return pd.DataFrame(columns)
