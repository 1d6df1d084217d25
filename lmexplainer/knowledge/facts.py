"""A fact as a sentence. The sentence model reads this text, and explanations cite it."""

import re
from dataclasses import dataclass, field
from typing import Any

from .graph import Triple
from .naming import as_triple, fact_key
from .relations import VERBS, canonical_relation, relation_key
from .words import STOP_WORDS, name_key, stem

# These sentences are a model's input. Raise this when one changes, so that no cached result is replayed.
SENTENCE_VERSION = 1
MAX_CHARACTERS = 2000
_SIGN = re.compile(r"[<>=≤≥≠%$€£]|-(?=\d)")  # names are matched by their words, yet ">5" is not "<5"

# A concept may be any phrase, so it is always quoted. For these relations the plain verb would still
# need a phrase of the right kind after it: "flowers can many colors".
_FORMS = {
    "CapableOf": "one thing {head} can do is {tail}",
    "NotCapableOf": "one thing {head} cannot do is {tail}",
    "ReceivesAction": "one thing done to {head} is {tail}",
}


@dataclass(frozen=True)
class Statement:
    """A fact as a model reads it."""

    text: str
    triple: Triple | None = None  # None for a fact that came as a sentence
    other_spellings: tuple[Triple, ...] = ()  # the graph's other ways to say it, such as a plural
    is_own: bool = field(default=False, compare=False)  # the user gave it, and not a background graph

    @property
    def keys(self) -> set[Triple | str]:
        """A fact can be named by its sentence, and by its triple if it has one."""
        return {key_of(name) for name in (self.text, self.triple) if name}


def fact_sentence(triple: Triple) -> str:
    """A graph's triple as a clause: “milk” is found in “fridge”."""
    head, relation, tail = triple
    head, tail = f"“{head}”", f"“{tail}”"
    if relation in _FORMS:
        return _FORMS[relation].format(head=head, tail=tail)
    return f"{head} {VERBS.get(relation) or relation_words(relation)} {tail}"


def key_of(fact: Triple | str) -> Triple | str:
    """What all the ways to write a fact share."""
    if isinstance(fact, str):  # its case and signs stay: "x > 5" is not "x < 5", and "CO" is not "Co"
        return " ".join(fact.split()).removesuffix(".")
    head, relation, tail = fact
    head, relation, tail = fact_key((head, canonical_relation(relation), tail))
    signs = "".join(_SIGN.findall(" ".join(fact)))
    return head, relation_key(relation) + signs, tail


def relation_words(relation: str) -> str:
    """UsedFor as "used for", and may_treat as "may treat"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", relation).lower()


def terms(text: str) -> set[str]:
    """The words by which facts and questions are matched: stems, without stop words."""
    return {stem(word) for word in name_key(text).split() if word not in STOP_WORDS}


def has_phrase(text: str, phrase: str) -> bool:
    """Whether `text` names a concept, in any inflection."""
    whole, part = (" ".join(map(stem, name_key(one).split())) for one in (text, phrase))
    return bool(part) and f" {part} " in f" {whole} "


def mentions(fact: Any, text: str, but: str = "") -> bool:
    """Whether a fact shares a word with a choice or a question, other than the words of `but`."""
    said = f"{fact.triple[0]} {fact.triple[2]}" if fact.triple else fact.text
    return bool(terms(said) & (terms(text) - terms(but)))


def own_statement(given: Any) -> Statement:
    """From a user's sentence or triple, or a fact of an explanation. It keeps the user's words."""
    if hasattr(given, "triple"):
        statement = Statement(given.text, given.triple, is_own=True)
    elif isinstance(given, str):
        statement = Statement(given.strip(), is_own=True)
    else:
        head, relation, tail = as_triple(given)
        verb = VERBS.get(relation) or relation_words(relation)
        statement = Statement(f"{head} {verb} {tail}", (head, relation, tail), is_own=True)
    if not 0 < len(statement.text) <= MAX_CHARACTERS:
        raise ValueError(
            f"A fact has 1 to {MAX_CHARACTERS:,} characters, and {statement.text[:40]!r} has "
            f"{len(statement.text):,}. Give one sentence for each fact."
        )
    return statement
