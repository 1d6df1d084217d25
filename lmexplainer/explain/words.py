"""Measure what each word of the question did."""

import regex

from ..data.questions import Question
from ..knowledge.words import STOP_WORDS
from ..model.text_batch import TextFormat
from ..training.batching import chunks
from .answered import AnsweredQuestion, log_odds
from .edits import emptied
from .findings import NIL_EFFECT
from .scorer import QUESTIONS_PER_BATCH

_NEGATIONS = frozenset({"no", "not", "never", "nor", "neither", "without", "cannot"})


def word_effects(
    answered: AnsweredQuestion, question: Question, text_format: TextFormat, top: int
) -> list[tuple[str, float]]:
    """Occlusion, with the graphs emptied: the fall in the answer's log-odds when a word is left out."""
    pieces = regex.split(r"(\s*\w+(?:['’-]\w+)*)", question.text)  # the odd ones are words
    found = dict.fromkeys(piece.strip() for piece in pieces[1::2])
    words = [word for word in found if word.casefold() not in STOP_WORDS - _NEGATIONS]
    texts = ["".join(piece for piece in pieces if piece.strip() != word) for word in words]
    whole, effects = log_odds(answered.logits_after([emptied]))[0, answered.answer], []
    for batch in chunks(texts, QUESTIONS_PER_BATCH):
        tokens = text_format.tokenize([(text, question.choices) for text in batch])
        logits = answered.scorer.read(tokens, emptied(answered.graphs) * len(batch)).logits.view(
            len(batch), -1
        )
        effects += (whole - log_odds(logits.cpu().numpy())[:, answered.answer]).tolist()
    ranked = sorted(zip(words, effects, strict=True), key=lambda pair: -pair[1])
    return [(word, effect) for word, effect in ranked[:top] if effect >= NIL_EFFECT]
