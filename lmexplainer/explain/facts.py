"""Find the facts that carry each choice, by deleting them. This works for any model behind the seam."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import softmax

from ..data.questions import leaders
from ..knowledge.facts import mentions
from ..models.interface import Evidence
from .findings import Fact, Support
from .odds import SMALLEST_EFFECT, log_odds

_MOST_FACTS = 6  # for one choice
_ENOUGH = 0.75  # of what all of a choice's facts do; the rest is small beside the strongest


class FactSearch:
    def __init__(self, evidence: Evidence, choices: Sequence[str], bare_logits: np.ndarray) -> None:
        """`bare_logits` are those with no facts. Each promising fact is deleted alone, here and now."""
        self._evidence, self._choices = evidence, choices
        self._shortlists = [evidence.shortlist(choice) for choice in range(len(choices))]
        self._direct = evidence.direct_facts()
        tried = sorted(set(self._direct).union(*self._shortlists))
        self.logits, *without = self._logits_without([[], *([fact] for fact in tried)])
        self.answer = int(self.logits.argmax())
        self._without = dict(zip(tried, without, strict=True))
        self._effects = {fact: self._fall(logits) for fact, logits in self._without.items()}  # [choices] each
        self._gain = self._fall(bare_logits)  # [choices]: what everything that was retrieved is worth

    def of_choice(self, choice: int) -> tuple[list[Fact], Support]:
        """The facts that carry a choice, strongest first, and what they do together."""
        carrying, logits = self._carrying(choice)
        carrying.sort(key=lambda fact: -self._effects[fact][choice])
        support = Support(float(self._fall(logits)[choice]), softmax(logits).tolist(), self._against(choice))
        return [self._described(fact, choice) for fact in carrying], support

    def direct_facts(self) -> list[Fact]:
        return [self._described(fact, self.answer) for fact in self._direct]

    def deciding_fact(self) -> Fact | None:
        """Of all the facts tried, the strongest without which the answer loses."""
        deciding = [
            fact for fact, logits in self._without.items() if self.answer not in leaders(softmax(logits))
        ]
        strongest = max(deciding, key=lambda fact: self._effects[fact][self.answer], default=None)
        return None if strongest is None else self._described(strongest, self.answer)

    def _carrying(self, choice: int) -> tuple[list[int], np.ndarray]:
        """The few facts to show, and the logits without them all.

        Delete the strongest, then the strongest two, and so on. This finds facts that back each other up:
        alone each does little, since the others stand in for it.
        """
        in_order = self._in_favour(choice)[:_MOST_FACTS]
        if not in_order:
            return [], self.logits
        logits = [self._without[in_order[0]]]
        if self._fall(logits[0])[choice] < _ENOUGH * self._gain[choice]:
            logits += self._logits_without([in_order[:count] for count in range(2, len(in_order) + 1)])
        falls = [self._fall(row)[choice] for row in logits]
        if max(falls) < SMALLEST_EFFECT:
            return [], self.logits
        last = next(index for index, fall in enumerate(falls) if fall >= _ENOUGH * max(falls))
        return in_order[: last + 1], logits[last]

    def _in_favour(self, choice: int) -> list[int]:
        """The strongest fact for a choice, then its other direct facts, then the rest."""
        facts = [fact for fact in self._shortlists[choice] if self._effects[fact][choice] > 0]
        if choice != self.answer:  # whatever hurts one choice helps all the others a little
            facts = [fact for fact in facts if self._effects[fact].argmax() == choice]
        facts.sort(key=lambda fact: -self._effects[fact][choice])
        return facts[:1] + sorted(facts[1:], key=lambda fact: fact not in self._direct)

    def _against(self, choice: int) -> Fact | None:
        """Any support for one choice lowers the others. An objection also names the choice that it lowers."""
        objections = [
            fact
            for fact in self._shortlists[choice]
            if self._effects[fact][choice] < -SMALLEST_EFFECT and self._names(fact, choice)
        ]
        strongest = min(objections, key=lambda fact: self._effects[fact][choice], default=None)
        return None if strongest is None else self._described(strongest, choice)

    def _names(self, fact: int, choice: int) -> bool:
        """By a word that tells the choice from the answer: "red" in "red key", against "blue key"."""
        shared = "" if choice == self.answer else self._choices[self.answer]
        return mentions(self._evidence.facts[fact], self._choices[choice], but=shared)

    def _logits_without(self, trials: Sequence[Collection[int]]) -> list[np.ndarray]:
        keep = np.ones((len(trials), len(self._evidence.facts)), bool)
        for row, deleted in zip(keep, trials, strict=True):
            row[list(deleted)] = False
        return list(self._evidence.logits(keep)) if trials else []

    def _fall(self, logits: np.ndarray) -> np.ndarray:
        return log_odds(self.logits) - log_odds(logits)

    def _described(self, fact: int, choice: int) -> Fact:
        read = self._evidence.facts[fact]
        effect, probabilities = float(self._effects[fact][choice]), softmax(self._without[fact]).tolist()
        return Fact(read.text, read.triple, effect, probabilities, list(read.other_spellings), read.is_own)
