import json
import socket
import subprocess
import sys
import threading
import time
import traceback
import warnings
from dataclasses import replace
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest

from lmexplainer import ChatNarrator, Explainer, Explanation, NarrationError
from lmexplainer.explain.findings import ReasonElement, RejectedChoice, Support
from lmexplainer.narrate.checking import check_text

KEY = "sk-test-0123456789"
GLASSES = ReasonElement("glasses", 0.2, 1.0, [("glasses", "UsedFor", "reading")], ["glasses", "reading"])
E = Explanation(
    question='Why do "eyes" {move}?',
    choices=["reading", "meditate", "fall asleep"],
    answer=0,
    probabilities=[0.8, 0.1, 0.1],
    probabilities_without_graph=[0.4, 0.3, 0.3],
    graph="sample",
    facts=[[], [], []],
    support=[Support(0.0, [0.8, 0.1, 0.1])] * 3,
    word_effects=[],
    ranking="effect",
    reason_elements=[GLASSES],
    rejected=[RejectedChoice(choice, [], [], False) for choice in (1, 2)],
    why="template why",
    why_not="template why not",
)
SECRETS = {
    "OPENAI_API_KEY": KEY,
    "OPENAI_ADMIN_KEY": "admin-secret",
    "OPENAI_ORG_ID": "org-secret",
    "OPENAI_PROJECT_ID": "project-secret",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: gateway-secret",
}


def reply(content, finish="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    return 200, {"choices": [choice]}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.headers.append(self.headers)
            status, body = server.script.pop(0)
            if status == "slow":
                return time.sleep(1.5)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.headers, server.script = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_two_stages_are_asked_then_replayed_offline_and_no_key_is_stored(server, tmp_path):
    server.script = [
        (429, {}),
        reply("Since glasses help, it is reading."),
        reply("The others close the eyes."),
    ]
    settings = {"base_url": server.url, "options": {"temperature": 0}}
    told = ChatNarrator("m", api_key=KEY, **settings)(E)
    assert (told.why, told.why_not) == ("Since glasses help, it is reading.", "The others close the eyes.")
    assert (told.narration.narrator, told.narration.cited, told.narration.flags) == ("m", ["glasses"], [])
    first, second = (request["messages"][0]["content"] for request in server.requests[1:])
    assert r'Question context is "Why do \"eyes\" {move}?"' in first
    assert 'reason-elements ["glasses"]' in first
    assert told.why in second and '["meditate", "fall asleep"]' in second
    assert set(server.requests[0]) == {"model", "messages", "temperature"}

    assert ChatNarrator("m", **settings)(E) == told
    assert len(server.requests) == 3
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "Written by m" in told._repr_html_()


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (("slow", None), "No reply within 1 s"),
        ((429, {}), "rate limit"),
        ((401, {"error": {"message": f"Incorrect key {KEY}"}}), r"Incorrect key \[key\]"),
        (reply(None, refusal="I will not"), "refused"),
        (reply("", "content_filter"), "refused"),
        (reply("The other poten", "length"), "cut off"),
        (reply("  "), "empty"),
        (reply("<think>Let me see"), "empty"),
        (reply("The other", "abort"), "did not end normally"),
        (reply("The the the", "repetition"), "did not end normally"),
        (reply("The other", None), "did not end normally"),
        ((200, {"choices": []}), "empty"),
        ((200, "not a completion"), "empty"),
    ],
)
def test_a_failure_is_named_and_keeps_the_finished_work(server, failure, message):
    server.script = [reply("Since glasses."), failure, reply("The others.")]
    narrator = ChatNarrator("m", base_url=server.url, api_key=KEY, timeout=1, retries=0)
    with pytest.raises(NarrationError, match=message) as error:
        narrator(E)
    assert KEY not in "".join(traceback.format_exception(error.value)) + repr(narrator)
    assert (error.value.explanation.why, error.value.explanation.why_not) == ("Since glasses.", E.why_not)
    assert narrator(E).why_not == "The others."
    assert len(server.requests) == 3


def test_reasoning_is_stripped_and_unknown_options_reach_the_server(server):
    server.script = [reply("<think>Meditate?</think>\nSince glasses."), reply("Hm.</think> The others.")]
    options = {"temperature": 0, "top_k": 5, "extra_body": {"min_p": 0.1}}
    told = ChatNarrator("m", base_url=server.url, options=options)(E)
    assert (told.why, told.why_not) == ("Since glasses.", "The others.")
    assert server.requests[0].items() >= {"temperature": 0, "top_k": 5, "min_p": 0.1}.items()


def test_two_servers_do_not_share_replies(server):
    server.script = [reply(text) for text in ("One.", "One more.", "Two.", "Two more.")]
    texts = [ChatNarrator("m", base_url=server.url + path)(E).why for path in ("", "/other", "/")]
    assert texts == ["One.", "Two.", "One."]


@pytest.fixture
def secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("api_key", [None, "", "my-own-key"])
@pytest.mark.parametrize("named", [None, "http://127.0.0.1:9/v1"])  # another port is another server
@pytest.mark.parametrize("custom", ["X-Gateway: gateway-secret", "authorization: Bearer gateway-secret"])
def test_another_server_gets_only_a_key_that_was_passed(server, secrets, monkeypatch, api_key, named, custom):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    if named:
        monkeypatch.setenv("OPENAI_BASE_URL", named)
    server.script = [reply("One."), reply("Two.")]
    ChatNarrator("m", base_url=server.url, api_key=api_key)(E)
    for headers in server.headers:
        assert headers.get_all("Authorization") == [f"Bearer {api_key or 'unused'}"]
        assert KEY not in str(headers) and "secret" not in str(headers)
    assert len(server.headers) == 2


