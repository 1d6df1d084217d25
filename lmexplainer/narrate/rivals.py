"""The "why not": for each rival, what the facts say of it, and what puts the answer ahead."""

from collections import defaultdict

from ..explain.findings import Fact, Findings, Margin
from ..explain.odds import SMALLEST_EFFECT, WORTH_TELLING
from ..knowledge.facts import key_of, terms
from .phrases import cited, full_stop, listed, percent, quoted
from .selection import facts_about, has_a_fact, is_misread, told_facts, told_objection

_CONTENDER = 0.15  # from this probability up, a rival's fact is named
_NO_HOPE = 0.05  # under this, not even the closest rival's is: in log-odds, a mere mention then looks large
_SURE = 0.8  # an answer that is this likely with no facts does not owe its lead to them
_LONG = 60  # characters; longer names are not repeated where a reader can do without them
_UNAIDED = "the model rates {it} lower even without facts"
_BY_FACTS = "the facts do more for {answer}"
_SAME_FACT = "the same kind of fact holds for {it} ({fact})"
_NO_FACT = "no fact was found for {it}"

Reason = tuple[str, str]  # a clause with places for {it}, {answer} and {fact}; and that fact


def why_not(e: Findings) -> str:
    """A line for each reason, the closest rival first. Rivals that lose for the same reason share one."""
    winners = e.winners(e.probabilities)
    margins = [margin for margin in e.margins if e.choices[margin.choice] not in winners]
    margins.sort(key=lambda margin: -e.probabilities[margin.choice])
    reasons = {margin.choice: _own_reason(e, margin, is_closest=margin is margins[0]) for margin in margins}
    shared = _shared_reasons(e, [margin for margin in margins if reasons[margin.choice] is None])
    rivals_by_reason: dict[Reason, list[int]] = defaultdict(list)
    for rival, reason in reasons.items():
        clause, fact = reason or shared[rival]
        if clause.startswith(_SAME_FACT):  # the closest rival's version of it stands for them all
            fact = next((cites for said, cites in rivals_by_reason if said == clause), fact)
        rivals_by_reason[clause, fact].append(rival)

    answer = quoted(e.choices[e.answer]) if len(e.choices[e.answer]) < _LONG / 2 else "the answer"
    lines: list[str] = []
    for (clause, fact), rivals in rivals_by_reason.items():
        names = listed(list(dict.fromkeys(quoted(e.choices[rival]) for rival in rivals)), last="or")
        if len(lines) == len(rivals_by_reason) - 1 and len(rivals) > 1 and len(names) > _LONG:
            names = "the rest" if lines else "the other choices"
        share = percent(sum(e.probabilities[rival] for rival in rivals))
        it, share = ("it", share) if len(rivals) == 1 else ("them", f"{share} together")
        lines.append(full_stop(f"Not {names} ({share}): {clause.format(it=it, answer=answer, fact=fact)}"))
    return "\n".join(lines) or "No choice was rejected."


def _own_reason(e: Findings, margin: Margin, is_closest: bool) -> Reason | None:
    """One that rests on a fact about this rival."""
    rival = margin.choice
    if objection := told_objection(e, rival):
        return "a fact counts against {it}: {fact}", cited(objection)
    if twins := [cited(fact) for fact in facts_about(e, rival) if _is_the_answers_too(e, fact, rival)]:
        if margin.wording >= SMALLEST_EFFECT or margin.graph <= 0:
            return f"{_SAME_FACT}, so that does not separate the choices; {_UNAIDED}", twins[0]
        return f"{_SAME_FACT}, so that should not separate the choices; yet {_BY_FACTS}", twins[0]
    least = _NO_HOPE if is_closest else _CONTENDER
    if (facts := told_facts(e, rival)) and e.probabilities[rival] >= least:
        helps = (
            "the model takes a negative fact as support for"
            if is_misread(e, facts[0], rival)
            else "a fact helps"
        )
        lead = _BY_FACTS if _facts_lead(e, margin) else _UNAIDED
        return f"{helps} {{it}} ({{fact}}), but {lead}", cited(facts[0])
    return None


def _shared_reasons(e: Findings, margins: list[Margin]) -> dict[int, Reason]:
    """The other rivals get one reason if it is true of them all, and else two."""
    by_facts = [margin.choice for margin in margins if _facts_lead(e, margin)]
    if len(by_facts) < len(margins) and all(margin.wording >= WORTH_TELLING for margin in margins):
        by_facts = []
    unaided = [margin.choice for margin in margins if margin.choice not in by_facts]

    bare = e.probabilities_without_graph
    reasons: dict[int, Reason] = {}
    for lead, rivals in ((_BY_FACTS, by_facts), (_UNAIDED, unaided)):
        clause = lead
        if e.graph is None:
            clause = "the model rates {it} lower"
        elif not any(has_a_fact(e, rival) for rival in rivals):
            is_enough = lead == _BY_FACTS and e.basis == "facts" and e.facts[e.answer]
            clause = _NO_FACT if is_enough else f"{_NO_FACT}, and {lead}"
        elif lead == _UNAIDED:
            best = percent(max((bare[rival] for rival in rivals), default=0))
            at_most = "at most " if len(rivals) > 1 and best != "<1%" else ""
            clause += f" ({at_most}{best} against {percent(bare[e.answer])})"
        else:
            clause += f", which gets {percent(bare[e.answer])} with no facts"
        reasons |= dict.fromkeys(rivals, (clause, ""))
    return reasons


def _facts_lead(e: Findings, margin: Margin) -> bool:
    """The answer's lead is `wording` plus `graph`, so if this is false, it leads with no facts."""
    needs_facts = e.basis == "facts" and e.probabilities_without_graph[e.answer] < _SURE
    return margin.wording <= 0 or (needs_facts and margin.graph >= min(margin.wording, WORTH_TELLING))


def _is_the_answers_too(e: Findings, fact: Fact, rival: int) -> bool:
    """Whether the one fact that "why" names becomes this one, with the rival in the answer's place."""
    told = told_facts(e, e.answer)
    if len(told) != 1 or not told[0].triple or not fact.triple:
        return False
    head, relation, tail = told[0].triple
    answer = terms(e.choices[e.answer])
    head, tail = (e.choices[rival] if terms(end) == answer else end for end in (head, tail))
    return fact.triple != told[0].triple and key_of((head, relation, tail)) == key_of(fact.triple)
