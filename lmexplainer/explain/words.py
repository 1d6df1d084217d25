"""Measure what the wording did: leave out one word at a time, with the graphs emptied."""

from collections import defaultdict

import numpy as np
import regex

from ..data.questions import Question
from ..knowledge.words import STOP_WORDS
from ..models.gat.text_batch import TextFormat
from .answered import AnsweredQuestion, log_odds
from .edits import emptied
from .findings import NIL_EFFECT, Margin

_WORD = regex.compile(r"\s*(\w+(?:['’-]\w+)*)")
_NEGATIONS = frozenset({"no", "not", "never", "nor", "neither", "without", "cannot"})
# Each word tried costs a pass of the language model, and a gradient costs a little over two.
_MOST_TRIED, _SHORTLIST = 10, 8
_WORDS_PER_RIVAL = 3


class WordEvidence:
    def __init__(self, answered: AnsweredQuestion, question: Question, text_format: TextFormat) -> None:
        self._answered, self._text = answered, question.text.strip()
        self._graphs = emptied(answered.graphs)
        self.wording = answered.logits_after([emptied])[0]  # [choices]: the logits with no graph

        found = dict.fromkeys(_WORD.findall(self._text))
        self.words = [word for word in found if word.casefold() not in STOP_WORDS - _NEGATIONS]
        if len(self.words) > _MOST_TRIED:
            self.words = self._shortlist(text_format)
        self.without_word = np.empty((0, len(self.wording)))  # [words, choices]
        if self.words:
            tokens = text_format.tokenize([(self._without(word), question.choices) for word in self.words])
            logits = answered.scorer.read(tokens, self._graphs * len(tokens)).logits
            self.without_word = logits.view(len(tokens), -1).cpu().double().numpy()

    def effects(self, top: int) -> list[tuple[str, float]]:
        """The words without which the answer's log-odds fall most."""
        falls = log_odds(self.wording) - log_odds(self.without_word)
        return self._strongest(falls[:, self._answered.answer], top)

    def margin(self, rival: int) -> Margin:
        """The answer's lead over `rival`, split into what it is with emptied graphs, and the rest."""

        def lead(logits: np.ndarray) -> np.ndarray:
            return logits[..., self._answered.answer] - logits[..., rival]

        whole, wording = float(lead(self._answered.logits)), float(lead(self.wording))
        words = self._strongest(wording - lead(self.without_word), _WORDS_PER_RIVAL)
        return Margin(rival, wording, whole - wording, words)

    def _strongest(self, falls: np.ndarray, top: int) -> list[tuple[str, float]]:
        ranked = sorted(zip(self.words, falls.tolist(), strict=True), key=lambda pair: -pair[1])
        return [(word, fall) for word, fall in ranked[:top] if fall >= NIL_EFFECT]

    def _without(self, word: str) -> str:
        return _WORD.sub(lambda match: "" if match[1] == word else match[0], self._text)

    def _shortlist(self, text_format: TextFormat) -> list[str]:
        """The words to which the answer is most sensitive. A gradient picks them; each is then tried."""
        tokens = self._answered.example.tokens
        of_token = self._answered.scorer.token_saliency(tokens, self._graphs, self._answered.answer)
        of_character = np.zeros(len(self._text))
        for place, (start, stop) in text_format.spans(self._text, tokens).items():
            of_character[start:stop] = float(of_token[place])
        of_word: dict[str, float] = defaultdict(float)
        for match in _WORD.finditer(self._text):
            of_word[match[1]] += of_character[slice(*match.span(1))].max()
        return sorted(self.words, key=lambda word: -of_word[word])[:_SHORTLIST]
