"""The `lmexplainer` command. Whatever is slow to import is imported late, so that --help is quick."""
# ruff: noqa: B008  (typer reads each flag from a parameter's default)

import json
import sys
import warnings
from dataclasses import fields
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from typer import Argument, Context, Option, Typer, TyperException

import lmexplainer as lx

from .config import Config

_SCORES = "model", "accuracy", "interval", "chance", "accuracy_without_graph"
_ABOUT = "Answer multiple-choice questions from facts, and explain each answer."
app = Typer(help=_ABOUT, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command("audit", help="Find the facts that mislead, and propose removals.")
@app.command("evaluate", help="Score the answers, with the facts and without.")
@app.command("explain", help="Answer each question, and say why and why not.")
def ask(
    context: Context,
    questions: str = Argument(help="A file of questions, or the text of one question."),
    choices: list[str] | None = Argument(None, help="The choices of that one question."),
    answer: str | None = Option(None, help="The right choice of that one question: its letter or its text."),
    model: str | None = Option(None, help="A Hugging Face model, 'paper' or a run's folder. [Flan-T5-large]"),
    facts: Path | None = Option(None, help="Your facts: a .txt file of sentences, or a table of triples."),
    kg: str | None = Option(None, help="conceptnet, sample or a file of triples. [conceptnet, if no facts]"),
    trust: float | None = Option(None, help="How far to follow --kg, from 0 to 1. [ConceptNet: 0.3, else 1]"),
    columns: str | None = Option(None, help='As JSON, such as {"text": "goal", "choices": ["a", "b"]}.'),
    answers: str | None = Option(None, help="How the file writes answers: label, text, from_0 or from_1."),
    answers_file: Path | None = Option(None, help="A second file, with one answer on each line."),
    encoding: str | None = Option(None, help="The text encoding of the file of questions."),
    device: str = Option("auto", help="auto, cpu, cuda or mps."),
    as_json: bool = Option(False, "--json", help="Print JSON Lines."),
    html: Path | None = Option(None, help="Also write the result as a web page, to this .html file."),
) -> None:
    if html and html.suffix.lower() != ".html":
        raise ValueError(f"--html takes a name that ends in .html, not {html}.")
    if answer and not choices:
        raise ValueError("--answer is for one question with its choices. For a file, see --answers.")
    source: Any = [{"question": questions, "choices": choices, "answer": answer}] if choices else questions
    reading: dict[str, Any] = {"answers": answers, "answers_file": answers_file, "encoding": encoding}
    asked = lx.read_questions(source, columns=_parsed(columns), **reading)

    is_run = model in (None, "paper") or Path(str(model), "run.json").expanduser().exists()
    load = lx.Explainer.load if is_run else lx.Explainer.from_pretrained
    explainer = load(model, kg=kg, facts=facts, trust=trust, device=device)
    text, json_lines, page = _result(context.command.name, explainer, asked)
    print(json_lines.rstrip() if as_json else text)
    if html:
        from .storage import write_file

        write_file(html, page)


def _result(command: str | None, explainer: "lx.Explainer", asked: Any) -> tuple[str, str, str]:
    """In three forms: text for people, JSON Lines and a web page."""
    from .answers import Answers
    from .narrate.display import as_page

    if command == "explain":
        answers = Answers(asked, explanations := explainer.explain_all(asked))
        return "\n\n\n".join(map(repr, explanations)), answers.json_lines(), answers.page("Answers")
    if command == "evaluate":
        scores = explainer.evaluate(asked)
        line = {name: getattr(scores, name) for name in _SCORES}
        line["rows"] = json.loads(scores.rows.to_json(orient="records"))
        return repr(scores), json.dumps(line), as_page("Scores", scores._repr_html_())
    audit = explainer.audit(asked)
    facts = audit.facts.merge(audit.proposals.drop(columns="triple"), how="left", on="fact")
    lines = json.loads(facts.to_json(orient="records"))
    lines += [{"unsettled": question.id, "question": question.text} for question in audit.unsettled]
    return repr(audit), "\n".join(map(json.dumps, lines)), as_page("Audit", audit._repr_html_())


def _parsed(columns: str | None) -> Any:
    try:
        return json.loads(columns or "null")
    except ValueError:
        raise ValueError(f"""--columns takes JSON, such as '{{"text": "goal"}}', not {columns}.""") from None


@app.command(help="Train a graph model. Each flag overrides a setting of --profile, by default demo.")
def train(**settings: str | None) -> None:
    from .hardware import launched_processes

    run = lx.train(Config.from_profile(settings.pop("profile") or "demo", **settings))
    if launched_processes().is_main_process:
        print(f"{run.path}: dev {run.metrics['dev_accuracy']:.2%}, test {run.metrics['test_accuracy']:.2%}")
    launched_processes().destroy_process_group()


def _flag(setting: Any) -> Parameter:
    """Its value stays text, which Config reads and checks."""
    values = ("true", "false") if setting.type is bool else setting.metadata.get("choices", ["VALUE"])
    option = Option(None, help=setting.metadata["description"], metavar="|".join(filter(None, values)))
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=option, annotation=str | None)


train.__signature__ = Signature([_flag(setting) for setting in fields(Config)])  # type: ignore[attr-defined]


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: _one_line("warning", message) + "\n"
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="lmexplainer", standalone_mode=False))
    except TyperException as error:
        sys.exit(_one_line("error", f"{error.format_message()} (see --help)"))
    except (ValueError, OSError) as error:
        sys.exit(_one_line("error", error))


def _one_line(kind: str, message: object) -> str:
    return " ".join(f"{kind}: {message}".split())
