"""Find the concepts that a piece of raw text mentions."""

import warnings
from collections.abc import Sequence
from statistics import fmean

from ..data.questions import Question
from .graph import KnowledgeGraph
from .words import STOP_WORDS, lemma, made_up_stem, split_words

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
        # Any word of a name may come with a determiner, as in "give the dog a bone".
        for stop in range(start + 1, min(start + 2 * kg.index.longest_name, len(words)) + 1):
            phrase = words[start:stop]
            if len(_without_determiners(phrase)) > kg.index.longest_name:
                break
            if any(is_content[start:stop]):
                keys |= _forms(kg, phrase)
    return kg.lookup(list(keys))


def ground_choice(kg: KnowledgeGraph, choice: str) -> list[int]:
    """A choice that is itself a concept stands for that alone: "hot dog" is neither hot nor a dog."""
    words = [word.casefold() for word in split_words(choice)]
    return (kg.lookup(list(_forms(kg, words))) if words else []) or ground(kg, choice)


def grounded_shares(kg: KnowledgeGraph, questions: Sequence[Question]) -> dict[str, float]:
    """The shares of the questions, and of their choices, that name some concept. Warns if either is low."""
    shares = {
        "questions": fmean(bool(ground(kg, one.text)) for one in questions),
        "choices": fmean(bool(ground_choice(kg, choice)) for one in questions for choice in one.choices),
    }
    if low := [f"{share:.0%} of the {part}" for part, share in shares.items() if share < _LOW_SHARE]:
        warnings.warn(
            f"Only {' and '.join(low)} name a concept of {kg.name}, so the model will find few facts. "
            "Use a graph of the questions' subject and language, with concepts named in plain words.",
            stacklevel=3,
        )
    return shares


def _forms(kg: KnowledgeGraph, words: list[str]) -> set[str]:
    """The phrase "reading the books" may be stored as "reading books", "read books", "read book", ..."""
    bare = _without_determiners(words)
    bases = [lemma(word) for word in bare]
    forms = [words, [lemma(word) for word in words], bare, bases]
    forms += [bases[:1] + bare[1:], bare[:-1] + bases[-1:]]  # only the verb's base form, or only the noun's
    if not kg.is_conceptnet:  # whose rare words are real ones, and were found only as written in training
        forms += [[made_up_stem(word) for word in phrase] for phrase in (words, bare)]
    as_written = " ".join(words)
    return {form for form in map(" ".join, forms) if form == as_written or form not in STOP_WORDS}


def _without_determiners(words: list[str]) -> list[str]:
    return [word for word in words[:-1] if word not in _DETERMINERS] + words[-1:]
