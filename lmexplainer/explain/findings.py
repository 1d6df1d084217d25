"""What an explanation holds, and its stored form. docs/reference.md describes each field."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, Self

from pydantic import TypeAdapter, ValidationError

from ..data.questions import leaders
from ..knowledge.facts import fact_sentence
from ..knowledge.graph import Triple
from ..migrations import upgrade_explanation
from .odds import WORTH_TELLING, log_odds_of

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Fact:
    text: str  # the sentence; a user's own, as it was written
    triple: Triple | None  # head, relation and tail; None for a fact that came as a sentence
    effect: float  # how far the choice's log-odds fall without it
    probabilities_without: list[float]
    other_spellings: list[Triple] = field(default_factory=list)  # they are deleted with it
    is_own: bool = False  # the user gave it, and not a background graph


@dataclass(frozen=True)
class Support:
    """What the facts of one choice do together."""

    effect: float  # how far the choice's log-odds fall without them all
    probabilities_without: list[float]
    against: Fact | None = None  # of the facts that name the choice, the one that counts most against it


@dataclass(frozen=True)
class Margin:
    """The answer's lead over one rival, in log-odds: `wording` plus `graph`."""

    choice: int
    wording: float  # the lead with no facts
    graph: float  # what the facts add to it
    words: list[tuple[str, float]]  # how far `wording` falls when each is left out, largest first


@dataclass(frozen=True)
class ReasonElement:
    concept: str
    attention: float  # its share of the pooling attention in the choice's graph
    effect: float  # how far the choice's log-odds fall when it is deleted from every graph
    path: list[Triple]  # true triples, from the question to the choice
    stops: list[str]  # the concepts along `path`, in walking order


@dataclass(frozen=True)
class RejectedChoice:
    choice: int
    evidence_for: list[ReasonElement]
    evidence_against: list[ReasonElement]
    is_linked: bool  # whether anything that was retrieved links it to the question


@dataclass(frozen=True)
class Narration:
    """Who wrote `why` and `why_not`, and how those texts stood up to a check."""

    narrator: str = "template"
    cited: list[str] = field(default_factory=list)  # the reason-elements that `why` names
    flags: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False, kw_only=True)
class Findings:
    """All that was measured for one question. `Explanation` adds drawing and saving."""

    question: str
    choices: list[str]
    answer: int
    probabilities: list[float]
    probabilities_without_graph: list[float]  # with no facts at all
    # What `with_facts(remove=facts[answer])` predicts. None in a file that is older than this field.
    probabilities_if_removed: list[float] | None = None
    model: str = ""  # its description
    graph: str | None  # where the facts come from; None for a model that has none
    without: list[str | Triple] = field(default_factory=list)  # what was deleted before answering
    cuts: list[str] = field(default_factory=list)  # what was left out to fit the model's input

    facts: list[list[Fact]]  # for each choice, those that carry it, strongest first
    support: list[Support]  # for each choice
    retrieved: list[Fact] = field(default_factory=list)  # the direct facts, with their effects on the answer
    deciding_fact: Fact | None = None  # one whose deletion alone changes the answer
    margins: list[Margin] = field(default_factory=list)  # for each rival
    word_effects: list[tuple[str, float]]  # empty where the answer with no facts is another

    # Only graph networks have concepts.
    ranking: str
    reason_elements: list[ReasonElement]
    rejected: list[RejectedChoice]

    why: str = ""
    why_not: str = ""
    narration: Narration = field(default_factory=Narration)

    @property
    def basis(self) -> Literal["facts", "model", "tie"]:
        """What the answer rests on: facts, what the model knew or guessed, or nothing at all."""
        if len(self.winners(self.probabilities)) > 1:
            return "tie"
        if self.graph_changed_answer:
            return "facts"
        gain = log_odds_of(self.probabilities) - log_odds_of(self.probabilities_without_graph)
        facts_matter = min(gain[self.answer], self.support[self.answer].effect) >= WORTH_TELLING
        return "facts" if facts_matter else "model"

    @property
    def graph_changed_answer(self) -> bool:
        return self.winners(self.probabilities_without_graph) != self.winners(self.probabilities)

    def winners(self, probabilities: list[float]) -> list[str]:
        """The choice that these probabilities favour, or all that tie. A repeated choice counts once."""
        return list(dict.fromkeys(self.choices[choice] for choice in leaders(probabilities)))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types, which `from_dict` reads back."""
        derived = {"basis": self.basis, "graph_changed_answer": self.graph_changed_answer}
        stored = _adapter(type(self)).dump_python(self, mode="json")
        return {"format_version": FORMAT_VERSION, **stored, **derived}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The explanation that `to_dict`, of this or any earlier release, turned into `stored`."""
        try:
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError("A newer lmexplainer wrote this explanation. Upgrade to open it.")
            return _adapter(cls).validate_python(upgrade_explanation(stored, fact_sentence))
        except (KeyError, TypeError, ValidationError) as error:
            raise ValueError(f"This is not what `Explanation.to_dict` gives: {error!r:.200}") from error


_adapter: Any = cache(TypeAdapter)
