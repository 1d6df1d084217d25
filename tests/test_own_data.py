import codecs
import copy
import csv
import json
from dataclasses import replace
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import lmexplainer as lx
from lmexplainer.data.datasets import load_dataset
from lmexplainer.knowledge import sources
from lmexplainer.training.pipeline import load_splits
from reproduction.published import publish


def save(questions, path):
    rows = [
        {"id": q.id, "question": q.text, "choices": q.choices, "answer": q.labels[q.answer]}
        for q in questions
    ]
    pd.DataFrame(rows).to_json(path, orient="records", lines=True)
    return str(path)


def test_one_file_is_split_alike_in_any_order_and_shares_nothing(sample, tmp_path):
    splits = load_dataset(save(sample["dev"], tmp_path / "a.jsonl"))
    assert [len(questions) for questions in splits.values()] == [48, 6, 6]
    assert {q.id for questions in splits.values() for q in questions} == {q.id for q in sample["dev"]}
    assert load_dataset(save(sample["dev"][::-1], tmp_path / "b.jsonl")) == splits


def test_a_folder_brings_its_own_splits(sample, tmp_path):
    save(sample["test"], tmp_path / "train.json"), save(sample["dev"], tmp_path / "validation.json")
    splits = load_dataset(str(tmp_path))
    assert (len(splits["train"]), splits["dev"], len(splits["test"])) == (54, sample["dev"], 6)


def test_training_needs_answers_and_enough_questions(sample, tmp_path):
    with pytest.raises(ValueError, match="at least 10"):
        load_dataset(save(sample["dev"][:9], tmp_path / "a.jsonl"))
    (path := tmp_path / "b.csv").write_text("id,question,A,B\nq7,Which?,x,y\n")
    with pytest.raises(ValueError, match="no answer, such as id 'q7'"):
        load_dataset(str(path))


@pytest.mark.filterwarnings("ignore:This run ended at chance")
def test_own_questions_and_relations_train_and_never_pass_for_a_benchmark(sample, tiny_settings, tmp_path):
    (folder := tmp_path / "csqa").mkdir()
    save([replace(q, id=f"={q.id}") for q in sample["dev"]], folder / "train.jsonl")
    (kg := tmp_path / "facts.csv").write_text("head,relation,tail\nknife,slices,bread\nbread,baked in,oven\n")
    settings = {"dataset": folder, "kg": kg, "epochs": 1, "output_dir": tmp_path, **tiny_settings}
    with pytest.warns(UserWarning, match="name a concept of facts.csv"):
        run = lx.train(config := lx.Config.from_profile("demo", **settings))
    assert sorted(run.record["relations"]) == ["baked in", "slices"]
    assert (run.record["config"]["dataset"], publish(tmp_path, tmp_path / "results")) == ("./csqa", [])
    assert pd.read_csv(run.path / "predictions.csv")["id"].str.startswith("'=").all()

    save(sample["test"], folder / "train.jsonl")
    with pytest.warns(UserWarning, match="name a concept"):
        assert lx.train(config).path != run.path


def test_grounded_shares_count_questions_and_choices(demo_run, graph_from):
    explainer = lx.Explainer.load(demo_run.path, kg=graph_from(("knife", "UsedFor", "bread")))
    questions = [
        lx.Question("1", "What do knives cut?", ["bread", "air"]),
        lx.Question("2", "Eh?", ["x", "y"]),
    ]
    with pytest.warns(UserWarning, match="Only 25% of the choices"):
        assert explainer.grounded_shares(questions) == {"questions": 0.5, "choices": 0.25}


def test_a_broken_job_resumes_and_a_changed_question_is_explained_anew(explainer, sample, monkeypatch):
    questions = sample["test"][:3]
    expected = [explainer.explain(q.text, q.choices) for q in questions]
    explainer.explain_all(questions[:2])
    asked, explain = [], explainer.explain
    monkeypatch.setattr(explainer, "explain", lambda *a, **k: asked.append(a[1]) or explain(*a, **k))
    assert explainer.explain_all(questions) == expected
    explainer.explain_all([changed := replace(questions[0], choices=questions[0].choices[::-1])])
    assert asked == [questions[2].choices, changed.choices]


def test_exported_answers_are_whole_and_hold_no_formulas(explainer, tmp_path):
    questions = [
        lx.Question("@1", "=HYPERLINK(1) cuts what?", ["+bread", "-air"], 0),
        lx.Question("007", "Where do bees live?", ["hive", "car", "sea"]),
    ]
    lx.save_answers(questions, explanations := explainer.explain_all(questions), tmp_path)
    first, second = csv.DictReader((tmp_path / "predictions.csv").read_text("utf-8-sig").splitlines())
    assert [first[name][:2] for name in ("id", "question", "p2")] == ["'@", "'=", ""]
    assert first["predicted_text"] == "'" + questions[0].choices[explanations[0].answer]
    assert first["right"] == str(explanations[0].answer == 0)
    assert (second["id"], second["answer"], second["right"]) == ("007", "", "")
    assert (second["why"], list(second)[-1]) == (explanations[1].why, "why_not")
    assert "Where do bees live?" in (tmp_path / "answers.html").read_text("utf-8")
    lines = map(json.loads, (tmp_path / "explanations.jsonl").read_text().splitlines())
    stored = {line["id"]: lx.Explanation.from_dict(line["explanation"]) for line in lines}
    assert stored == dict(zip(["@1", "007"], explanations, strict=True))


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_TRIPLES"])
def test_a_graph_past_a_limit_is_refused(graph_from, monkeypatch, limit):
    monkeypatch.setattr(sources, limit, 1)
    with pytest.raises(ValueError, match="Keep the part"):
        graph_from((limit, "r", "b"), ("b", "r", "c"))


