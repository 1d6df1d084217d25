"""One way to cut names and sentences into words, so that the two can be matched."""

import unicodedata
from functools import lru_cache

import regex
import simplemma

LEMMATISER = simplemma.__version__  # another version may give other base forms, and so other graphs
STOP_WORDS = frozenset(
    """a about above after again against all almost also although always am among an and another any anyone
    anything anywhere are aren around as at be became because become been before being below between
    both but by can cannot could couldn d did didn do does doesn doing don done down during each either
    else etc even ever every everyone everything few find for found from further get gets getting go
    goes going gone got had hadn has hasn have haven having he her here hers herself him himself his how
    however i if in into is isn it its itself just kind least less like likely ll lot lots m many may
    maybe me might more most much must my myself neither never no nor not now of off often on once one
    only onto or other others our ours out over own per probably quite rather re really s same shall she
    should shouldn since so some somebody someone something sometimes somewhere sort still such t than
    that the their theirs them themselves then there these they thing things this those though through
    to too toward towards type typically under until up upon us usually ve very was wasn we went were
    weren what whatever when whenever where whether which while who whom whose why will with within
    without would wouldn yet you your yours yourself""".split()  # noqa: SIM905
)

# For some common words, the dictionary gives an archaic or a rare base form.
_MENDED_BASES = {
    **{f"{base}e": base for base in ("develop", "grow", "mix", "play", "sing", "think")},
    **{"gree": "greed", "preferr": "prefer", "shelve": "shelf", "travell": "travel"},
}
_ING_NOUNS = ("building", "ceiling", "clothing", "evening", "morning", "pudding", "wedding")
_REGULAR_PLURALS = (
    (r"(\w+[^aeiou])ies", "y"),  # plonkies
    (r"(\w+(?:ss|x|zz|ch|sh))es", ""),  # blixes
    (r"(\w{2,}[^su])s", ""),  # zorbles, but not "floss" or "glorpus"
)

# Scripts written without spaces are cut into characters; a phrase of them then matches like any other.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+(?:[+#]+(?!\w))?")
_ACCENT_OR_POSSESSIVE = regex.compile(r"(?i)[\u0300-\u036f]|(?<=\w)['’]s\b")


def split_words(text: str) -> list[str]:
    """The words of `text` in their own case, without accents, punctuation or possessive endings."""
    return _WORD.findall(_ACCENT_OR_POSSESSIVE.sub("", unicodedata.normalize("NFKD", text)))


def name_key(name: str) -> str:
    """The form in which a name is looked up: "Sjögren's syndrome" is "sjogren syndrome"."""
    if name.isascii() and name.replace(" ", "").isalnum():  # nearly all of ConceptNet
        return " ".join(name.lower().split())
    return " ".join(split_words(name)).casefold()


@lru_cache(maxsize=200_000)
def lemma(word: str) -> str:
    base = simplemma.lemmatize(word, lang="en").casefold()
    if base != word:
        return _MENDED_BASES.get(base, base)
    # The dictionary leaves the "-ing" on a verb that can also be a noun, such as "sitting" or "buying".
    match = word.endswith("ing") and regex.fullmatch(r"(\w*[aeiouy]\w*)ing", word)
    if not match or word in _ING_NOUNS or word in STOP_WORDS:
        return word
    verb = match[1]
    if regex.search(r"([^aeiouflsz])\1$", verb):
        verb = verb[:-1]
    elif regex.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]|.*(v|th)", verb):  # writing, serving, breathing
        verb += "e"
    return next((form for form in (verb, verb + "e") if simplemma.is_known(form, lang="en")), word)


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """For matching: the lemma, or the singular of a made-up word's regular plural ("blixes" is "blix")."""
    if not word.endswith("s") or lemma(word) != word or simplemma.is_known(word, lang="en"):
        return lemma(word)
    for plural, singular in _REGULAR_PLURALS:
        if match := regex.fullmatch(plural, word):
            return match[1] + singular
    return word


@lru_cache(maxsize=200_000)
def made_up_stem(word: str) -> str:
    """The stem of "zorbles", but only the lemma of "potatos", which is no made-up word."""
    is_made_up = stem(word) != lemma(word) and not simplemma.is_known(stem(word), lang="en")
    return stem(word) if is_made_up else lemma(word)


def without_article(words: list[str]) -> list[str]:
    return words[1:] if len(words) > 1 and words[0].casefold() in ("a", "an", "the") else words


def base_name(name: str) -> str:
    """What all spellings of one concept share: "The Knives" and "a knife" are "knife"."""
    return " ".join(without_article([stem(word) for word in name_key(name).split()])) or name


def base_words(text: str) -> list[str]:
    return [lemma(word) for word in name_key(text).split()]
