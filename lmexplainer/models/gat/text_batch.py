"""Token ids of questions and choices, laid out as the language model's input."""

import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

PADDING, QUESTION_SEGMENT = -1, 0  # choice c of a sequence is segment c + 1
_MAX_POSITIONS = 512


class Tokens(NamedTuple):
    question: list[int]  # with the opening token, and a separator or the cue
    choices: list[list[int]]  # each with a separator

    @property
    def size(self) -> int:
        return len(self.question) + sum(map(len, self.choices))


class TextBatch(NamedTuple):
    ids: Tensor  # [sequences, tokens]
    segments: Tensor  # [sequences, tokens]
    positions: Tensor  # [sequences, tokens]; each choice's start again after the question
    pooling: Tensor  # [sequences, most choices in one, tokens]: weights that average a choice's tokens
    slots: Tensor  # [choices]: the rows of `pooling` that are real choices


class TextFormat:
    """Lays out `opening question middle`, and then each `choice ending`."""

    def __init__(self, tokenizer: Any, cue: str = "", pair_encoding: bool = False) -> None:
        """`cue` is text to end the question with. `pair_encoding` joins as the tokenizer joins a pair."""
        self.tokenizer = tokenizer
        (cue_ids,) = self._encode([f" {cue.strip()}" if cue.strip() else ""])
        if pair_encoding:
            self.opening, middle, self.ending = _around_a_pair(tokenizer)
            self.middle, self._space = cue_ids + middle, ""
        else:
            self.opening = _first_known(tokenizer.cls_token_id, tokenizer.bos_token_id)  # Qwen and T5: none
            self.ending = _first_known(tokenizer.sep_token_id, tokenizer.eos_token_id)
            self.middle = cue_ids or self.ending
            self._space = " "  # byte-pair vocabularies know a word in mid-sentence by the space before it

    def tokenize(self, prompts: Sequence[tuple[str, Sequence[str]]]) -> list[Tokens]:
        """For each (question, choices). An overlong question loses its beginning, not what it asks."""
        limit = min(self.tokenizer.model_max_length, _MAX_POSITIONS)
        all_questions = self._encode([text.strip() for text, _ in prompts])
        all_choices = iter(self._encode([self._space + c.strip() for _, choices in prompts for c in choices]))
        blank = [self.tokenizer.unk_token_id or 0]  # a choice's vector is a mean, which needs some token
        tokens = []
        for (text, choices), question in zip(prompts, all_questions, strict=True):
            choice_ids = [ids + self.ending or blank for ids in islice(all_choices, len(choices))]
            room = limit - len(self.opening) - len(self.middle) - max(map(len, choice_ids))
            if room < 1:
                raise ValueError(f"A choice of {text[:40]!r} fills the encoder's {limit} tokens. Shorten it.")
            if len(question) > room:
                warnings.warn(f"Only the last {room} tokens of {text[:40]!r} fit the encoder.", stacklevel=2)
            tokens.append(Tokens(self.opening + question[-room:] + self.middle, choice_ids))
        return tokens

    def _encode(self, texts: list[str]) -> list[list[int]]:
        distinct = list(dict.fromkeys(texts))  # a benchmark's choices repeat many times over
        ids = self.tokenizer(distinct, add_special_tokens=False, return_attention_mask=False, verbose=False)
        ids_of = dict(zip(distinct, ids["input_ids"], strict=True))
        return [ids_of[text] for text in texts]


def _first_known(*token_ids: int | None) -> list[int]:
    return [token for token in token_ids if token is not None][:1]


def _around_a_pair(tokenizer: Any) -> tuple[list[int], list[int], list[int]]:
    """The special tokens that the tokenizer puts before, between and after two texts."""
    pair = tokenizer("a", "b")
    parts: tuple[list[int], list[int], list[int]] = [], [], []
    texts_seen = 0
    for token, text in zip(pair["input_ids"], pair.sequence_ids(), strict=True):
        if text is None:
            parts[texts_seen].append(token)
        else:
            texts_seen = text + 1
    return parts


def collate_text(questions: Sequence[Tokens], encoding: str) -> TextBatch:
    """A sequence for each question, or with `encoding="per_choice"` one for each choice."""
    if encoding == "per_choice":
        questions = [Tokens(tokens.question, [choice]) for tokens in questions for choice in tokens.choices]
    width, most = max(tokens.size for tokens in questions), max(len(tokens.choices) for tokens in questions)
    ids, positions = np.zeros((2, len(questions), width), np.int64)  # padding is masked, so any id serves
    segments = np.full_like(ids, PADDING)
    pooling = np.zeros((len(questions), most, width), np.float32)
    slots = []
    for row, (question, choices) in enumerate(questions):
        start = 0
        for segment, part in enumerate((question, *choices)):
            span = slice(start, start + len(part))
            ids[row, span], segments[row, span] = part, segment
            positions[row, span] = np.arange(len(part)) + (len(question) if segment else 0)
            if segment:
                pooling[row, segment - 1, span] = 1 / len(part)
                slots.append(row * most + segment - 1)
            start = span.stop
    return TextBatch(*map(torch.from_numpy, (ids, segments, positions, pooling, np.array(slots))))
