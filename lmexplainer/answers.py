"""A set of questions with their explanations: as a web page, a spreadsheet and JSON Lines."""

import json
from collections.abc import Sequence
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from .data.question_files import read_questions
from .data.questions import Question
from .narrate.display import as_page, chart, escape, figures, folded, html_block, sentences, table
from .narrate.explanation import Explanation
from .narrate.phrases import percent
from .scores import score
from .storage import as_csv, write_file

_COLUMNS = ["id", "question", "predicted", "predicted_text", "answer", "right", "without_graph"]


class Answers:
    """What `save_answers` gives. It has the files' `folder`, and displays in Jupyter."""

    folder: Path

    def __init__(self, questions: Sequence[Question], explanations: Sequence[Explanation]) -> None:
        if [(q.text, q.choices) for q in questions] != [(e.question, e.choices) for e in explanations]:
            raise ValueError("These explanations are of other questions. Give explain_all(questions).")
        self._pairs = list(zip(questions, explanations, strict=True))
        self._wrong_first = sorted(self._pairs, key=lambda pair: not _is_wrong(*pair))
        self._model = " and ".join(dict.fromkeys(e.model or "the model" for e in explanations))
        probabilities = [(e.probabilities, e.probabilities_without_graph) for e in explanations]
        self._scores = score(self._model, questions, probabilities, any(e.graph for e in explanations))

    def page(self, title: str) -> str:
        parts = [f"<h1>{escape(title)}</h1>", self._summary()]
        for question, e in self._wrong_first:
            choices = zip(question.labels, e.choices, e.probabilities, strict=True)
            lettered = "<br>".join(escape(f"{label}. {text} ({percent(p)})") for label, text, p in choices)
            parts.append(f"<hr><h3>{escape(f'{question.id}. {question.text}')}</h3><p>{lettered}</p>")
            parts.append(f"<p>{_verdict(question, e)}</p>{sentences(e)}")
            parts.append(folded("Details", chart(e) + figures(e)))
        return as_page(title, html_block("".join(parts)))

    def spreadsheet(self) -> str:
        more = [
            {
                "graph_changed_answer": e.graph_changed_answer,
                "reason_elements": "; ".join(element.concept for element in e.reason_elements),
                **{f"p{choice}": round(p, 6) for choice, p in enumerate(e.probabilities)},
            }
            for _, e in self._pairs
        ]
        rows = self._scores.rows[_COLUMNS].join(pd.DataFrame(more))
        rows["why"] = [" ".join(e.why.split()) for _, e in self._pairs]
        rows["why_not"] = [" ".join(e.why_not.split()) for _, e in self._pairs]
        return as_csv(rows)

    def json_lines(self) -> str:
        return "".join(json.dumps({"id": q.id, "explanation": e.to_dict()}) + "\n" for q, e in self._pairs)

    def _summary(self) -> str:
        if len(self._scores.scored):
            lines, concerns = repr(self._scores).splitlines(), self._scores.concerns()
        else:
            lines, concerns = [f"Answered by {self._model}. The questions have no key, so no score."], []
        by_facts = sum(e.basis == "facts" for _, e in self._pairs)
        changed = sum(e.graph_changed_answer for _, e in self._pairs)
        lines.append(f"Facts support {by_facts} of the {len(self._pairs)} answers, and changed {changed}.")
        warnings = "".join(f"<p><b>Warning:</b> {escape(concern)}</p>" for concern in concerns)
        return f"<p>{'<br>'.join(map(escape, lines))}</p>{warnings}"

    def _repr_html_(self) -> str:
        rows = [[escape(f"{q.id}. {q.text}"), _verdict(q, e), escape(e.why)] for q, e in self._wrong_first]
        listing = table(["Question", "The model's answer", "Why"], rows)
        return html_block(f"<p>{escape(repr(self))}</p>{self._summary()}{listing}")

    def __repr__(self) -> str:
        return f"Saved in {self.folder}: answers.html, predictions.csv and explanations.jsonl."


def save_answers(questions: Any, explanations: Sequence[Explanation], folder: str | PathLike[str]) -> Answers:
    """Write answers.html, predictions.csv and explanations.jsonl. Nothing is ever overwritten.

    Args:
        questions: `Question`s, or a file or anything else that `lx.read_questions` takes.
        explanations: what `explainer.explain_all(questions)` gave.
        folder: where to write. If it holds another result, this one goes to its `result-2`, and so on.
    """
    answers, first = Answers(read_questions(questions), explanations), Path(folder).expanduser()
    if first.is_file():
        raise ValueError(f"{folder} is a file. Give the name of a folder.")
    files = {
        "answers.html": answers.page(first.name or "Answers").encode(),
        "predictions.csv": answers.spreadsheet().encode(),
        "explanations.jsonl": answers.json_lines().encode(),
    }
    places = chain([first], (first / f"result-{number}" for number in count(2)))
    answers.folder = next(place for place in places if _holds_no_other(place, files))
    for name, contents in files.items():
        write_file(answers.folder / name, contents)
    return answers


def _holds_no_other(folder: Path, files: dict[str, bytes]) -> bool:
    return all((folder / name).read_bytes() == files[name] for name in files if (folder / name).exists())


def _is_wrong(question: Question, e: Explanation) -> bool:
    return question.answer is not None and question.credit(e.probabilities) < 1


def _verdict(question: Question, e: Explanation) -> str:
    lettered = [escape(f"{label}. {text}") for label, text in zip(question.labels, e.choices, strict=True)]
    answer = "A tie" if e.basis == "tie" else lettered[e.answer]
    if question.answer is None:
        return f"<b>{answer}</b>"
    if _is_wrong(question, e):
        return f'<b style="color:#d6453d">✗ Wrong: {answer}</b><br>The key: {lettered[question.answer]}'
    return f"<b>✓ Right: {answer}</b>"
