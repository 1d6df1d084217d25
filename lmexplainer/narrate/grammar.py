"""A triple as an English clause: (toilet, AtLocation, apartment) is "a toilet is found in an apartment".

A concept's own words are never changed. Only small words are added, by rules of thumb with no tagger.
"""

import re

import simplemma

from ..knowledge.graph import Triple
from ..knowledge.relations import VERBS
from ..knowledge.words import STOP_WORDS, lemma
from .phrases import quoted, relation_words

# What a relation's head and tail usually are. The ends of any other relation are quoted as they stand.
_ROLES = {
    "AtLocation": ("thing", "place"),
    "CapableOf": ("thing", "bare"),
    "CausesDesire": ("bare", "aim"),
    "Desires": ("thing", "aim"),
    "HasA": ("thing", "thing"),
    "HasProperty": ("thing", "bare"),
    "IsA": ("thing", "bare"),
    "LocatedNear": ("thing", "thing"),
    "MadeOf": ("thing", "bare"),
    "NotCapableOf": ("thing", "bare"),
    "NotDesires": ("thing", "aim"),
    "NotHasProperty": ("thing", "bare"),
    "PartOf": ("thing", "thing"),
    "ReceivesAction": ("thing", "bare"),
    "UsedFor": ("thing", "aim"),
}
CONTRASTS = {"Antonym", "DistinctFrom"}
_PREPOSITION = re.compile(r"(at|in|on|under|near|inside|outside|outdoors|underground|there)\b")
_NEGATIVE = re.compile(
    r"(?i)\b(no|not|never|neither|cannot|unable|incapable|impossible|unlikely|least|lacks?|without"
    r"|avoids?|dislikes?|hates?|opposite|contrary|reverse|antonym)\b|n['’]t\b"
)
_PLURAL_VERBS = {"is": "are", "has": "have", "wants": "want", "does": "do"}
_UNCOUNTED = frozenset(
    """air alcohol art beer blood bread butter cheese china clothing coal coffee cotton dirt dust
    electricity energy equipment fire flour food fruit fun furniture garbage glue god gold grass hair
    happiness heat heaven hell home honey ice information ink jewelry juice junk knowledge life love
    luggage mail meat milk money music nature news oil oxygen paint paper rain rice salt sand silk silver
    snow soap soup space steel sugar tea time toothpaste traffic trash water wine wood wool work""".split()  # noqa: SIM905
)
_TAKES_THE = frozenset("countryside earth ground internet moon ocean sea sky sun universe world".split())  # noqa: SIM905
_PLACES_ON = frozenset(
    """beach bed bookshelf counter desk earth farm floor ground highway internet island moon mountain
    plate road roof shelf ship sidewalk stage street table wall""".split()  # noqa: SIM905
)
_PLACES_AT = frozenset("concert fair funeral game home meeting party show wedding work".split())  # noqa: SIM905


def fact_sentence(triple: Triple) -> str:
    head, relation, tail = triple
    verb = VERBS.get(relation) or relation_words(relation)
    if relation not in _ROLES:
        return f"{quoted(head)} {verb} {quoted(tail)}"
    head_role, tail_role = _ROLES[relation]
    if head_role == "thing":
        if _is_plural(head):
            first, space, rest = verb.partition(" ")
            verb = _PLURAL_VERBS.get(first, first) + space + rest
        head = _with_article(head)
    if tail_role == "place":
        noun = _noun_of(tail)
        preposition = "on" if noun in _PLACES_ON else "at" if noun in _PLACES_AT else "in"
        verb = verb.removesuffix(" in")
        if _PREPOSITION.match(tail):  # "at hotel", "outside"
            return f"{head} {verb} {tail}"
        verb = f"{verb} {preposition}"
    if tail_role in ("thing", "place"):
        tail = _with_article(tail)
    if tail_role == "aim" and relation != "UsedFor" and _is_participle(tail):
        verb += " to be"
    elif tail_role == "aim" and _starts_with_a_verb(tail):
        verb = verb.removesuffix(" for") + " to"
    return f"{head} {verb} {tail}"


def likewise_sentence(head: str, relation: str) -> str:
    """The same said of a choice that has just been named: "a toilet is found there too"."""
    tail = {"AtLocation": "there", "CapableOf": "do that", "NotCapableOf": "do that"}.get(relation, "that")
    sentence = fact_sentence((head, relation, tail)).replace(quoted("that"), "that")
    return f"{sentence} either" if negation_in(relation) else f"{sentence} too"


def negation_in(relation: str) -> str | None:
    """The words that make a fact of this relation a denial, such as "cannot". None if it is no denial."""
    words = VERBS.get(relation) or relation_words(relation)
    return words if re.search(r"\b(not|cannot|never|no|opposite|distinct)\b", words) else None


def asks_for_a_denial(question: str) -> bool:
    """Whether a fact such as "a dodo cannot fly" could rightly answer it. This goes by words alone."""
    return bool(_NEGATIVE.search(question))


def _with_article(name: str) -> str:
    first, noun = name.split()[0], _noun_of(name)
    is_proper = not name.islower() or simplemma.lemmatize(noun, lang="en")[0].isupper()
    is_activity = first.endswith("ing") and lemma(first) != first and not name.endswith((" room", " store"))
    if is_proper or is_activity or first in STOP_WORDS or noun in _UNCOUNTED or _is_plural(name):
        return name
    if name in _TAKES_THE:
        return f"the {name}"
    return f"an {name}" if re.match(r"[aeio]|u(?!ni|s[eu]|t[ei])|hour|honest|x ?ray", name) else f"a {name}"


def _noun_of(name: str) -> str:
    """The word that a phrase is about: "box" in "box of matches", and in "tool box"."""
    return re.split(r" (?:of|in|on|for|with|at) |(?<=people|person) \w+ing\b", name)[0].split()[-1].casefold()


def _is_plural(name: str) -> bool:
    noun = _noun_of(name)
    is_irregular = noun in ("people", "children", "men", "women", "mice", "teeth", "feet", "clothes")
    return is_irregular or (noun.endswith("s") and lemma(noun) != noun)


def _is_participle(name: str) -> bool:
    """Such as "petted", which a dog wants to be."""
    return name.endswith("ed") and " " not in name and lemma(name) != name


def _starts_with_a_verb(name: str) -> bool:
    """A word is taken for a verb if the dictionary has its "-ing" form."""
    word = name.split()[0].casefold()
    forms = {word + "ing", word.removesuffix("e") + "ing", word + word[-1] + "ing"}
    if word.endswith(("ing", "tion", "ness")) or word in ("more", "some", "good", "new", "that"):
        return False
    return any(simplemma.is_known(form, lang="en") for form in forms)
