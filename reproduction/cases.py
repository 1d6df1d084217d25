"""The four questions that the paper explains, and our results for them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lmexplainer.data.questions import Question
from lmexplainer.explainer import Explainer
from lmexplainer.narrate.chat import ChatNarrator, NarrationError
from lmexplainer.narrate.explanation import Explanation
from lmexplainer.narrate.template import narrate
from lmexplainer.storage import write_file
from lmexplainer.training.record import CASES, EXPLANATIONS

FORMAT_VERSION = 1


class PaperCase(NamedTuple):
    question: Question  # as the paper prints it, with its id in CommonsenseQA (Talmor et al. 2019)
    split: str
    reported_elements: list[str]


def _case(id: str, text: str, choices: str, answer: int, split: str, elements: str) -> PaperCase:
    return PaperCase(Question(id, text, choices.split("|"), answer), split, elements.split("|"))


PAPER_CASES = {
    "table-3": _case(
        "70701f5d1d62e58d5c74e2e303bb4065",
        "What is someone doing if he or she is sitting quietly and his or her eyes are moving?",
        "reading|meditate|fall asleep|bunk|think",
        0,
        "IHdev",
        "quiet chattering mind|not making sound|mind focuses|glasses for people with poor eyesight|war",
    ),
    "example-a": _case(
        "cb2161981d85b88f0461c357dd0d223b",
        "Where could there by tens of thousands of people playing baseball?",
        "america|canada|pitcher's mitt|park|sporting goods store",
        0,
        "IHtrain",
        "bronx new york|amharic|baseball game|pitcher's mitt|thousand and one",
    ),
    "example-b": _case(
        "bbd6f2de6537d91ee3a2553c128d6bee",
        "What would you see if there were different types of flowers near you?",
        "many colors|smell good|cover fields|smell bad|continue to grow",
        0,
        "IHtrain",
        "plant themselves|flower arrangement|pair of shoes|"
        "female reproductive part of flower|wisconsin product",
    ),
    "example-c": _case(
        "806705ca6cf2ea5501fc2d9df6ba49de",
        "Why does someone engage in chatting with friends when they want to workout?",
        "fun|agreement|cell phone|answers|inspiration",
        4,
        "IHtrain",
        "assemble cleaning materials|gain|feeling of comfort|chatoyance|walking",
    ),
}


class CaseResult(NamedTuple):
    question: Question
    explanation: Explanation
    attended: list[str]  # the reason-elements by attention
    chat: dict[str, dict[str, Any]]  # for each kind of prompts, a result of `chat_texts`


def explain_case(
    explainer: Explainer, question: Question, narrators: Sequence[ChatNarrator] = ()
) -> CaseResult:
    asked = question.text, question.choices
    e, by_attention = explainer.explain(*asked), explainer.explain(*asked, ranking="attention")
    return CaseResult(
        question,
        e,
        attended=[element.concept for element in by_attention.reason_elements],
        chat={narrator.prompts or "paper": chat_texts(narrator, by_attention) for narrator in narrators},
    )


def chat_texts(narrator: ChatNarrator, e: Explanation) -> dict[str, Any]:
    """What a chat model wrote, and how it was flagged. A text that it did not finish is None."""
    try:
        told, failures = narrator(e), []
    except NarrationError as error:
        told, failures = error.explanation or e, [str(error).partition(" The evidence and")[0]]
    has_why = told.narration.narrator != "template"
    return {
        "narrator": narrator.model,
        "why": told.why if has_why else None,
        "why_not": None if failures else told.why_not,
        "flags": told.narration.flags if has_why else [],
        "failures": failures,
    }


def save_cases(results: Mapping[str, CaseResult], run: Path) -> None:
    cases = {}
    for name, result in results.items():
        result.explanation.save(run / EXPLANATIONS / f"{name}.json")
        cases[name] = {"attended": result.attended, "chat": result.chat}
    contents = json.dumps({"format_version": FORMAT_VERSION, "cases": cases}, indent=1, ensure_ascii=False)
    write_file(run / CASES, contents + "\n")


def load_cases(run: Path) -> dict[str, CaseResult]:
    """The stored measurements, in the words of today's narrator."""
    cases = json.loads((run / CASES).read_bytes())["cases"]
    return {
        name: CaseResult(
            PAPER_CASES[name].question,
            narrate(Explanation.load(run / EXPLANATIONS / f"{name}.json")),
            case["attended"],
            case["chat"],
        )
        for name, case in cases.items()
    }
