"""What an explanation holds, and its stored form. docs/explanations.md describes each field."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

FORMAT_VERSION = 1
NIL_EFFECT = 0.01  # in log-odds: a change of 1% in the odds


@dataclass(frozen=True)
class ReasonElement:
    concept: str
    attention: float  # its share of the pooling attention in the choice's graph
    effect: float  # how far the choice's log-odds fall when it is deleted from every graph
    path: list[tuple[str, str, str]]  # true triples, from the question to the choice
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
    word_effects: list[tuple[str, float]]  # measured only where the language model alone decided
    why: str = ""
    why_not: str = ""
    narration: Narration = field(default_factory=Narration)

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
        def elements(rows: list[Any]) -> list[ReasonElement]:
            return [
                ReasonElement(**row | {"path": [tuple(triple) for triple in row["path"]]}) for row in rows
            ]

        values = {name: value for name, value in stored.items() if name != "graph_changed_answer"}
        if values.pop("format_version") > FORMAT_VERSION:
            raise ValueError("a newer lmexplainer wrote it, and upgrading would open it")
        values["reason_elements"] = elements(values["reason_elements"])
        values["rejected"] = [
            RejectedChoice(
                **row | {side: elements(row[side]) for side in ("evidence_for", "evidence_against")}
            )
            for row in values["rejected"]
        ]
        values["word_effects"] = [tuple(pair) for pair in values["word_effects"]]
        values["narration"] = Narration(**values["narration"])
        return cls(**values)
