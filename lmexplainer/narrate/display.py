"""An explanation as HTML.

It is plain text, tables and embedded PNG, since GitHub and untrusted notebooks drop style sheets, scripts and
SVG. No text or background has a colour of its own, so it follows a light or a dark theme.
"""

import base64
import html
import re
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from ..explain.findings import Fact, Findings, ReasonElement
from ..knowledge.paths import ConceptPath
from . import template
from .drawing import as_bytes, draw_paths
from .grammar import fact_sentence
from .phrases import listed, path_arrows, percent
from .picture import draw_explanation

_CELL = 'style="text-align:left;vertical-align:top;padding:3px 12px 3px 4px"'
_OPENING = re.compile(r"(.*?)( \((?:under |over )?\d+%.*)")  # "Not rest area", then " (23%): ..."


def as_html(e: Findings) -> str:
    """The sentences, the picture, and then the figures, folded away."""
    parts = [f"<p><b>{escape(e.question)}</b></p>"]
    if e.without:
        names = [name if isinstance(name, str) else f"({', '.join(name)})" for name in e.without]
        parts.append(f"<p><i>Answered without {escape(listed(names))}.</i></p>")
    parts.append(sentences(e))
    if e.narration.narrator != "template":
        measured = template.why(e) if e.margins else f"With no facts, it chooses {_bare_answer(e)}."
        note = f"Written by {e.narration.narrator}, and not itself a measurement. Measured: {measured}"
        parts.append(f"<p><i>{escape(note)}</i></p>")
    parts += [f"<p><b>Warning:</b> {escape(flag)}</p>" for flag in e.narration.flags]
    parts.append(image(draw_explanation(e), "Each choice with its probability and its facts"))
    parts.append(folded("The figures", figures(e)))
    return html_block("".join(parts))


def sentences(e: Findings) -> str:
    """Why and why not. The template's choices are in bold, and its facts in italics."""
    if e.narration.narrator != "template" or not e.margins:
        return f"<p><b>Why.</b> {escape(e.why)}</p><p><b>Why not.</b> {escape(e.why_not)}</p>"
    facts = [fact for choice in range(len(e.choices)) for fact in _all_facts(e, choice)]
    clauses = sorted({escape(fact_sentence(fact.triple)) for fact in facts}, key=len, reverse=True)

    def marked(line: str) -> str:
        opening, rest = match.groups() if (match := _OPENING.match(line)) else ("", line)
        rest = escape(rest)
        if clauses:
            rest = re.sub("|".join(map(re.escape, clauses)), r"<em>\g<0></em>", rest)
        return f"<b>{escape(opening)}</b>{rest}"

    lines = [marked(line) for line in f"{e.why}\n{e.why_not}".splitlines()]
    return f"<p>{lines[0]}</p><p>{'<br>'.join(lines[1:])}</p>"


def figures(e: Findings) -> str:
    parts = [
        "<p>An <i>effect</i> is how far a choice's log-odds fall when something is deleted: at 0.7, its odds "
        "halve. The answer's <i>lead</i> over a rival is in log-odds too.</p>",
        _choices(e),
    ]
    facts = []
    for choice, name in enumerate(e.choices):
        for fact in _all_facts(e, choice):
            after = fact.probabilities_without[choice]
            facts.append(
                [escape(name), escape(", ".join(fact.triple)), f"{fact.effect:+.2f}", f"{after:.1%}"]
            )
    if facts:
        parts.append(table(["Choice", "Fact", "Effect", "Probability without it"], facts))
    if e.reason_elements:
        parts.append(_reason_elements(e))
    if any(one.evidence_for or one.evidence_against for one in e.rejected):
        rows = [
            [escape(e.choices[one.choice]), _concepts(one.evidence_for), _concepts(one.evidence_against)]
            for one in e.rejected
        ]
        parts.append(table(["Rival", "Concepts for it", "Concepts against it"], rows))
    return "".join(parts)


def folded(summary: str, contents: str) -> str:
    return (
        f'<details><summary style="display:list-item;cursor:pointer">{summary}</summary>{contents}</details>'
    )


def image(figure: Figure, description: str) -> str:
    return (
        f'<p><img alt="{description}" width="{figure.get_figwidth() * 88:.0f}" style="max-width:100%" '
        f'src="data:image/png;base64,{base64.b64encode(as_bytes(figure)).decode()}"></p>'
    )


def html_block(contents: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:62em">{contents}</div>'


def as_page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{html.escape(title)}</title>'
        f'<body style="font:15px/1.5 system-ui,sans-serif;margin:2em">{body}</body></html>\n'
    )


def escape(text: str) -> str:
    """Users' text stays text: no markup, and no mathematics, whose delimiters cannot span elements."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells must be escaped already."""
    top = "".join(f"<th {_CELL}>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td {_CELL}>{cell}</td>' for cell in row)}</tr>" for row in rows)
    style = "margin:0.8em 0;border-collapse:collapse;table-layout:auto"
    return f'<table style="{style}"><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table>'


def _choices(e: Findings) -> str:
    leads = {
        one.choice: [f"{one.wording:+.2f}", f"{one.graph:+.2f}", _with_effects(one.words)]
        for one in e.margins
    }
    rows = []
    for index, choice in enumerate(e.choices):
        name = f"<b>{escape(choice)}</b> (chosen)" if index == e.answer else escape(choice)
        shares = f"{e.probabilities[index]:.1%}", f"{e.probabilities_without_graph[index]:.1%}"
        rows.append([name, *shares, *leads.get(index, ["", "", ""])])
    header = [
        "Choice",
        "Probability",
        "With no facts",
        "Lead from wording",
        "Lead from graph",
        "Words that lead",
    ]
    columns = len(header) if e.margins else 3
    return table(header[:columns], [row[:columns] for row in rows])


def _reason_elements(e: Findings) -> str:
    rows = [
        [
            escape(one.concept),
            f"{one.effect:+.2f}",
            f"{one.attention:.3f}",
            escape(path_arrows(one.stops, one.path)),
        ]
        for one in e.reason_elements
    ]
    listing = table([f"Reason-element, by {e.ranking}", "Effect", "Attention", "Path"], rows)
    if e.ranking == "effect" and e.margins:  # there the facts are the evidence, and have their own picture
        return listing
    paths = [ConceptPath(one.stops, one.path) for one in e.reason_elements]
    figure = draw_paths(paths, marked=[one.concept for one in e.reason_elements])
    return listing + image(figure, "The paths of the table above, as a graph")


def _all_facts(e: Findings, choice: int) -> list[Fact]:
    others = [e.support[choice].against, e.deciding_fact if choice == e.answer else None]
    return e.facts[choice] + [fact for fact in others if fact and fact not in e.facts[choice]]


def _bare_answer(e: Findings) -> str:
    return f"{e.choices[e.answer_without_graph]} ({percent(max(e.probabilities_without_graph))})"


def _concepts(elements: Sequence[ReasonElement]) -> str:
    return _with_effects([(one.concept, one.effect) for one in elements])


def _with_effects(pairs: Sequence[tuple[str, float]]) -> str:
    return ", ".join(f"{escape(name)} ({effect:+.2f})" for name, effect in pairs) or "none"
