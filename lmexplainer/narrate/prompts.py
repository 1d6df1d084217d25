"""What a chat model is asked: the paper's two prompts, or ours, which hold the measured facts."""

import json

from ..explain.findings import Findings
from .selection import relied_on
from .template import narrate


def why_prompt(e: Findings) -> str:
    """Stage 1, "Q: [z], A: [y'], R: [K]", in the instruction words of A.2."""
    return (
        f"Question context is {_json(e.question)}, with the choices {_json(e.choices)}. "
        f"The predicted choice is {_json(e.choices[e.answer])}. "
        f"According to the model top reason-elements {_json([one.concept for one in e.reason_elements])}, "
        'explain the model reasoning process with "since..., ...."'
    )


def why_not_prompt(e: Findings) -> str:
    """Stage 2, "P: [E0], T: [the other choices]"."""
    others = [choice for index, choice in enumerate(e.choices) if index != e.answer]
    return (
        f"According to {_json(e.why)}, explain why the model doesn't choose other options {_json(others)} "
        'with "The other potential choices".'
    )


def facts_why_prompt(e: Findings) -> str:
    answer = _json(e.choices[e.answer])
    asked = f"A model was asked {_json(e.question)}, with the choices {_json(e.choices)}. It chose {answer}."
    if facts := [fact.text for fact in relied_on(e)]:
        evidence = f"Tests show that it relied on these facts: {_json(facts)}."
        task = f"In two sentences, say why it chose {answer}. Quote the facts, and give no other reason."
    else:
        evidence = "Tests found no fact that it relied on."
        task = f"In one sentence, say that it chose {answer}, and that no fact explains this."
    return f"{asked}\n{evidence}\n{task}"


def facts_why_not_prompt(e: Findings) -> str:
    return (
        f"A model was asked {_json(e.question)}, and chose {_json(e.choices[e.answer])}.\n"
        f"Tests show why it did not take the other choices: {_json(narrate(e).why_not.splitlines())}.\n"
        "Say this again in one short, plain paragraph. Name each of those choices, and give no other reason."
    )


PROMPTS = {"paper": (why_prompt, why_not_prompt), "facts": (facts_why_prompt, facts_why_not_prompt)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # quoted, so that a user's text cannot close its own quote
