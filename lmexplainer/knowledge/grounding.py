"""Find the concepts that a piece of raw text mentions."""

import warnings
from collections.abc import Sequence
from statistics import fmean

from ..data.questions import Question
from .graph import KnowledgeGraph
from .words import STOP_WORDS, lemma, split_words

_DETERMINERS = frozenset({"a", "an", "the", "my", "your", "his", "her", "its", "our", "their"})
_LOW_SHARE = 0.5


def ground(kg: KnowledgeGraph, text: str) -> list[int]:
    """Every concept named by a word or phrase of `text`, as written or in its base form."""
    written = split_words(text)
    words = [word.casefold() for word in written]
    # "WHO" and "US" are names, unless the whole text is in capitals.
    is_content = [
        word not in STOP_WORDS or (len(word) > 1 and original.isupper() and not text.isupper())
        for word, original in zip(words, written, strict=True)
    ]
    keys: set[str] = set()
    for start in range(len(words)):
        for stop in range(start + 1, min(start + kg.index.longest_name + 1, len(words)) + 1):
            if any(is_content[start:stop]):
                keys |= _forms(words[start:stop])
    return kg.lookup(list(keys))


def ground_choice(kg: KnowledgeGraph, choice: str) -> list[int]:
    """A choice that is itself a concept stands for that alone: "hot dog" is neither hot nor a dog."""
    words = [word.casefold() for word in split_words(choice)]
    return (kg.lookup(list(_forms(words))) if words else []) or ground(kg, choice)


def grounded_shares(kg: KnowledgeGraph, questions: Sequence[Question]) -> dict[str, float]:
    """The shares of the questions, and of their choices, that name some concept. Warns if either is low."""
    shares = {
        "questions": fmean(bool(ground(kg, one.text)) for one in questions),
        "choices": fmean(bool(ground_choice(kg, choice)) for one in questions for choice in one.choices),
    }
    if min(shares.values()) < _LOW_SHARE:
        warnings.warn(
            f"Only {shares['questions']:.0%} of the questions and {shares['choices']:.0%} of the choices "
            f"name a concept of {kg.name}, so the language model will mostly answer alone. "
            "Use a graph of the questions' subject and language, with concepts named in plain words.",
            stacklevel=3,
        )
    return shares


def _forms(words: list[str]) -> set[str]:
    """The phrase "reading the books" may be stored as "reading books", "read books", "read book", ..."""
    bare = [word for word in words[:-1] if word not in _DETERMINERS] + words[-1:]
    bases = [lemma(word) for word in bare]
    forms = (
        words,
        [lemma(word) for word in words],
        bare,
        bases,
        bases[:1] + bare[1:],
        bare[:-1] + bases[-1:],
    )
    return {" ".join(form) for form in forms} - (STOP_WORDS - {" ".join(words)})
