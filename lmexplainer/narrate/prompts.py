"""What a chat model is asked."""

import json

from ..explain.findings import Findings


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


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # quoted, so that a user's text cannot close its own quote
