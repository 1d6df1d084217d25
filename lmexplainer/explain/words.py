"""Measure what the wording did: leave out one word at a time, with no facts."""

import numpy as np
import regex

from ..knowledge.words import STOP_WORDS
from ..models.interface import Evidence
from .findings import Margin
from .odds import NIL_EFFECT, log_odds

_WORD = regex.compile(r"\s*(\w+(?:['’-]\w+)*)")
_NEGATIONS = frozenset({"no", "not", "never", "nor", "neither", "without", "cannot"})
_WORDS_PER_RIVAL = 3


class WordSearch:
    def __init__(self, evidence: Evidence, text: str) -> None:
        (self.bare_logits,) = evidence.logits_without_facts([text])
        words = [word for word in _WORD.findall(text) if word.casefold() not in STOP_WORDS - _NEGATIONS]
        # Each costs a pass of the language model. A passage comes before its question, so take the last.
        self._words = list(dict.fromkeys(reversed(words)))[: evidence.most_words][::-1]
        texts = [_without(text.strip(), word) for word in self._words]
        self._logits = evidence.logits_without_facts(texts) if texts else np.empty((0, len(self.bare_logits)))

    def effects(self, answer: int, top: int) -> list[tuple[str, float]]:
        """The words without which the answer's log-odds fall most."""
        falls = log_odds(self.bare_logits) - log_odds(self._logits)  # [words, choices]
        return self._strongest(falls[:, answer], top)

    def margin(self, logits: np.ndarray, answer: int, rival: int) -> Margin:
        """The answer's lead over `rival`, split into what it is with no facts, and the rest."""
        whole = float(logits[answer] - logits[rival])
        wording = float(self.bare_logits[answer] - self.bare_logits[rival])
        falls = wording - (self._logits[:, answer] - self._logits[:, rival])  # [words]
        return Margin(rival, wording, whole - wording, self._strongest(falls, _WORDS_PER_RIVAL))

    def _strongest(self, falls: np.ndarray, top: int) -> list[tuple[str, float]]:
        ranked = sorted(zip(self._words, falls.tolist(), strict=True), key=lambda pair: -pair[1])
        return [(word, fall) for word, fall in ranked[:top] if fall >= NIL_EFFECT]


def _without(text: str, word: str) -> str:
    return _WORD.sub(lambda match: "" if match[1] == word else match[0], text)
