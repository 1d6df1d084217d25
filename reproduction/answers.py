"""A user's questions with their explanations, as a table and as files."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lmexplainer.data.questions import Question
from lmexplainer.narrate.display import as_page, escape, figures, folded, html_block, image, sentences, table
from lmexplainer.narrate.explanation import Explanation
from lmexplainer.narrate.picture import draw_explanation
from lmexplainer.storage import inert, output_file

_MOST_PICTURES = 200  # a page with more questions has none, and stays quick to open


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
    # Last, so that every earlier column keeps its place. Each stays on one line.
    why, why_not = ([" ".join(getattr(e, text).split()) for e in explanations] for text in ("why", "why_not"))
    return pd.DataFrame(rows).astype({"right": "boolean"}).assign(why=why, why_not=why_not)


def answers_html(questions: Sequence[Question], explanations: Sequence[Explanation]) -> str:
    """Every answer with its reason, in one table."""
    rows = [
        [escape(str(question.id)), escape(question.text), _marked_answer(question, e), escape(e.why)]
        for question, e in zip(questions, explanations, strict=True)
    ]
    listing = table(["Id", "Question", "The model's answer", "Why"], rows)
    return html_block(f'<div style="max-height:45em;overflow:auto">{listing}</div>')


def _marked_answer(question: Question, e: Explanation) -> str:
    answer = f"<b>{escape(e.choices[e.answer])}</b>"
    if question.answer is None:
        return answer
    if question.answer == e.answer:
        return f"{answer}<br>✓ right"
    return f"{answer}<br>✗ wrong: the key has {escape(question.choices[question.answer])}"


def _page(title: str, model: str, questions: Sequence[Question], explanations: Sequence[Explanation]) -> str:
    parts = [f"<h1>{escape(title)}</h1><p>Answered by {escape(model)}. The reasons are that model's own.</p>"]
    for question, e in zip(questions, explanations, strict=True):
        heading = escape(f"{question.id}. {question.text}")
        parts += [f"<hr><h3>{heading}</h3><p>{_marked_answer(question, e)}</p>", sentences(e)]
        if len(questions) <= _MOST_PICTURES:
            parts.append(image(draw_explanation(e), "Each choice with its probability and its facts"))
        parts.append(folded("The figures", figures(e)))
    return as_page(title, html_block("".join(parts)))


def write_answers(
    questions: Sequence[Question], explanations: Sequence[Explanation], folder: Path, model: str = "a model"
) -> None:
    """Write `answers.html`, `predictions.csv` and `explanations.jsonl`. docs/api.md describes them."""
    with output_file(folder / "answers.html") as partial:
        partial.write_text(_page(folder.name, model, questions, explanations), "utf-8")
    cells = answers_table(questions, explanations).map(
        lambda cell: inert(cell) if type(cell) is str else cell
    )
    with output_file(folder / "predictions.csv") as partial:
        cells.to_csv(partial, index=False, lineterminator="\n")
    lines = (
        json.dumps({"id": question.id, "explanation": e.to_dict()}) + "\n"
        for question, e in zip(questions, explanations, strict=True)
    )
    with output_file(folder / "explanations.jsonl") as partial:
        partial.write_text("".join(lines))
