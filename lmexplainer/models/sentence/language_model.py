"""Any Hugging Face model that writes text, asked how likely each of a few replies is."""

import re
import threading
from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
)

from ...hardware import Hardware
from ...pretrained import (
    latest_revision,
    load_architecture,
    load_tokenizer,
    load_transformer,
)
from ...progress import progress

Ids = tuple[int, ...]
DEFAULT = "google/flan-t5-large"
_PINNED = {DEFAULT: "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a"}
_TOKENS_PER_BATCH = 1024
_MOST_TOKENS = 2048


class Request(NamedTuple):
    prompt: Ids
    replies: tuple[Ids, ...]


class LanguageModel:
    def __init__(self, model: Any, tokenizer: Any = None, device: str = "auto") -> None:
        """`model` is a name on the hub, a folder, or a loaded model, which stays on its device."""
        self._origin: str | None = None  # a loaded model has none: its owner can change it at any time
        if isinstance(model, str | PathLike):
            self.name = fspath(model)
            revision = _PINNED.get(self.name) or latest_revision(self.name)
            self._origin = f"{self.name}@{revision}" if tokenizer is None else uuid4().hex
            place, config = Hardware.choose(device, "fp32").device, load_architecture(self.name, revision)
            if not (auto_class := _auto_class(config)):
                raise _refusal(f"{self.name}, a {config.model_type} model,")
            model = load_transformer(self.name, revision, auto_class).to(place)
            tokenizer = tokenizer or load_tokenizer(self.name, revision, is_for_prompts=True)
        elif not hasattr(model, "can_generate") or not model.can_generate() or not _auto_class(model.config):
            raise _refusal(type(model).__name__)
        elif tokenizer is None:
            raise ValueError("A loaded model needs its tokenizer: pass tokenizer=.")
        else:
            self.name = model.name_or_path or type(model).__name__
        self.model, self.tokenizer = model, tokenizer
        self.is_decoder = not model.config.is_encoder_decoder
        positions = getattr(model.config, "max_position_embeddings", None) or _MOST_TOKENS
        self.most_tokens = min(tokenizer.model_max_length, positions, _MOST_TOKENS)
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self._known: LRUCache[Request, np.ndarray] = LRUCache(10_000)  # an edit leaves most prompts the same
        self._lock = threading.Lock()
        # Padding between a shared prefix and the rest would use up a short window, so there prompts go alone.
        window = getattr(model.config, "sliding_window", None) or _MOST_TOKENS
        self._tokens_per_batch = _TOKENS_PER_BATCH if window >= _TOKENS_PER_BATCH else 0

    @property
    def fingerprint(self) -> str:
        """A loaded model's never repeats, since an adapter or a hook changes its answers and no weight."""
        return self._origin or uuid4().hex

    def encode(self, text: str, as_prompt: bool = False) -> Ids:
        """A prompt ends where the reply begins. A user's "</s>" stays text."""
        text = self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)
        is_chat = as_prompt and self.is_decoder and self.tokenizer.chat_template
        if is_chat:
            asked, _, cue = text.rpartition("\n")  # the last line, "Answer:", opens the model's turn
            turn = [{"role": "user", "content": asked}]
            options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
            text = self.tokenizer.apply_chat_template(turn, **options)
            text += f"</think>\n\n{cue}" if text.rstrip().endswith("<think>") else cue
        with_special = as_prompt and not is_chat  # a template brings its own
        return tuple(self.tokenizer(text, add_special_tokens=with_special, verbose=False)["input_ids"])

    def log_probabilities(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """For each request, [replies]: log P(reply | prompt)."""
        with self._lock, torch.no_grad():
            found = {request: self._known[request] for request in requests if request in self._known}
            new = sorted(set(requests) - set(found), key=lambda request: (len(request.prompt), request))
            was_training = self.model.training
            self.model.eval()
            try:
                for batch in progress(_batches(new, self._tokens_per_batch), desc="answering"):
                    found.update(zip(batch, self._score(batch), strict=True))
            finally:
                self.model.train(was_training)
            if self._origin:
                self._known.update(found)
        return [found[request] for request in requests]

    def _score(self, batch: Sequence[Request]) -> list[np.ndarray]:
        # Replies that differ only in their last token, as letters do, are scored by one sequence.
        rows = sorted({(index, reply[:-1]) for index, one in enumerate(batch) for reply in one.replies})
        owners = torch.tensor([index for index, _ in rows], device=self.model.device)
        run = self._run_decoder if self.is_decoder else self._run_encoder_decoder
        logits = run([one.prompt for one in batch], owners, [opening for _, opening in rows])
        log_p = dict(zip(rows, logits.float().log_softmax(-1).cpu(), strict=True))  # [steps, vocabulary] each

        def total(index: int, reply: Ids) -> float:
            return log_p[index, reply[:-1]][range(len(reply)), list(reply)].double().sum().item()

        return [np.array([total(index, reply) for reply in one.replies]) for index, one in enumerate(batch)]

    def _run_encoder_decoder(self, prompts: list[Ids], owners: Tensor, openings: list[Ids]) -> Tensor:
        """[openings, steps, vocabulary]: the logits after each token of each opening of a reply."""
        ids, mask = self._padded(prompts)
        states = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        start = self.model.generation_config.decoder_start_token_id
        written, _ = self._padded([(start, *opening) for opening in openings])
        inputs = {"encoder_outputs": (states[owners],), "attention_mask": mask[owners]}
        return self.model(**inputs, decoder_input_ids=written, use_cache=False).logits

    def _run_decoder(self, prompts: list[Ids], owners: Tensor, openings: list[Ids]) -> Tensor:
        """Likewise, in three steps, so that no token is run twice. Each goes on from the cache before it."""
        cache, mask = None, owners.new_ones(len(prompts), 0)
        # 1. The prefix that all prompts share, once. Its cache is then copied for each prompt.
        if shared := _shared_length([prompt[:-2] for prompt in prompts]):
            output, mask = self._continue([prompts[0][:shared]], None, mask[:1])
            cache, mask = output.cache, mask.expand(len(prompts), -1)
            cache.reorder_cache(owners.new_zeros(len(prompts)))
        # 2. The rest of each prompt, but for its last token. That cache is copied for each of its openings.
        output, mask = self._continue([prompt[shared:-1] for prompt in prompts], cache, mask)
        output.cache.reorder_cache(owners)
        # 3. The last token and the opening, with the logits of every step.
        rows = [(prompts[owner][-1], *opening) for owner, opening in zip(owners, openings, strict=True)]
        return self._continue(rows, output.cache, mask[owners], is_reply=True)[0].logits

    def _continue(self, rows: list[Ids], cache: Any, mask: Tensor, is_reply: bool = False) -> Any:
        """Run `rows` after the tokens in `cache`, whose padding is in `mask`. Also gives the longer mask."""
        ids, own_mask = self._padded(rows, "right" if is_reply else "left")
        mask = torch.cat([mask, own_mask], dim=1)
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.size(1) :]  # padding takes no position
        options = {"cache": cache, "use_cache": True, "logits_to_keep": 0 if is_reply else 1}  # 0 is all
        return self.model(input_ids=ids, attention_mask=mask, position_ids=positions, **options), mask

    def _padded(self, sequences: Sequence[Ids], side: str = "right") -> tuple[Tensor, Tensor]:
        rows = [torch.tensor(ids, device=self.model.device) for ids in sequences]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side=side)
        return ids.clamp(min=0), (ids >= 0).long()


def _batches(requests: Sequence[Request], most_tokens: int) -> list[list[Request]]:
    batches: list[list[Request]] = []
    room = 0
    for request in requests:
        size = len(request.prompt) + sum(map(len, request.replies))
        if size > room:
            batches.append([])
            room = most_tokens
        batches[-1].append(request)
        room -= size
    return batches


def _shared_length(sequences: Sequence[Ids]) -> int:
    is_shared = [len(set(tokens)) == 1 for tokens in zip(*sequences, strict=False)]
    return [*is_shared, False].index(False)


def _auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING and AutoModelForSeq2SeqLM
    # BERT and its kin are listed as both, and were trained only to fill gaps.
    fills_gaps = type(config) in MODEL_FOR_MASKED_LM_MAPPING
    return type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and not fills_gaps and AutoModelForCausalLM


def _refusal(what: str) -> ValueError:
    return ValueError(
        f"{what} does not write text. Give an encoder-decoder such as google/flan-t5-base, or a decoder such "
        "as openai-community/gpt2, with its language-model head. To use an encoder, train it with lx.train."
    )
