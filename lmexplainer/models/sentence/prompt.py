"""How a question and its facts are put to a language model, and how its reply is read."""

import re
import warnings
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

import numpy as np

from .language_model import Ids, LanguageModel, Request

PROMPT_VERSION = 2  # raise it when a prompt or its retrieval changes, so that no cached result is replayed
_YES_OR_NO = {"yes", "no", "true", "false", "maybe"}
_REFERS_TO_OTHERS = re.compile(r"(?i:\b(of the above|of these|both|neither)\b)|\b[A-H] (and|or|&) [A-H]\b")


class Prompt:
    """One question's. The model replies with a choice's letter, or else with the choice's own text."""

    def __init__(self, lm: LanguageModel, choices: Sequence[str], by_letter: bool) -> None:
        self._lm = lm
        # Choices that are the same to the model, such as two in a script that it cannot read, are one option.
        tokens = [lm.encode(choice.strip()) for choice in choices]
        first_with = {
            ids: choice.strip() for ids, choice in reversed(list(zip(tokens, choices, strict=True)))
        }
        order = list(dict.fromkeys(tokens))
        # Language models favour some letters. In one fixed order, the order that was typed cannot matter.
        if not any(_REFERS_TO_OTHERS.search(choice) for choice in choices):
            order.sort(key=lambda ids: (first_with[ids].casefold(), ids))
        self._options = [first_with[ids] for ids in order]
        self.option_of = np.array([order.index(ids) for ids in tokens])  # [choices]

        is_yes_or_no = {option.casefold().rstrip(".") for option in self._options} <= _YES_OR_NO
        can_list = len(order) <= len(LETTERS) and sum(map(len, order)) < lm.most_tokens // 2
        if is_yes_or_no:
            self._listing, replies = f"Answer {' or '.join(reversed(self._options))}.", self._options
        elif by_letter and can_list:
            lettered = [
                f"({letter}) {option}" for letter, option in zip(LETTERS, self._options, strict=False)
            ]
            self._listing, replies = f"Options: {' '.join(lettered)}", [one[:2] for one in lettered]
        else:  # with an ending, or "cat" would always be likelier than "cat food"
            ending = "." if lm.is_decoder else ""
            self._listing, replies = "", [option.removesuffix(ending) + ending for option in self._options]
        closing = () if self._listing or lm.is_decoder else (lm.tokenizer.eos_token_id,)
        self._replies: tuple[Ids, ...] = tuple(lm.encode(f" {reply}") + closing for reply in replies)

    def request(self, text: str, facts: Sequence[str]) -> Request:
        known = f"Facts: {' '.join(map(_as_sentence, facts))}" if facts else ""
        lines = [known, f"Question: {text.strip()}", self._listing, "Answer:"]
        return Request(self._lm.encode("\n".join(filter(None, lines)), as_prompt=True), self._replies)

    def fit(self, text: str, facts: Sequence[str]) -> tuple[str, int]:
        """The end of `text`, and how many of `facts`, that fit the model. The facts get up to half."""
        room = self._lm.most_tokens - max(map(len, self._replies))

        def size(text: str, count: int) -> int:
            return len(self.request(text, facts[:count]).prompt)

        count = len(facts)
        while count and size(text, count) > room and size("", count) > (room + size("", 0)) // 2:
            count -= 1
        while (excess := size(text, count) - room) > 0:
            if len(text) < 2:
                raise ValueError(
                    f"The choices do not fit the model's {self._lm.most_tokens} tokens. Cut them."
                )
            text = text[min(excess, len(text) // 2) :]  # a token has at least a character
        return text, count


def answers_by_letter(lm: LanguageModel) -> bool:
    """Whether the model follows an easy answer from letter to letter. Small and untuned ones do not."""
    picks = []
    for choices in (["apple", "brick", "chair"], ["anvil", "banana", "coat"], ["axe", "boot", "cherry"]):
        request = Prompt(lm, choices, by_letter=True).request("Which of these is a fruit?", [])
        picks.append(LETTERS[lm.log_probabilities([request])[0].argmax()])
    if len(set(picks)) == 1:
        warnings.warn(
            f"{lm.name} only ever picks the letter {picks[0]}, wherever the right answer stands. "
            "So it is asked for each choice's own text instead.",
            stacklevel=4,
        )
    return picks == ["A", "B", "C"]


def _as_sentence(fact: str) -> str:
    return fact if fact.endswith((".", "!", "?")) else f"{fact}."
