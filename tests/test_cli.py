import json
import subprocess
import sys
import warnings
from dataclasses import fields

import pytest
import typer

import lmexplainer as lx
from lmexplainer import cli

SMALL = "google/flan-t5-small"
QUIZ = "id,goal,x,y,answer\nq1,Where is the zorble kept?,barn,attic,B\nq2,What do plims eat?,moss,nectar,A\n"
COLUMNS = '{"text": "goal", "choices": ["x", "y"]}'

pytestmark = pytest.mark.filterwarnings("ignore:.*above chance", "ignore:.*picks the letter")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, in this process. It gives the exit status, which may be an error's text, and stdout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    (tmp_path / "quiz.csv").write_text(QUIZ)
    (tmp_path / "rules.txt").write_text("The zorble is kept in the attic.\nPlims eat nectar.\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lmexplainer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_help_imports_nothing_heavy_and_every_flag_has_some():
    command = [sys.executable, "-X", "importtime", "-m", "lmexplainer", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numpy", "pandas", "matplotlib", "rich"}

    commands = typer.main.get_command(cli.app).commands
    assert list(commands) == ["explain", "evaluate", "audit", "train"]
    assert all(flag.help for command in commands.values() for flag in command.params)
    expected = [["--" + setting.name.replace("_", "-")] for setting in fields(lx.Config)]
    assert [flag.opts for flag in commands["train"].params] == expected


def test_a_file_is_explained_evaluated_and_audited(run, tmp_path):
    flags = ["quiz.csv", "--columns", COLUMNS, "--model", SMALL, "--facts", "rules.txt", "--json"]
    results = {}
    for command in ("explain", "evaluate", "audit"):
        status, printed = run(command, *flags, "--html", f"{command}.html")
        assert not status
        results[command] = [json.loads(line) for line in printed.splitlines()]
        assert "nectar" in (tmp_path / f"{command}.html").read_text("utf-8")

    explained = {line["id"]: lx.Explanation.from_dict(line["explanation"]) for line in results["explain"]}
    assert {name: e.choices[e.answer] for name, e in explained.items()} == {"q1": "attic", "q2": "nectar"}
    (scores,) = results["evaluate"]
    assert (scores["accuracy"], [row["right"] for row in scores["rows"]]) == (0.5, [True, False])
    assert (results["audit"][0]["fact"], results["audit"][0]["misleads"]) == ("Plims eat nectar.", 1)


def test_one_question_is_answered_in_words_by_a_run(run, demo_run, explainer):
    question = ["What cuts paper?", "scissors", "pillow"]
    expected = explainer.explain(question[0], question[1:])
    assert run("explain", *question, "--model", demo_run.path) == (None, f"{expected}\n")
    assert "1 right of 1" in run("evaluate", *question, "--answer", "A", "--model", demo_run.path)[1]


def test_train_takes_settings_as_flags(run, demo_run):
    status, printed = run("train", "--output-dir", demo_run.path.parents[1], "--open-mask", "true")
    assert not status and printed.startswith(f"{demo_run.path}: dev ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain"], "Missing argument"),
        (["--profile", "demo"], "No such option"),
        (["explain", "none.csv"], "none.csv"),
        (["explain", "Why?", "one"], "2 to 100 choices"),
        (["explain", "quiz.csv", "--columns", "{text"], "--columns takes JSON"),
        (["explain", "quiz.csv", "--html", "quiz.csv"], "ends in .html"),
        (["explain", "Why?", "a", "b", "--trust", "2"], "from 0 to 1"),
        (["audit", "Why?", "a", "b", "--facts", "none.txt"], "none.txt"),
        (["train", "--epochs", "few"], "epochs must be a whole number"),
    ],
)
def test_a_mistake_is_one_line(run, tmp_path, arguments, cause):
    status, printed = run(*arguments)
    assert status.startswith("error: ") and cause in status and "\n" not in status
    assert (printed, (tmp_path / "quiz.csv").read_text()) == ("", QUIZ)


def test_warnings_and_errors_go_to_stderr(tmp_path):
    (tmp_path / "quiz.csv").write_bytes("question,A,B\nCafé?,x,y\nCafé?,x,x\n".encode("cp1252"))
    command = [sys.executable, "-m", "lmexplainer", "explain", tmp_path / "quiz.csv", "--facts", "none.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert {line.split(":")[0] for line in done.stderr.splitlines()} == {"warning", "error"}
