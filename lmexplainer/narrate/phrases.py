"""Facts, lists and numbers as English."""

from collections.abc import Sequence

from ..explain.findings import Fact
from ..knowledge.facts import relation_words
from ..knowledge.graph import Triple

_MOST_LISTED = 5


def quoted(text: str) -> str:
    return f"“{' '.join(text.split())}”"


def cited(fact: Fact) -> str:
    return quoted(fact.text) if fact.is_own else fact.text


def listed(items: Sequence[str], last: str = "and") -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[:3], f"{len(items) - 3} others"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def full_stop(text: str) -> str:
    """A quoted sentence brings its own."""
    return text if text.endswith((".”", "!”", "?”", "。”")) else f"{text}."


def percent(probability: float) -> str:
    return "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"


def path_arrows(stops: Sequence[str], path: Sequence[Triple]) -> str:
    """eye –used for→ see ←related to– reading: in walking order, with each triple's own direction."""
    text = stops[0]
    for stop, (_, relation, tail) in zip(stops[1:], path, strict=True):
        words = relation_words(relation)
        text += f" –{words}→ {stop}" if tail == stop else f" ←{words}– {stop}"
    return text
