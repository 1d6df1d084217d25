"""A user's questions with their explanations, as a table and as files."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..data.delimited import inert
from ..data.questions import Question
from ..narrate.explanation import Explanation
from ..storage import replacing


def answers_table(questions: Sequence[Question], explanations: Sequence[Explanation]) -> pd.DataFrame:
    """A row for each question. `answer` and `right` are empty where the answer is unknown."""
    rows = [
        {
            "id": question.id,
            "question": question.text,
            "predicted": question.labels[e.answer],
            "predicted_text": e.choices[e.answer],
            "answer": None if question.answer is None else question.labels[question.answer],
            "right": None if question.answer is None else e.answer == question.answer,
            "without_graph": question.labels[e.answer_without_graph],
            "graph_changed_answer": e.graph_changed_answer,
            "reason_elements": "; ".join(element.concept for element in e.reason_elements),
            **{f"p{index}": round(probability, 6) for index, probability in enumerate(e.probabilities)},
        }
        for question, e in zip(questions, explanations, strict=True)
    ]
    return pd.DataFrame(rows).astype({"right": "boolean"})


def write_answers(questions: Sequence[Question], explanations: Sequence[Explanation], folder: Path) -> None:
    """Write `predictions.csv`, and `explanations.jsonl` with an id and `Explanation.to_dict` on each line."""
    folder.mkdir(parents=True, exist_ok=True)
    table = answers_table(questions, explanations).map(
        lambda cell: inert(cell) if type(cell) is str else cell
    )
    with replacing(folder / "predictions.csv") as partial:
        table.to_csv(partial, index=False, lineterminator="\n")
    lines = (
        json.dumps({"id": question.id, "explanation": e.to_dict()}) + "\n"
        for question, e in zip(questions, explanations, strict=True)
    )
    with replacing(folder / "explanations.jsonl") as partial:
        partial.write_text("".join(lines))
