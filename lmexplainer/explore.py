"""A widget in which to ask a question, switch its facts off and on, and add new ones."""

import warnings
from collections.abc import Callable, Sequence
from itertools import chain, product
from typing import TYPE_CHECKING, Any

from ipywidgets import HTML, Button, Checkbox, Textarea, VBox

from .knowledge.facts import key_of, own_statement
from .knowledge.graph import KnowledgeGraph, Triple
from .knowledge.naming import relation_named
from .knowledge.words import without_article
from .models.gat.model import GraphModel
from .models.interface import Named
from .narrate.display import escape, html_block, sentences, table
from .narrate.phrases import percent

if TYPE_CHECKING:
    from .explainer import Explainer

_LONGEST_RELATION = 6  # words
_STYLE = """<style>
.explorer .widget-checkbox, .explorer .widget-label-basic {width: auto; height: auto; white-space: normal}
.explorer .widget-html-content {line-height: 1.5}  .explorer td {padding-right: 1em}
</style>"""  # by itself, ipywidgets cuts a long fact short


class Explorer(VBox):
    """What `Explainer.explore` gives. `explainer` has the edits so far, and `explanation` is its answer."""

    def __init__(self, explainer: "Explainer", text: str, choices: Sequence[str]) -> None:
        self._with_all = explainer  # it has the added facts, and those that are switched off
        self._switch_of: dict[Named, Checkbox] = {}  # by each fact's key
        self._off: dict[Named, Named] = {}  # from a fact's key to its name
        self._bars, self._words, self._message, self._switches = HTML(), HTML(), HTML(), VBox()
        self._show(explainer, text, choices)

        self._text, self._choices = _field("Question", text, 2), _field("Choices", "\n".join(choices), 4)
        self._new = _field("New fact", "", 1)
        ask, add = Button(description="Ask"), Button(description="Add the fact")
        ask.on_click(lambda _: self._attempt(self._ask))
        add.on_click(lambda _: self._attempt(self._add))
        heading = HTML(f"{_STYLE}<b>Facts.</b> Untick one to remove it. Another may then take its place.")
        parts = [self._text, self._choices, ask, self._bars, heading, self._switches, self._new, add]
        super().__init__([*parts, self._message, self._words], layout={"max_width": "62em"})
        self.add_class("explorer")

    def _ask(self) -> None:
        choices = [line.strip() for line in self._choices.value.splitlines() if line.strip()]
        self.explainer.predict(self._text.value, choices)  # a question that is refused changes nothing
        self._switch_of = {key: switch for key, switch in self._switch_of.items() if key in self._off}
        self._show(self.explainer, self._text.value, choices)

    def _add(self) -> None:
        model, text = self.explainer.model, self._new.value
        fact = own_statement(_triple(model.kg, text) if isinstance(model, GraphModel) and model.kg else text)
        self._with_all = self._with_all.with_facts(add=[fact])
        self._list(fact)
        self._switch(fact.triple or fact.text, is_on=True)
        self._new.value = ""

    def _switch(self, name: Named, is_on: bool) -> None:
        """A real edit, and not `without=`, so that `explainer` answers just as the widget does."""
        off = self._off | {key_of(name): name}
        if is_on:
            del off[key_of(name)]
        edited = self._with_all.with_facts(remove=list(off.values())) if off else self._with_all
        self._off = off
        self._show(edited, *self._question)

    def _show(self, explainer: "Explainer", text: str, choices: Sequence[str]) -> None:
        """The bars take one pass of the model, and the sentences one for each fact, so the bars go first."""
        shares = zip(choices, explainer.predict(text, choices), strict=True)
        rows = [[escape(choice), f'<meter value="{p}"></meter> {escape(percent(p))}'] for choice, p in shares]
        self._bars.value = html_block(table(["Choice", "Probability"], rows))
        self._words.value = "<i>Explaining…</i>"
        self.explainer, self._question = explainer, (text, choices)
        self.explanation = explainer.explain(text, choices)
        self._words.value = html_block(sentences(self.explanation))
        for fact in chain(*self.explanation.facts, self.explanation.retrieved):
            self._list(fact)
        self._switches.children = list(self._switch_of.values())

    def _list(self, fact: Any) -> None:
        name = fact.triple or fact.text

        def on_change(change: Any) -> None:
            if change.new == (key_of(name) in self._off):  # otherwise it is only being put right
                self._attempt(lambda: self._switch(name, change.new))

        if key_of(name) not in self._switch_of:
            label = escape(fact.text).replace("$", "&#36;").replace("\\", "&#92;")  # or they open mathematics
            switch = Checkbox(True, description=label, description_allow_html=True, indent=False)
            switch.observe(on_change, "value")
            self._switch_of[key_of(name)] = switch

    def _attempt(self, action: Callable[[], None]) -> None:
        """Jupyter sends a widget's errors and warnings to a log that few people open."""
        with warnings.catch_warnings(record=True) as caught:
            try:
                action()
                problems = [f"Warning: {one.message}" for one in caught]
            except Exception as error:
                problems = [f"Error: {error}"]
        self._message.value = html_block("".join(f"<p><b>{escape(one)}</b></p>" for one in problems))
        for key, switch in self._switch_of.items():
            switch.value = key not in self._off

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where no kernel runs, as on GitHub, the ordinary explanation stands in for the widget."""
        ordinary = {"text/plain": repr(self.explanation), "text/html": self.explanation._repr_html_()}
        return super()._repr_mimebundle_(**options) | ordinary


def _field(label: str, text: str, rows: int) -> Textarea:
    # Sent key by key, text that is typed while the kernel is busy would arrive after the button's click.
    return Textarea(text, description=label, rows=rows, continuous_update=False, layout={"width": "98%"})


def _triple(kg: KnowledgeGraph, sentence: str) -> Triple:
    """A graph network reads only triples, so split the sentence around the longest relation in it."""
    words = own_statement(sentence).text.removesuffix(".").split()
    for length, start in product(range(_LONGEST_RELATION, 0, -1), range(1, len(words))):
        head, middle, tail = words[:start], words[start : start + length], words[start + length :]
        if tail and (relation := relation_named(kg, " ".join(middle))):
            return " ".join(without_article(head)), relation, " ".join(without_article(tail))
    raise ValueError("This model reads two concepts and a relation of its graph: “A bee is found in a hive”.")
