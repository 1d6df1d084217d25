"""An explanation as HTML.

It is plain text and tables, since GitHub and untrusted notebooks drop style sheets, scripts and SVG. The
bars are characters, so they survive too. Text has the page's colour, and follows a light or a dark theme.
"""

import base64
import html
from collections.abc import Iterable, Sequence

import pandas as pd
from matplotlib.figure import Figure

from ..explain.findings import Findings
from .phrases import listed, path_arrows, percent
from .picture import CHOSEN, RIVAL, as_bytes, bands
from .template import narrate

_BAR_LENGTH = 10  # characters
MOST_LISTED = 50  # rows


def as_html(e: Findings) -> str:
    question = f"<p><b>{escape(e.question)}</b></p>"
    return html_block(question + sentences(e) + chart(e) + folded("Details", figures(e)))


def notes(e: Findings) -> list[str]:
    """What a reader must know of the two texts, wherever they are shown."""
    lines = []
    if e.without:
        names = [name if isinstance(name, str) else f"({', '.join(name)})" for name in e.without]
        lines.append(f"Answered without: {listed(names)}")
    if e.narration.narrator != "template":
        measured = "" if e.probabilities_if_removed is None else f" Measured: {narrate(e).why}"
        lines.append(f"Written by {e.narration.narrator}, and not itself a measurement.{measured}")
    return lines + [f"Warning: {flag}" for flag in e.narration.flags]


def sentences(e: Findings) -> str:
    why_not = "<br>".join(map(escape, e.why_not.splitlines()))
    remarks = "".join(f"<p><i>{escape(note)}</i></p>" for note in notes(e))
    return f"<p><b>Why.</b> {escape(e.why)}</p><p><b>Why not.</b> {why_not}</p>{remarks}"


def chart(e: Findings) -> str:
    """The picture's bands, as a table."""
    drawn, rest = bands(e)
    rows = []
    for choice, facts in drawn:
        name, colour = escape(e.choices[choice]), RIVAL
        if choice == e.answer:
            name, colour = f"<b>{name}</b> (chosen)", CHOSEN
        for text, side in facts:
            name += f'<br><small style="color:{side}">{escape(text)}</small>'
        bar = f'<small style="color:{colour}">{"█" * round(_BAR_LENGTH * e.probabilities[choice])}</small>'
        share, unaided = percent(e.probabilities[choice]), percent(e.probabilities_without_graph[choice])
        rows.append([name, f"{escape(share)} {bar}", escape(unaided)])
    return table(["Choice, and its facts (effect in log-odds)", "Probability", "With no facts"], rows) + rest


def figures(e: Findings) -> str:
    """The measurements behind the chart. `to_dict` has them all."""
    measured = [(c, fact) for c, facts in enumerate(e.facts) for fact in facts]
    measured += [(c, support.against) for c, support in enumerate(e.support) if support.against]
    facts = [[e.choices[choice], fact.text, f"{fact.effect:+.2f}"] for choice, fact in measured]
    concepts = [
        [one.concept, f"{one.effect:+.2f}", f"{one.attention:.3f}", path_arrows(one.stops, one.path)]
        for one in e.reason_elements
    ]
    words = [[word, f"{effect:+.2f}"] for word, effect in e.word_effects]
    tables = {
        ("Choice", "Fact", "Effect"): facts,
        (f"Reason-element, by {e.ranking}", "Effect", "Attention", "Path"): concepts,
        ("Word of the question", "Effect, with no facts"): words,
    }
    parts = ["<p>An <i>effect</i> is how far a choice's log-odds fall when something is deleted.</p>"]
    for header, rows in tables.items():
        if rows:
            parts.append(table(header, [[escape(cell) for cell in row] for row in rows]))
    return "".join(parts)


def folded(summary: str, contents: str) -> str:
    return f'<details><summary style="display:list-item">{summary}</summary>{contents}</details>'


def image(figure: Figure, description: str) -> str:
    return (
        f'<p><img alt="{description}" width="{figure.get_figwidth() * 88:.0f}" style="max-width:100%" '
        f'src="data:image/png;base64,{base64.b64encode(as_bytes(figure)).decode()}"></p>'
    )


def html_block(contents: str) -> str:
    style = "max-width:62em;overflow-wrap:break-word"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{contents}</div>'


def as_page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{html.escape(title)}</title>'
        "<style>body{font:15px/1.5 system-ui,sans-serif;margin:1em} table{border-collapse:collapse}"
        "td,th{padding:3px 12px 3px 0;vertical-align:top;border-bottom:1px solid #8884}</style>"
        f"<body>{body}</body></html>\n"
    )


def escape(text: str) -> str:
    """Users' text stays text: no markup, and no mathematics, whose delimiters cannot span elements."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells must be escaped already. A table that is too wide for a phone scrolls by itself."""
    left = 'style="text-align:left"'  # Jupyter's own style is to the right
    top = "".join(f"<th {left}>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td {left}>{cell}</td>' for cell in row)}</tr>" for row in rows)
    listing = f'<table style="table-layout:auto"><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table>'
    return f'<div style="overflow-x:auto;margin:0.8em 0">{listing}</div>'


def counted(title: str, rows: pd.DataFrame) -> str:
    """The heading of `first_rows`."""
    return f"{title}: {len(rows)}" + f", of which the first {MOST_LISTED}" * (len(rows) > MOST_LISTED)


def first_rows(rows: pd.DataFrame) -> str:
    cells = [[escape(str(cell)) for cell in row] for row in rows.head(MOST_LISTED).to_numpy()]
    return table(list(rows), cells) if cells else ""
