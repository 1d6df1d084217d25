"""A chat model as narrator (4.3.2, A.2): two prompts, with the replies cached and checked."""

import inspect
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import openai
import regex
from openai.resources.chat import Completions

from ..storage import cached_json, stage_folder
from .checking import check_text
from .explanation import Explanation
from .prompts import PROMPTS

_OPENAI = "https://api.openai.com/v1"
_NORMAL_ENDINGS = ("stop", "eos", "eos_token", "stop_sequence", "end_turn")  # as various servers name it
_THIS_MACHINE = regex.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")


class NarrationError(ValueError):
    """The chat model gave no usable reply. `explanation` has the evidence, and any text that was finished."""

    def __init__(self, message: str, explanation: Explanation | None = None) -> None:
        super().__init__(message)
        self.explanation = explanation


class ChatNarrator:
    """Pass one as `narrator=` to `Explainer.explain`, or call it on an explanation.

    Args:
        model: the chat model's name, as its server knows it.
        base_url: an OpenAI-compatible server; by default OPENAI_BASE_URL, or else OpenAI.
        api_key: by default OPENAI_API_KEY, but only for OpenAI and for the server of OPENAI_BASE_URL.
        options: sent with each request. Servers disagree on `temperature` and on the name of the length
            limit, so none is set here.
        timeout: seconds to wait for a reply.
        retries: further tries after a time-out or a rate limit.
        prompts: "paper" gives the chat model the reason-elements, and "facts" the measured facts. By
            default the paper's, unless the explanation has no reason-elements, as with the sentence model.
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
        prompts: str | None = None,
    ) -> None:
        if prompts not in (None, *PROMPTS):
            raise ValueError(f"Unknown prompts {prompts!r}. Choose from: {', '.join(PROMPTS)}.")
        if not isinstance(model, str) or not model:
            raise ValueError(f"Give the chat model's name, as its server knows it, not {model!r}.")
        if options is not None and not isinstance(options, Mapping):
            raise ValueError(f"options must be a dict, such as {{'temperature': 0}}, not {options!r}.")
        self.prompts = prompts
        self.model, self._options = model, dict(options or {})
        self._timeout, self._retries = timeout, retries
        self._base_url = base_url or os.environ.get("OPENAI_BASE_URL") or ""
        server = urlsplit(self._base_url or _OPENAI)
        owners = [urlsplit(url)[:2] for url in (_OPENAI, os.environ.get("OPENAI_BASE_URL") or _OPENAI)]
        self._gets_environment = server[:2] in owners and api_key != ""  # by scheme, host and port
        self._key = api_key or (os.environ.get("OPENAI_API_KEY") if self._gets_environment else None)
        is_exposed = server.scheme == "http" and not _THIS_MACHINE.fullmatch(server.hostname or "")
        if is_exposed and self._has_secret:
            remedy = "Use an https address, or if that server needs no key, pass api_key=''."
            warnings.warn(f"The key will go unencrypted to {server.hostname}. {remedy}", stacklevel=2)

    def __call__(self, e: Explanation) -> Explanation:
        """`e`, with its `why` and `why_not` written by the chat model."""
        if not isinstance(e, Explanation):
            raise ValueError(f"A narrator takes the result of explainer.explain, not {e!r:.60}.")
        if self.prompts == "facts" and not e.margins:
            raise ValueError("This explanation was saved with no facts. Explain its question again.")
        # An old file names no model, and its cached replies were always to the paper's prompts.
        prompts = self.prompts or ("paper" if e.reason_elements or not e.model else "facts")
        why_prompt, why_not_prompt = PROMPTS[prompts]
        try:
            why = self._reply(why_prompt(e))
            e = replace(e, why=why, narration=check_text(why, e, self.model, prompts))
            return replace(e, why_not=self._reply(why_not_prompt(e)))
        except NarrationError as error:
            message = f"{self.model}: {error} The evidence and finished replies are kept: see `.explanation`."
            raise NarrationError(self._without_key(message), e) from None  # the server may quote the key

    def __repr__(self) -> str:
        return f"ChatNarrator({self.model!r})"

    def _reply(self, prompt: str) -> str:
        def ask() -> dict[str, str]:
            return {"model": self.model, "prompt": prompt, "reply": self._without_key(self._request(prompt))}

        options = {name: repr(value) for name, value in self._options.items() if name != "extra_headers"}
        key: tuple[Any, ...] = self.model, prompt, options
        if not stage_folder("replies", key).exists():  # the first release stored replies with no server
            key = *key, self._base_url.rstrip("/")
        return _without_reasoning(cached_json("replies", key, ask, "reply.json")["reply"])

    def _request(self, prompt: str) -> str:
        if not self._key and not self._base_url:
            raise NarrationError("There is no key. Set OPENAI_API_KEY, or give a local server's base_url.")
        arguments = _as_arguments(self._options)
        key = self._key or "unused"  # the client wants one even for a local server
        try:
            with openai.OpenAI(
                api_key=key,
                base_url=self._base_url or _OPENAI,
                default_headers=None if self._gets_environment else _without_environment(key),
                timeout=self._timeout,
                max_retries=self._retries,
            ) as client:
                messages: Any = [{"role": "user", "content": prompt}]
                reply = client.chat.completions.create(model=self.model, messages=messages, **arguments)
        except openai.APITimeoutError:
            raise NarrationError(f"No reply within {self._timeout:g} s. Raise timeout.") from None
        except openai.APIConnectionError:
            raise NarrationError("The server cannot be reached. Check base_url and the network.") from None
        except openai.RateLimitError:
            raise NarrationError("The server's rate limit or quota was reached. Try again later.") from None
        except (openai.APIError, json.JSONDecodeError) as error:
            raise NarrationError(f"The request failed ({error}). Check the key, model and options.") from None
        return _text_of(reply)

    def _without_key(self, text: str) -> str:
        return text.replace(str(self._key), "[key]") if self._has_secret else text

    @property
    def _has_secret(self) -> bool:
        """Local servers take placeholders such as "none", which are ordinary words too."""
        return len(self._key or "") > 8


def _without_environment(key: str) -> dict[str, Any]:
    """Headers that cancel those which the client takes from the environment, whatever the server."""
    custom = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    ]
    names = [name for name in custom if name.lower() not in ("", "authorization")]
    cancelled = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.Omit())
    return {**cancelled, "Authorization": f"Bearer {key}"}


def _text_of(reply: Any) -> str:
    choice = (getattr(reply, "choices", None) or [None])[0]
    message, finish = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
    if (refusal := getattr(message, "refusal", None)) or finish == "content_filter":
        raise NarrationError(f"It refused to answer ({refusal or 'content filter'}). Try another model.")
    if finish == "length":
        raise NarrationError("The reply was cut off. Raise max_tokens or max_completion_tokens in options.")
    content = getattr(message, "content", None)
    if not isinstance(content, str) or not (text := _without_reasoning(content)):
        raise NarrationError("The reply was empty. Try again, or check that base_url is a chat server's.")
    if finish not in _NORMAL_ENDINGS:
        raise NarrationError(f"The reply did not end normally (finish_reason={finish!r}). Try again.")
    return text


def _without_reasoning(reply: str) -> str:
    """Some servers leave <think>...</think> in the reply, and some models write only the closing tag."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def _as_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """The client refuses an option that it does not know, such as top_k, unless it is in `extra_body`."""
    known = inspect.signature(Completions.create).parameters
    arguments = {name: value for name, value in options.items() if name in known}
    if unknown := {name: value for name, value in options.items() if name not in known}:
        arguments["extra_body"] = {**unknown, **(options.get("extra_body") or {})}
    return arguments
