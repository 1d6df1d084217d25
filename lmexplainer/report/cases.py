"""The four questions that the paper explains, and our explanation set beside the alternatives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..data.ecqa import HumanExplanation
from ..data.questions import Question
from ..explain.paths import ConceptPath
from ..narrate.display import escape, html_block, table
from ..narrate.explanation import Explanation
from ..narrate.phrases import path_arrows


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


def side_by_side(
    question: Question,
    by_effect: Explanation,
    by_attention: Explanation,
    paths: Sequence[ConceptPath],
    ecqa: Mapping[str, HumanExplanation] | None,
) -> str:
    """Tables 3 and 7 for one question, as HTML. `ecqa` is None where ECQA was not loaded."""

    def ranked(e: Explanation) -> list[str]:
        return [", ".join(f"{one.concept} ({one.effect:+.2f})" for one in e.reason_elements) or "none"]

    label = "unknown" if question.answer is None else question.choices[question.answer]
    verdict = "" if question.answer in (None, by_effect.answer) else " (wrong)"
    rows = {
        "Question": [question.text, " · ".join(question.choices)],
        "Label": [label],
        "Our answer": [by_effect.choices[by_effect.answer] + verdict],
        **{
            f"Reported in the paper ({case.split})": [", ".join(case.reported_elements)]
            for case in PAPER_CASES.values()
            if case.question.id == question.id
        },
        "Ours by attention (effect)": ranked(by_attention),
        "Ours by effect": ranked(by_effect),
        "Why": [by_effect.why],
        "Why not": [by_effect.why_not],
        "Ranked paths": [path_arrows(*path) for path in paths] or ["The graph has no path to this choice."],
        "ECQA (human-written)": _human_lines(question, ecqa),
    }
    cells = [[f"<b>{name}</b>", "<br>".join(map(escape, lines))] for name, lines in rows.items()]
    return html_block(table([], cells))


def _human_lines(question: Question, ecqa: Mapping[str, HumanExplanation] | None) -> list[str]:
    if ecqa is None:
        return ["Not loaded for this dataset."]
    if question.id not in ecqa:
        return ["The ECQA file has no row for this question."]
    positives, negatives, explanation = ecqa[question.id]
    return [*(f"For: {line}" for line in positives), *(f"Against: {line}" for line in negatives), explanation]
