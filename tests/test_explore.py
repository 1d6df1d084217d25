import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from unittest.mock import Mock

import nbformat
import pytest
from ipywidgets import Button, Textarea

import lmexplainer as lx
from lmexplainer.narrate.phrases import percent

SMALL = "google/flan-t5-small"
RULES = ["The zorble is kept in the attic.", "Plims eat nectar."]
QUESTION = "Where is the zorble kept?", ["barn", "attic"]

pytestmark = pytest.mark.filterwarnings("ignore:.*picks the letter")


@pytest.fixture(scope="module")
def reader():
    return lx.Explainer.from_pretrained(SMALL, facts=RULES)


def press(explorer, button, **typed):
    controls = {one.description: one for one in explorer.children if isinstance(one, Button | Textarea)}
    for label, text in typed.items():
        controls[label.replace("_", " ")].value = text
    controls[button].click()


def switches(explorer):
    return {switch.description: switch for switch in explorer._switches.children}


def assert_shows_what_its_explainer_answers(explorer):
    shown = explorer.explanation
    assert shown == explorer.explainer.explain(shown.question, shown.choices)
    assert all(percent(p).strip("<>") in explorer._bars.value for p in shown.probabilities)
    assert "Why not." in explorer._words.value


def test_edits_come_out_as_an_explainer_and_last_from_question_to_question(reader):
    explorer = reader.explore(*QUESTION)
    switches(explorer)[RULES[0]].value = False
    press(explorer, "Add the fact", New_fact="The zorble is kept in the <b>barn</b>.")
    assert explorer.explainer.facts == [RULES[1], "The zorble is kept in the <b>barn</b>."]
    assert explorer.explanation.answer == 0 and "<b>barn" not in str(switches(explorer).keys())
    assert_shows_what_its_explainer_answers(explorer)

    press(explorer, "Ask", Question="What do plims eat?", Choices="moss\n\nnectar\n")
    assert explorer.explanation.choices == ["moss", "nectar"] and not switches(explorer)[RULES[0]].value
    press(explorer, "Add the fact", New_fact=RULES[0])
    assert switches(explorer)[RULES[0]].value and len(explorer.explainer.facts) == 3
    assert reader.facts == RULES


def test_an_error_shows_in_the_widget_and_changes_nothing(reader):
    explorer = reader.explore(*QUESTION)
    before = explorer._bars.value, switches(explorer)
    press(explorer, "Ask", Choices="barn")
    assert "2 to 100 choices" in explorer._message.value
    press(explorer, "Add the fact", New_fact=" ")
    assert "A fact has 1 to" in explorer._message.value
    assert (explorer._bars.value, switches(explorer)) == before
    switches(explorer)[RULES[0]].value = False
    assert "Error" not in explorer._message.value and explorer.explainer.facts == RULES[1:]


def test_a_graph_network_takes_plain_words_as_a_triple(demo_run, graph_from, monkeypatch):
    kg = graph_from(("scissors", "UsedFor", "paper"), ("bee", "CapableOf", "fly"))
    explorer = lx.Explainer.load(demo_run, kg=kg).explore("What cuts paper?", ["scissors", "pillow"])
    (only,) = switches(explorer).values()
    with monkeypatch.context() as patch:
        patch.setattr(lx.Explainer, "with_facts", Mock(side_effect=ValueError("Refused.")))
        only.value = False
    assert only.value and "Error: Refused." in explorer._message.value
    press(explorer, "Add the fact", New_fact="Pillows snore.")
    assert "two concepts and a relation" in explorer._message.value

    press(explorer, "Add the fact", New_fact="A pillow is made of paper.")
    only.value = False
    assert explorer.explainer.kg.num_edges == 2
    assert [fact.triple for fact in explorer.explanation.retrieved] == [("pillow", "MadeOf", "paper")]
    assert_shows_what_its_explainer_answers(explorer)
    press(explorer, "Add the fact", New_fact="Scissors cannot fly")
    assert "Warning: " in explorer._message.value


def test_with_no_kernel_it_is_the_ordinary_explanation(reader):
    bundle = reader.explore(*QUESTION)._repr_mimebundle_()
    assert bundle["text/html"] == reader.explain(*QUESTION)._repr_html_()
    assert "application/vnd.jupyter.widget-view+json" in bundle


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a JupyterLab of this test's own, on loopback."""
    code = f"import lmexplainer as lx\nreader = lx.Explainer.from_pretrained({SMALL!r}, facts={RULES})\n"
    notebook = nbformat.v4.new_notebook(
        metadata={"kernelspec": {"name": "python3", "display_name": "Python"}}
    )
    notebook.cells = [nbformat.v4.new_code_cell(f"{code}reader.explore{QUESTION}")]
    nbformat.write(notebook, tmp_path / "try.ipynb")
    token = secrets.token_hex()
    environment = os.environ | {"JUPYTER_TOKEN": token, "IPYTHONDIR": str(tmp_path / "ipython")}
    environment |= {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    flags = "--no-browser --allow-root --ip=127.0.0.1 --expose-app-in-browser --LabApp.news_url=None"
    flags += " --LabApp.extension_manager=readonly"  # neither this nor the news may go online
    command = [sys.executable, "-m", "jupyterlab", *flags.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            record = tmp_path / "RUNTIME" / f"jpserver-{server.pid}.json"
            while not record.with_name(f"{record.stem}-open.html").exists():  # it is written last
                assert server.poll() is None
                time.sleep(0.1)
            yield f"{json.loads(record.read_text())['url']}lab/tree/try.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")
def test_someone_who_writes_no_python_drives_it_in_jupyterlab(lab):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(lab)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        widget = page.locator(".explorer")
        expect(widget).to_contain_text(f"“{RULES[0]}”")

        widget.get_by_label(RULES[0]).uncheck()
        expect(widget).to_contain_text("No fact decided this")
        widget.get_by_label("New fact").fill("The zorble is kept in the barn.")
        widget.get_by_role("button", name="Add the fact").click()
        expect(widget).to_contain_text("“The zorble is kept in the barn.”")
        assert float(widget.locator("meter").first.get_attribute("value")) > 0.5
        widget.get_by_label("New fact").fill(odd := r"Hats cost $5 or $6, <b>or</b> \(x\).")
        widget.get_by_role("button", name="Add the fact").click()
        expect(widget.get_by_label(odd)).to_be_checked()

        widget.get_by_label("Question").fill("What do plims eat?")
        widget.get_by_label("Choices").fill("moss")
        widget.get_by_role("button", name="Ask").click()
        expect(widget).to_contain_text("2 to 100 choices")
        widget.get_by_label("Choices").fill("moss\nnectar")
        widget.get_by_role("button", name="Ask").click()
        expect(widget).to_contain_text(f"“{RULES[1]}”")