@pytest.mark.parametrize(("is_repeated", "api_key"), [(False, None), (True, None), (False, "")])
def test_the_server_named_beside_the_key_gets_it_unless_it_is_withheld(
    server, secrets, monkeypatch, is_repeated, api_key
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = [reply("One."), reply("Two.")]
    ChatNarrator("m", base_url=server.url if is_repeated else None, api_key=api_key)(E)
    sent = [server.headers[0][name] for name in ("Authorization", "OpenAI-Organization", "OpenAI-Project")]
    whole, withheld = [f"Bearer {KEY}", "org-secret", "project-secret"], ["Bearer unused", None, None]
    assert sent == (whole if api_key is None else withheld)


@pytest.mark.parametrize(
    ("base_url", "gets_the_key"),
    [
        (None, True),
        ("https://api.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
    ],
)
def test_openai_gets_the_key(secrets, monkeypatch, base_url, gets_the_key):
    client = Mock(side_effect=KeyboardInterrupt)  # so nothing connects
    monkeypatch.setattr("openai.OpenAI", client)
    with pytest.raises(KeyboardInterrupt):
        ChatNarrator("m", base_url=base_url)(E)
    assert (client.call_args.kwargs["api_key"] == KEY) == gets_the_key


@pytest.mark.parametrize(
    ("base_url", "api_key", "warns"),
    [
        ("http://gpu.example:8000/v1", None, True),
        ("http://localhost.example/v1", KEY, True),
        ("http://gpu.example:8000/v1", "none", False),
        ("http://gpu.example:8000/v1", "", False),
        ("https://gpu.example/v1", None, False),
        ("http://127.0.0.1:8000/v1", None, False),
        ("http://[::1]:8000/v1", None, False),
    ],
)
def test_a_key_is_not_sent_unencrypted_without_a_warning(secrets, monkeypatch, base_url, api_key, warns):
    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ChatNarrator("m", api_key=api_key)  # which connects to nothing
    assert ["will go unencrypted" in str(one.message) for one in caught] == [True] * warns


@pytest.mark.filterwarnings("ignore:.*only ever picks")
def test_the_sentence_model_gets_the_prompts_with_facts_and_a_flag_is_printed(server):
    fact = "The zorble is kept in the attic."
    explainer = Explainer.from_pretrained("google/flan-t5-small", facts=[fact])
    e = explainer.explain("Where is the zorble kept?", ["kitchen", "attic", "garden"])
    server.script = [reply("It is dusty up in the attic."), reply("Just so.")]
    told = ChatNarrator("m", base_url=server.url)(e)
    first, second = (request["messages"][0]["content"] for request in server.requests)
    assert json.dumps([fact]) in first and e.why_not.splitlines()[0] in second
    for shown in (str(told), told._repr_html_()):
        assert "Warning: The text cites none of the facts." in shown
        assert f"Measured: {escape(e.why)}" in shown or f"Measured: {e.why}" in shown
    assert check_text("Zorbles are kept in attics.", e, "m", "facts").flags == []


def test_an_old_explanation_with_no_concepts_keeps_the_papers_prompts(server):
    server.script = [reply("One."), reply("Two.")]
    ChatNarrator("m", base_url=server.url)(replace(E, reason_elements=[]))
    assert "top reason-elements []" in server.requests[0]["messages"][0]["content"]


def test_nothing_is_sent_unless_this_narrator_is_chosen(server, explainer, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert explainer.explain(E.question, E.choices).narration.narrator == "template"
    assert not server.requests
    server.script = [reply("Because."), reply("Just so.")]
    assert explainer.explain(E.question, E.choices, narrator=ChatNarrator("m")).why == "Because."


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Since Glasses are worn, reading is the most likely answer, and not meditate.", []),
        ("Since glasses are worn, the answer is not meditate but reading.", []),
        ("The model did not choose meditate, since glasses suggest reading.", []),
        ("The answer isn't meditate but reading, given glasses. It would never choose meditate.", []),
        ("It doesn’t choose meditate, since glasses suggest reading.", []),
        ("It is reading, since sunglasses.", ["none"]),
        ("Glasses suggest reading. Still, the correct answer is B) meditate", ["“meditate”"]),
        ("Glasses help with reading, but falling asleep is the most likely.", ["“fall asleep”"]),
        ("People meditate quietly.", ["none", "“meditate”"]),
    ],
)
def test_texts_that_cite_nothing_or_argue_for_another_answer_are_flagged(text, flags):
    found = check_text(text, E, "m").flags
    assert len(found) == len(flags)
    assert all(part in flag for part, flag in zip(flags, found, strict=True))


@pytest.mark.chat_server
def test_a_real_server_narrates():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--dtype", "float32"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if process.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.5)
            settings = {"base_url": f"http://127.0.0.1:{port}/v1", "timeout": 300}
            with pytest.raises(NarrationError, match="cut off"):
                ChatNarrator(model, options={"max_tokens": 2}, **settings)(E)
            # With no penalty, so small a model can repeat itself until it is cut off.
            options = {"max_tokens": 600, "temperature": 0, "frequency_penalty": 0.2}
            narrator = ChatNarrator(model, options=options, **settings)
            told = narrator(E)
        finally:
            process.kill()
    assert told.why not in ("", E.why) and told.why_not not in ("", E.why_not)
    assert narrator(E) == told  # from the cache: the server has gone
