"""An explanation as HTML.

It is plain tables and one embedded PNG, since GitHub and untrusted notebooks drop style sheets, scripts and
SVG. No text or background has a colour of its own, so it follows a light or a dark theme.
"""

import base64
import html
from collections.abc import Iterable, Sequence

from ..explain.findings import Findings, ReasonElement
from ..explain.paths import ConceptPath
from .drawing import as_png, draw_paths
from .phrases import path_arrows
from .template import graph_verdict

_CELL = 'style="text-align:left;vertical-align:top;padding:3px 12px 3px 4px"'


def as_html(e: Findings) -> str:
    parts = [f"<p><b>{escape(e.question)}</b></p>", _choices(e)]
    if e.reason_elements:
        rows = [
            [escape(one.concept), f"{one.effect:+.2f}", f"{one.attention:.3f}", _path(one)]
            for one in e.reason_elements
        ]
        parts += [
            table([f"Reason-element, by {e.ranking}", "Effect", "Attention", "ConceptPath"], rows),
            _picture(e),
        ]
    parts += [f"<p><b>Why.</b> {escape(e.why)}</p>", f"<p><b>Why not.</b> {escape(e.why_not)}</p>"]
    if e.narration.narrator != "template":
        note = f"Written by {e.narration.narrator}, and not itself a measurement. {graph_verdict(e)}"
        parts.append(f"<p><i>{escape(note)}</i></p>")
    parts += [f"<p><b>Warning:</b> {escape(flag)}</p>" for flag in e.narration.flags]
    return html_block("".join(parts))


def html_block(contents: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:62em">{contents}</div>'


def as_page(e: Findings) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{html.escape(e.question)}</title>'
        f'<body style="font:15px/1.5 system-ui,sans-serif;margin:2em">{as_html(e)}</body></html>\n'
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
    def brief(elements: Sequence[ReasonElement]) -> str:
        return ", ".join(f"{escape(one.concept)} ({one.effect:+.2f})" for one in elements) or "none"

    evidence = {one.choice: [brief(one.evidence_for), brief(one.evidence_against)] for one in e.rejected}
    evidence[e.answer] = ["see below" if e.reason_elements else "none", ""]
    rows = []
    for index, (choice, p) in enumerate(zip(e.choices, e.probabilities, strict=True)):
        name = f"<b>{escape(choice)}</b> (chosen)" if index == e.answer else escape(choice)
        bar = f'<span style="color:#3b8fd4">{"█" * round(p * 12)}</span>'
        rows.append(
            [name, f"{p:.1%}&nbsp;{bar}", f"{e.probabilities_without_graph[index]:.1%}", *evidence[index]]
        )
    header = ["Choice", "Probability", "Without the graph", "Evidence for", "Evidence against"]
    columns = len(header) if e.graph else 2
    return table(header[:columns], [row[:columns] for row in rows])


def _path(element: ReasonElement) -> str:
    return escape(path_arrows(element.stops, element.path))


def _picture(e: Findings) -> str:
    paths = [ConceptPath(element.stops, element.path) for element in e.reason_elements]
    figure = draw_paths(paths, marked=[element.concept for element in e.reason_elements])
    return (
        f'<p><img alt="The paths of the table above, as a graph" width="{figure.get_figwidth() * 88:.0f}" '
        f'style="max-width:100%" src="data:image/png;base64,{base64.b64encode(as_png(figure)).decode()}"></p>'
    )
