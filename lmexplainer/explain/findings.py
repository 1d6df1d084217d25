"""What an explanation holds, and its stored form. docs/explanations.md describes each field."""

import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin

from ..knowledge.graph import Triple

FORMAT_VERSION = 2  # 1 had no facts, support or margins
NIL_EFFECT = 0.01  # in log-odds: a change of 1% in the odds


@dataclass(frozen=True)
class Fact:
    triple: Triple  # head, relation and tail
    effect: float  # how far the choice's log-odds fall without it
    probabilities_without: list[float]
    other_spellings: list[Triple] = field(default_factory=list)  # they are deleted with it


@dataclass(frozen=True)
class Support:
    """What the facts of one choice do together."""

    effect: float  # how far the choice's log-odds fall without them all
    probabilities_without: list[float]
    against: Fact | None = None  # the fact that counts most against the choice


@dataclass(frozen=True)
class Margin:
    """The answer's lead over one rival, in log-odds: `wording` plus `graph`."""

    choice: int
    wording: float  # the lead with emptied graphs
    graph: float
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
    is_linked: bool  # whether its graph has any path from the question


@dataclass(frozen=True)
class Narration:
    """Who wrote `why` and `why_not`, and how those texts stood up to a check."""

    narrator: str = "template"
    cited: list[str] = field(default_factory=list)  # the reason-elements that `why` names
    flags: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Findings:
    """All that was measured for one question. `Explanation` adds drawing and saving."""

    question: str
    choices: list[str]
    answer: int
    probabilities: list[float]
    probabilities_without_graph: list[float]
    graph: str | None  # its name; None for a model that reads no graph
    ranking: str
    reason_elements: list[ReasonElement]
    rejected: list[RejectedChoice]
    word_effects: list[tuple[str, float]]  # empty where the answer without the graph is another
    why: str = ""
    why_not: str = ""
    narration: Narration = field(default_factory=Narration)
    facts: list[list[Fact]] = field(default_factory=list)  # for each choice, strongest first
    support: list[Support] = field(default_factory=list)  # for each choice
    margins: list[Margin] = field(default_factory=list)  # for each rival
    deciding_fact: Fact | None = None  # one whose deletion alone changes the answer
    without: list[str | Triple] = field(default_factory=list)  # what was deleted before answering

    def __post_init__(self) -> None:
        if not self.facts:  # a model with no graph, or an explanation of format 1
            object.__setattr__(self, "facts", [[] for _ in self.choices])
        if not self.support:
            object.__setattr__(self, "support", [Support(0.0, self.probabilities) for _ in self.choices])

    @property
    def answer_without_graph(self) -> int:
        return self.probabilities_without_graph.index(max(self.probabilities_without_graph))

    @property
    def graph_changed_answer(self) -> bool:
        return self.choices[self.answer_without_graph] != self.choices[self.answer]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types, which `from_dict` reads back."""
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        return json.loads(json.dumps(stored | {"graph_changed_answer": self.graph_changed_answer}))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The explanation that `to_dict`, of this or any earlier release, turned into `stored`."""
        try:
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError("A newer lmexplainer wrote this explanation. Upgrade to open it.")
            return _rebuilt(cls, stored)
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"This is not what `Explanation.to_dict` gives ({error!r}).") from error


def _rebuilt(kind: Any, value: Any) -> Any:
    """`value`, which came from JSON, as the type `kind`. JSON has no classes and no tuples."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(kind, UnionType):  # its other member is None or str, which the line above has dealt with
        (kind,) = set(get_args(kind)) - {NoneType, str}
    if isinstance(kind, type) and is_dataclass(kind):
        present = [one for one in fields(kind) if one.name in value]
        return kind(**{one.name: _rebuilt(one.type, value[one.name]) for one in present})
    if get_origin(kind) is tuple:
        return tuple(value)
    return [_rebuilt(get_args(kind)[0], item) for item in value]