@pytest.mark.filterwarnings("ignore:This run ended at chance", "ignore:Only .* name a concept")
def test_training_takes_named_columns_a_file_of_answers_and_a_loaded_graph(sample, tiny_settings, tmp_path):
    rows = [{"goal": f"{q.text} é", "sol1": q.choices[0], "sol2": q.choices[1]} for q in sample["dev"][:20]]
    pd.DataFrame(rows).to_csv(tmp_path / "q.csv", index=False, encoding="mac_roman")
    (tmp_path / "labels.lst").write_text("1\n" * 20)
    (tmp_path / "g.csv").write_text("x,how,y\nknife,slices,bread\nbread,baked in,oven\n")
    kg_columns = {"head": "x", "relation": "how", "tail": "y"}
    settings = {
        **{"dataset": tmp_path / "q.csv", "columns": {"text": "goal", "choices": ["sol1", "sol2"]}},
        **{"answers_file": tmp_path / "labels.lst", "answers": "from_1", "file_encoding": "mac_roman"},
        **{"epochs": 1, "output_dir": tmp_path, **tiny_settings},
    }
    config = lx.Config.from_profile("demo", **settings, kg=tmp_path / "g.csv", kg_columns=kg_columns)
    assert {(q.text[-1], q.answer) for q in load_splits(config)["train"]} == {("é", 0)}
    run = lx.train(config)
    graph = lx.KnowledgeGraph.load(tmp_path / "g.csv", columns=kg_columns)
    assert lx.train(lx.Config.from_profile("demo", **settings, kg=graph)) == run
    assert (run.record["graph"]["edges"], run.record["config"]["answers_file"]) == (2, "labels.lst")


def test_explain_all_takes_a_file_and_a_carriage_return_starts_no_row(explainer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "quiz.csv").write_text("question,A,B\nWhat cuts paper?,scissors,pillow\n")
    assert [e.answer for e in explainer.explain_all("~/quiz.csv")] == [0]
    assert explainer.explain_all([]) == []
    questions = [lx.Question("1", "What cuts?\r=1+1", ["knife", "pillow"])]
    lx.save_answers(questions, explainer.explain_all(questions), tmp_path)
    with (tmp_path / "predictions.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [row[0] for row in csv.reader(file)] == ["id", "1"]


def test_the_page_opens_with_the_score_and_puts_wrong_answers_first(explainer, tmp_path):
    right = lx.Question("1", "What cuts <b>paper</b>?", ["scissors", "pillow"], 0)
    wrong = lx.Question("2", "What cuts paper?", ["scissors", "<i>pillow"], 1, ["x", "y"])
    saved = lx.save_answers([right, wrong], explainer.explain_all([right, wrong]), tmp_path)
    page = (saved.folder / "answers.html").read_text("utf-8")
    parts = ["1 right of 2", "Warning:", "x. scissors", "✗ Wrong", "The key: y. &lt;i&gt;pillow", "✓ Right"]
    assert sorted(parts, key=page.index) == parts
    assert "<b>paper" not in page + saved._repr_html_() and "<i>pillow" not in page + saved._repr_html_()
    assert (saved.folder / "predictions.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id,question,")


def test_the_page_of_200_questions_is_small(explainer, sample, tmp_path):
    questions = sample["test"][:5] * 40
    saved = lx.save_answers(questions, explainer.explain_all(questions), tmp_path)
    assert (saved.folder / "answers.html").stat().st_size < 2e6


def test_no_other_result_is_overwritten(explainer, tmp_path):
    questions = [lx.Question("1", "What cuts paper?", ["scissors", "pillow"], 0)]
    explanations = explainer.explain_all(questions)
    assert lx.save_answers(questions, explanations, tmp_path).folder == tmp_path
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    edited = explainer.with_facts(add=[("pillow", "UsedFor", "paper")]).explain_all(questions)
    other_key = [replace(questions[0], answer=1)]
    results = [(questions, edited), (other_key, explanations), (questions, edited), (questions, explanations)]
    folders = [lx.save_answers(*result, tmp_path).folder for result in results]
    assert folders == [tmp_path / "result-2", tmp_path / "result-3", tmp_path / "result-2", tmp_path]
    assert {path: path.read_bytes() for path in before} == before
    with pytest.raises(ValueError, match="of other questions"):
        lx.save_answers([replace(questions[0], text="What is soft?")], explanations, tmp_path)


def test_the_notebook_finds_a_quiz_with_no_key_and_runs_twice_in_one_kernel(demo_run, tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "quiz.csv").write_text("goal,x,y\nWhat cuts paper?,scissors,pillow\nWhat barks?,cat,dog\n")
    notebook = nbformat.read(Path(__file__).parents[1] / "notebooks" / "06_your_own_data.ipynb", 4)
    parameters, *cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    parameters.source += (
        f"\nquestions, profile, output_dir = 'quiz.csv', 'demo', {str(demo_run.path.parents[1])!r}"
        "\ncolumns = {'text': 'goal', 'choices': ['x', 'y']}"
    )
    twin = "open('quiz.csv', 'w').close()\ntry: locate('quiz.csv')\nexcept ValueError as error: print(error)"
    notebook.cells = [parameters, *cells, *copy.deepcopy(cells), nbformat.v4.new_code_cell(twin)]
    NotebookClient(notebook).execute(cwd=tmp_path / "notebooks")
    shown = json.dumps([cell.outputs for cell in notebook.cells[-len(cells) - 1 :]])
    assert "A. scissors" in shown and "B. dog" in shown and "so no score" in shown
    assert "Both" in notebook.cells[-1].outputs[0].text
    assert "IProgress" not in json.dumps(notebook.cells)
    assert len(pd.read_csv(demo_run.path.parents[1] / "answers" / "quiz" / "predictions.csv")) == 2
