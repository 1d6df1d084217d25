"""Does a chat model's text cite its evidence, and argue for the right answer?"""

import regex

from ..explain.findings import Fact, Findings, Narration
from ..knowledge.words import base_words
from .phrases import listed, quoted
from .selection import told_facts


def check_text(why: str, e: Findings, narrator: str, prompts: str = "paper") -> Narration:
    """Match base forms of words. This catches plain cases, and cannot judge an argument."""
    plain = regex.sub(r"(?i)n['’]t\b|\b(?:never|cannot)\b", " not", why)
    sentences = [_spaced(sentence) for sentence in regex.split(r"[.!?;\n]+", plain)]
    text = _spaced(why)
    cited = [one.concept for one in e.reason_elements if _spaced(one.concept) in text]
    answer = _spaced(e.choices[e.answer])
    others = [choice for choice in e.choices if _spaced(choice) not in answer]
    rivals = [choice for choice in others if any(_is_concluded(choice, s) for s in sentences)]
    if not rivals and answer not in text:
        rivals = [choice for choice in others if _spaced(choice) in text]
    flags = []
    if prompts == "paper" and not cited:
        flags.append("The text cites none of the reason-elements.")
    if prompts == "facts" and told_facts(e, e.answer) and not cited_facts(why, e):
        flags.append("The text cites none of the facts.")
    if rivals:
        flags.append(f"The text seems to argue for another answer: {listed([quoted(r) for r in rivals])}.")
    return Narration(narrator, cited, flags)


def cited_facts(why: str, e: Findings) -> list[Fact]:
    """The answer's facts that have both of their concepts in one sentence of `why`."""
    sentences = [_spaced(sentence) for sentence in regex.split(r"[.!?;\n]+", why)]
    return [
        fact
        for fact in told_facts(e, e.answer)
        if any(_spaced(fact.triple[0]) in one and _spaced(fact.triple[2]) in one for one in sentences)
    ]


def _is_concluded(choice: str, sentence: str) -> bool:
    name = regex.escape(_spaced(choice).strip())
    verb, best = (
        "(?:(?:must|should|would) )?be",
        "(?:the )?(?:(?:correct|right|best|good|most|much|likely) )+",
    )
    said = rf" (?:(?:answer|choice|option|prediction) {verb}|choose|predict) (?:(?!not )\w+ )?{name} "
    return bool(regex.search(rf"(?<! not){said}| {name} {verb} {best}", sentence))


def _spaced(text: str) -> str:
    return f" {' '.join(base_words(text))} "
