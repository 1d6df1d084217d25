"""Tables 3 and 7 and the cases of section A.3, as HTML."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lmexplainer.data.questions import Question
from lmexplainer.narrate.display import escape, folded, html_block, sentences

from .cases import PAPER_CASES, CaseResult
from .ecqa import HumanExplanation

Row = tuple[str, str]  # a heading and a cell, both in HTML
_PROMPT_TITLES = {"paper": "from the paper's prompts", "facts": "from the measured facts"}
_CASE_OF = {case.question.id: name for name, case in PAPER_CASES.items()}
_ECQA_RECORDS = 10_962  # one for each question of CommonsenseQA whose answer is public


def explanations_table(caption: str, results: Sequence[CaseResult]) -> str:
    """Table 3 or section A.3: the measured reason, and then the paper's kind of explanation."""
    rows = []
    for result in results:
        rows += _measured_rows(result)
        rows.append(("Reason-elements, by attention", escape(", ".join(result.attended)) or "none"))
        if name := _CASE_OF.get(result.question.id):
            rows.append(
                ("Those that the paper reports", escape(", ".join(PAPER_CASES[name].reported_elements)))
            )
        rows += [_chat_row(prompts, texts) for prompts, texts in result.chat.items()]
    return _captioned(caption, rows)


def alternatives_table(
    caption: str,
    results: Sequence[CaseResult],
    systems: Mapping[str, Any],
    ecqa: Mapping[str, HumanExplanation],
) -> str:
    """Table 7. `systems` is results/table-7.json, which covers the paper's four questions."""
    rows, notes = [], []
    for result in results:
        question = result.question
        rows += _measured_rows(result)
        if name := _CASE_OF.get(question.id):
            rows.append(("PathReasoner-style (a)", _paths(question, systems["paths"]["cases"][name])))
            rows.append(("ECQA's generator (b)", _generated(question, systems["generator"]["texts"][name])))
            notes = [f"(a) {_about_paths(systems['paths'])}", f"(b) {_about_generator(systems['generator'])}"]
        if question.id in ecqa:
            positives, negatives, explanation = ecqa[question.id]
            sides = [*(f"For: {line}" for line in positives), *(f"Against: {line}" for line in negatives)]
            rows.append(("ECQA, written by people", _lines([*sides, explanation])))
    return _captioned(caption, rows, notes)


def _measured_rows(result: CaseResult) -> list[Row]:
    question, e = result.question, result.explanation
    return [
        ("<b>Question</b>", f"<b>{escape(question.text)}</b><br>{escape(' · '.join(question.choices))}"),
        ("Our answer", _marked_answer(question, e.answer)),
        ("Our measured reason", sentences(e)),
    ]


def _marked_answer(question: Question, answer: int) -> str:
    chosen = escape(question.choices[answer])
    if question.answer is None:
        return chosen
    if answer == question.answer:
        return f"{chosen} ✓ right"
    return f"{chosen} <b>✗ wrong</b>: the right answer is {escape(question.choices[question.answer])}"


def _chat_row(prompts: str, texts: Mapping[str, Any]) -> Row:
    parts = [
        f"<b>{title}.</b> {_lines([line for line in texts[key].splitlines() if line.strip()])}"
        for title, key in (("Why", "why"), ("Why not", "why_not"))
        if texts[key]
    ]
    parts += [f"<b>Flagged:</b> {escape(flag)}" for flag in texts["flags"] + texts["failures"]]
    summary = escape(f"What {Path(texts['narrator']).name} wrote, {_PROMPT_TITLES[prompts]}")
    return "A chat model's text, <b>unchecked</b>", folded(summary, "<br>".join(parts))


def _paths(question: Question, case: Mapping[str, Any]) -> str:
    paths = [f"{one['path']} (weight {one['weight']:.2f})" for one in case["paths"]]
    answer = _marked_answer(question, case["answer"])
    return f"Its answer: {answer}<br>{_lines(paths or ['No path leads to this choice.'])}"


def _generated(question: Question, text: str) -> str:
    assert question.answer is not None
    return f"<i>The best answer is {escape(question.choices[question.answer])} because</i> {escape(text)}"


def _about_paths(record: Mapping[str, Any]) -> str:
    config, counts = record["config"], record["questions"]
    return (
        f"Our KagNet, with {Path(config['encoder']).name} as its language model (LoRA on "
        f"{config['tuned_layers']} top layer) and at most {config['max_nodes']} nodes a graph, from "
        f"{record['graph']['name']}. Trained for {config['epochs']} epoch on CommonsenseQA's "
        f"{counts['train']:,} training questions, it scores {record['metrics']['dev_accuracy']:.1%} on dev, "
        "where chance is 20%. Shown: the four paths to its own answer that it weighs most."
    )


def _about_generator(record: Mapping[str, Any]) -> str:
    counts, perplexity = record["records"], record["dev_perplexity"]
    return (
        f"GPT-2, with its top {record['tuned_layers']} layers tuned for one epoch on {counts['train']:,} "
        f"human explanations. They were drawn from {counts['available']:,} records, which are "
        f"{counts['available'] / _ECQA_RECORDS:.0%} of ECQA, and never from these questions. "
        f"Its perplexity on {counts['dev']} dev records went from {perplexity['before']:.1f} to "
        f"{perplexity['after']:.1f}. It is told the right answer."
    )


def _lines(lines: Sequence[str]) -> str:
    return "<br>".join(map(escape, lines))


def _captioned(caption: str, rows: Sequence[Row], notes: Sequence[str] = ()) -> str:
    cell = '<td style="text-align:left;vertical-align:top;min-width:11em">'
    body = "".join(f"<tr>{cell}{heading}</td>{cell}{contents}</td></tr>" for heading, contents in rows)
    return html_block(
        f'<p><i>{escape(caption)}</i></p><table style="margin-left:0;table-layout:auto">{body}</table>'
        f'<p style="font-size:85%">{_lines(notes)}</p>'
    )
