"""Does a chat model's text cite its evidence, and argue for the right answer?"""

import regex

from ..explain.findings import Fact, Findings, Narration
from ..knowledge.facts import terms
from ..knowledge.words import base_words
from .phrases import listed, quoted
from .selection import relied_on


def check_text(why: str, e: Findings, narrator: str, prompts: str = "paper") -> Narration:
    """Match base forms of words. This catches plain cases, and cannot judge an argument."""
    plain = regex.sub(r"(?i)n['’]t\b|\b(?:never|cannot)\b", " not", why)
    sentences = [_spaced(sentence) for sentence in regex.split(r"[.!?;\n]+", plain)]
    text = _spaced(why)
    cited = cited_concepts(why, e)
    answer = _spaced(e.choices[e.answer])
    others = [choice for choice in e.choices if _spaced(choice) not in answer]
    rivals = [choice for choice in others if any(_is_concluded(choice, s) for s in sentences)]
    if not rivals and answer not in text:
        rivals = [choice for choice in others if _spaced(choice) in text]
    flags = []
    if prompts == "paper" and not cited:
        flags.append("The text cites none of the reason-elements.")
    if prompts == "facts" and relied_on(e) and not cited_facts(why, e):
        flags.append("The text cites none of the facts.")
    if rivals:
        flags.append(f"The text seems to argue for another answer: {listed([quoted(r) for r in rivals])}.")
    return Narration(narrator, cited, flags)


def cited_facts(why: str, e: Findings) -> list[Fact]:
    """The answer's facts that `why` names: both concepts in one sentence, or most of a sentence's words."""
    sentences = [terms(sentence) for sentence in regex.split(r"[!?;\n]|\.\s", why)]

    def is_cited(fact: Fact) -> bool:
        if fact.triple:
            return any(terms(f"{fact.triple[0]} {fact.triple[2]}") <= said for said in sentences)
        return len(terms(fact.text) & terms(why)) >= 2 / 3 * len(terms(fact.text))

    return [fact for fact in relied_on(e) if is_cited(fact)]


def cited_concepts(why: str, e: Findings) -> list[str]:
    """The reason-elements that `why` names, by whole words: "part" does not cite "art"."""
    text = _spaced(why)
    return [one.concept for one in e.reason_elements if _spaced(one.concept) in text]


def _is_concluded(choice: str, sentence: str) -> bool:
    name = regex.escape(_spaced(choice).strip())
    verb = "(?:(?:must|should|would) )?be"
    best = "(?:the )?(?:(?:correct|right|best|good|most|much|likely) )+"
    said = rf" (?:(?:answer|choice|option|prediction) {verb}|choose|predict) (?:(?!not )\w+ )?{name} "
    return bool(regex.search(rf"(?<! not){said}| {name} {verb} {best}", sentence))


def _spaced(text: str) -> str:
    return f" {' '.join(base_words(text))} "
