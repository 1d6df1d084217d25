"""The paper's narrator (4.3.2, A.2): two prompts to a chat model, with its replies cached and checked."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import openai
import regex

from ..knowledge.words import base_words
from ..storage import cached_stage, reading_cache
from .explanation import Explanation, Narration
from .phrases import listed, quoted


class NarrationError(ValueError):
    """The chat model gave no usable reply. `explanation` has the evidence, and any text that was finished."""

    def __init__(self, message: str, explanation: Explanation | None = None) -> None:
        super().__init__(message)
        self.explanation = explanation


class ChatNarrator:
    """Pass one as `narrator=` to `Explainer.explain`, or call it on an explanation.

    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. `options` go into each request
    as they are: servers disagree on `temperature` and on the name of the length limit, so none is set here.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
        timeout: float = 60.0,
        retries: int = 2,
    ) -> None:
        self.model, self._options = model, dict(options or {})
        self._key = api_key or os.environ.get("OPENAI_API_KEY")
        self._base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        self._timeout, self._retries = timeout, retries

    def __call__(self, e: Explanation) -> Explanation:
        try:
            why = self._reply(why_prompt(e))
            e = replace(e, why=why, narration=check_text(why, e, self.model))
            return replace(e, why_not=self._reply(why_not_prompt(e)))
        except NarrationError as error:
            message = f"{self.model}: {error} The evidence and finished replies are kept: see `.explanation`."
            raise NarrationError(
                self._without_key(message), e
            ) from None  # a server's error may quote the key

    def __repr__(self) -> str:
        return f"ChatNarrator({self.model!r})"

    def _reply(self, prompt: str) -> str:
        def ask(folder: Path) -> None:
            stored = {
                "model": self.model,
                "prompt": prompt,
                "reply": self._without_key(self._request(prompt)),
            }
            (folder / "reply.json").write_text(json.dumps(stored, indent=1))

        options = {name: repr(value) for name, value in self._options.items() if name != "extra_headers"}
        folder = cached_stage("replies", (self.model, prompt, options), ask)
        with reading_cache(folder):
            return json.loads((folder / "reply.json").read_bytes())["reply"]

    def _request(self, prompt: str) -> str:
        if not self._key and not self._base_url:
            raise NarrationError(
                "There is no key. Set OPENAI_API_KEY, or give the base_url of a local server."
            )
        try:
            with openai.OpenAI(
                api_key=self._key or "unused",  # the client wants one even for a local server
                base_url=self._base_url,
                timeout=self._timeout,
                max_retries=self._retries,
            ) as client:
                messages: Any = [{"role": "user", "content": prompt}]
                reply = client.chat.completions.create(model=self.model, messages=messages, **self._options)
        except openai.APITimeoutError:
            raise NarrationError(
                f"No reply within {self._timeout:g} s. Try again, or raise timeout."
            ) from None
        except openai.APIConnectionError:
            raise NarrationError("The server cannot be reached. Check base_url and the network.") from None
        except openai.RateLimitError:
            raise NarrationError("The server's rate limit or quota was reached. Try again later.") from None
        except (openai.APIError, json.JSONDecodeError) as error:
            raise NarrationError(f"The request failed ({error}). Check the key, model and options.") from None
        return _text_of(reply)

    def _without_key(self, text: str) -> str:
        # Local servers take placeholders such as "none", which are ordinary words too.
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 8 else text


def _text_of(reply: Any) -> str:
    choice = (getattr(reply, "choices", None) or [None])[0]
    message, finish = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
    if (refusal := getattr(message, "refusal", None)) or finish == "content_filter":
        raise NarrationError(f"It refused to answer ({refusal or 'content filter'}). Try another model.")
    if finish == "length":
        raise NarrationError("The reply was cut off. Raise max_tokens or max_completion_tokens in options.")
    if not isinstance(text := getattr(message, "content", None), str) or not text.strip():
        raise NarrationError("The reply was empty. Try again, or check that base_url is a chat server's.")
    return text.strip()


def why_prompt(e: Explanation) -> str:
    """Stage 1, "Q: [z], A: [y'], R: [K]", in the instruction words of A.2."""
    return (
        f"Question context is {_json(e.question)}, with the choices {_json(e.choices)}. "
        f"The predicted choice is {_json(e.choices[e.answer])}. "
        f"According to the model top reason-elements {_json([one.concept for one in e.reason_elements])}, "
        'explain the model reasoning process with "since..., ...."'
    )


def why_not_prompt(e: Explanation) -> str:
    """Stage 2, "P: [E0], T: [the other choices]"."""
    others = [choice for index, choice in enumerate(e.choices) if index != e.answer]
    return (
        f"According to {_json(e.why)}, explain why the model doesn't choose other options {_json(others)} "
        'with "The other potential choices".'
    )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # quoted, so that a user's text cannot close its own quote


def check_text(why: str, e: Explanation, narrator: str) -> Narration:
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
    flags = [] if cited else ["The text cites none of the reason-elements."]
    if rivals:
        flags.append(f"The text seems to argue for another answer: {listed([quoted(r) for r in rivals])}.")
    return Narration(narrator, cited, flags)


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
