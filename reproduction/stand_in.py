"""Explain another model's answers through a stand-in: one of ours, trained to give those answers."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lmexplainer.config import Config
from lmexplainer.data.questions import Question
from lmexplainer.explainer import Explainer
from lmexplainer.scores import Comparison, compare
from lmexplainer.storage import digest, output_file
from lmexplainer.training.pipeline import train

_FEWEST = 20


class StandIn(NamedTuple):
    explainer: Explainer
    # On held-out questions, with the other model's answers as the key: first a control that was trained
    # on the true answers, then the stand-in.
    agreement: Comparison
    agreed: list[Question]  # the held-out questions on which the stand-in answers as the other model does


def train_stand_in(config: Config, theirs: Sequence[Question], true: Sequence[Question]) -> StandIn:
    """`theirs` and `true` are the same questions, with the other model's answers and with the right ones.

    Seven tenths train, one picks the epoch, and two are held out.
    """
    pairs = [pair for pair in zip(theirs, true, strict=True) if None not in (pair[0].answer, pair[1].answer)]
    if len(pairs) < _FEWEST:
        raise ValueError(
            f"A stand-in needs {_FEWEST} questions with both answers, not {len(pairs)}. Add more."
        )
    pairs.sort(key=lambda pair: digest(pair[0].text, pair[0].choices))  # a shuffle that is always the same
    tenth = len(pairs) // 10
    held_out = [their for their, _ in pairs[: 2 * tenth]]

    def trained(name: str, questions: list[Question]) -> Explainer:
        folder = Path(config.output_dir, "stand-in", name).expanduser()
        write_questions(questions[: 2 * tenth], folder / "test.jsonl")
        write_questions(questions[2 * tenth : 3 * tenth], folder / "dev.jsonl")
        write_questions(questions[3 * tenth :], folder / "train.jsonl")
        plain = replace(config, dataset=str(folder), columns="", answers="", answers_file="")
        return Explainer.load(train(plain), device=config.device)

    control = trained("true-answers", [right for _, right in pairs])
    stand_in = trained("their-answers", [their for their, _ in pairs])
    with warnings.catch_warnings():  # agreement at chance is a result here, and no mistake
        warnings.filterwarnings("ignore", "On these .* chance|The graph is hurting")
        first = replace(control.evaluate(held_out), model="the control's agreement")
        second = replace(stand_in.evaluate(held_out), model="the stand-in's agreement")
    agreed = [question for question, agrees in zip(held_out, second.marks(), strict=True) if agrees]
    return StandIn(stand_in, compare(first, second), agreed)


def write_questions(questions: Sequence[Question], path: Path) -> None:
    """As JSON lines, for a dataset's folder."""
    lines = []
    for one in questions:
        choices = {"label": one.labels, "text": one.choices}
        answer = one.labels[one.answer or 0]
        lines.append(json.dumps({"id": one.id, "question": one.text, "choices": choices, "answer": answer}))
    with output_file(path) as partial:
        partial.write_text("\n".join(lines) + "\n")
