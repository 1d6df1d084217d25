"""What is wrong with my facts? Delete each one from the questions that read it, and see what happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from . import __version__
from .data.questions import Question, leaders
from .explain.measuring import evidence_for
from .explain.odds import WORTH_TELLING, log_odds_of
from .models.interface import Model
from .narrate.display import MOST_LISTED, counted, first_rows, html_block
from .progress import progress
from .storage import cached_json

if TYPE_CHECKING:
    from .explainer import Explainer

_SURE = 0.9  # a probability
_ENOUGH = 0.75  # a share of what all of a question's facts are worth
_LEAST_GAIN = 0.25  # in probability: a removal that only tips a near tie says nothing of the fact


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `Explainer.audit` gives."""

    explainer: "Explainer"
    facts: pd.DataFrame  # fact, helps, misleads, harm, triple; the worst first
    proposals: pd.DataFrame  # fact, fixes and breaks (the questions' ids), triple
    unsettled: list[Question]  # no fact settles these, so one may be missing

    def apply(self) -> "Explainer":
        """A new explainer, without the facts that `proposals` lists."""
        facts = [row.triple or row.fact for row in self.proposals.itertuples()]
        return self.explainer.with_facts(remove=facts)

    def _sections(self) -> dict[str, pd.DataFrame]:
        ids = self.proposals[["fixes", "breaks"]].map(lambda ids: ", ".join(map(str, ids)))
        unsettled = [(question.id, question.text) for question in self.unsettled]
        return {
            "Facts that mattered, the worst first": self.facts.drop(columns="triple").round(2),
            "Proposed removals, with the questions they change": self.proposals[["fact"]].join(ids),
            "Questions that no fact settles": pd.DataFrame(unsettled, columns=["id", "question"]),
        }

    def __repr__(self) -> str:
        parts = []
        for title, rows in self._sections().items():
            listing = rows.head(MOST_LISTED).to_string(index=False) if len(rows) else ""
            parts.append(f"{counted(title, rows)}\n{listing}".strip())
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        sections = self._sections().items()
        parts = [f"<p><b>{counted(title, rows)}</b></p>{first_rows(rows)}" for title, rows in sections]
        return html_block("".join(parts))


def audit(explainer: "Explainer", questions: Sequence[Question]) -> Audit:
    """A fact's harm is the probability that the right answers gain without it, summed over the questions."""
    model, method, reports = explainer.model, ("audit", __version__, explainer.model.fingerprint), []
    for question in progress(questions, desc="auditing"):
        key = method, question.text, question.choices, question.answer
        reports.append(cached_json("explanations", key, partial(_report, model, question)))
    rows = pd.DataFrame(
        [row for report in reports for row in report["facts"]],
        columns=["fact", "helps", "misleads", "harm", "triple"],
    )
    totals = {"helps": "sum", "misleads": "sum", "harm": "sum", "triple": "first"}
    facts = rows.groupby("fact", as_index=False).agg(totals).query("helps + misleads > 0")
    facts = facts.sort_values("harm", ascending=False, kind="stable", ignore_index=True)
    facts["triple"] = [tuple(triple) if isinstance(triple, list) else None for triple in facts["triple"]]

    unsettled = [one for one, report in zip(questions, reports, strict=True) if not report["is_settled"]]
    return Audit(explainer, facts, _proposals(model, facts, questions, reports), unsettled)


def _proposals(
    model: Model, facts: pd.DataFrame, questions: Sequence[Question], reports: list
) -> pd.DataFrame:
    """Each removal is really made, on top of those before it, so retrieval may find other facts."""
    current = {index: report["probabilities"] for index, report in enumerate(reports)}
    proposals = []
    for row in progress(list(facts.query("misleads > 0 and harm > 0").itertuples()), desc="checking"):
        try:
            edited = model.with_facts([], [row.triple or row.fact])
        except ValueError:  # it is the last fact of a graph, which cannot be empty
            continue
        readers = [index for index, report in enumerate(reports) if row.fact in report["read"]]
        logits = edited.answer_all([questions[index] for index in readers])
        after = {index: softmax(both[0]) for index, both in zip(readers, logits, strict=True)}
        fixes: list[str] = []
        breaks: list[str] = []
        gain = 0.0
        for index in readers:
            question = questions[index]
            change = question.credit(after[index]) - question.credit(current[index])
            if change:
                (fixes if change > 0 else breaks).append(question.id)
            gain += after[index][question.answer] - current[index][question.answer]
        if len(fixes) > len(breaks) and gain >= _LEAST_GAIN:
            model, current = edited, current | after
            proposals.append((row.fact, fixes, breaks, row.triple))
    return pd.DataFrame(proposals, columns=["fact", "fixes", "breaks", "triple"])


def _report(model: Model, question: Question) -> dict[str, Any]:
    """One question's probabilities, the facts that it reads, and a row for each fact that was deleted."""
    evidence = evidence_for(model, question)
    every_fact = np.arange(len(evidence.facts))
    whole = softmax(evidence.logits(np.ones((1, len(every_fact)), bool))[0])
    bare = softmax(evidence.logits_without_facts([question.text])[0])
    answer, key = int(whole.argmax()), question.answer or 0
    gain = log_odds_of(whole)[answer] - log_odds_of(bare)[answer]  # what all the facts are worth

    # Where the answer is surely right no fact does harm, so stop once those that help are found.
    is_sure, unexplained = whole[key] >= _SURE, _ENOUGH * gain
    untried, rows = list(dict.fromkeys(evidence.shortlist(answer) + evidence.shortlist(key))), []
    while untried and not (is_sure and unexplained < WORTH_TELLING / 2):
        count = 2 if is_sure else len(untried)
        tried, untried = untried[:count], untried[count:]
        keep = every_fact != np.array(tried)[:, None]  # [tried, facts]: each trial deletes one
        for fact, without in zip(tried, softmax(evidence.logits(keep), axis=1), strict=True):
            effect = log_odds_of(whole)[key] - log_odds_of(without)[key]
            unexplained -= max(effect, 0)
            change = question.credit(without) - question.credit(whole)
            helps = change < 0 or effect >= WORTH_TELLING
            misleads = change > 0 or (effect <= -WORTH_TELLING and not is_sure)
            read, harm = evidence.facts[fact], float(without[key] - whole[key])
            rows.append((read.text, int(helps), int(misleads), harm, read.triple))

    some_fact_helps = answer == key and any(helps for _, helps, *_ in rows)
    is_settled = gain >= WORTH_TELLING or leaders(whole) != leaders(bare) or some_fact_helps
    texts = [fact.text for fact in evidence.facts]
    return {"probabilities": whole.tolist(), "facts": rows, "read": texts, "is_settled": bool(is_settled)}
