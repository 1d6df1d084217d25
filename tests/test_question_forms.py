"""Files in the forms of well-known datasets and programs, `columns=`, and wrong calls."""

import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from lmexplainer import Question, read_questions
from lmexplainer.data import files, question_files
from lmexplainer.data.datasets import load_dataset
from lmexplainer.storage import as_csv

from .test_reader import save_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a test that expects a warning says so

CUTS = Question("1", "What cuts?", ["scissors", "spoon"], 0)
ROW = {"question": "What cuts?", "choices": ["scissors", "spoon"]}


@pytest.fixture
def save(tmp_path):
    def save(contents, name="q.csv"):
        if isinstance(contents, list):
            contents, name = "".join(json.dumps(row) + "\n" for row in contents), "q.jsonl"
        (path := tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


def answers_of(*arguments, **options):
    return [question.answer for question in read_questions(*arguments, **options)]


@pytest.mark.parametrize("name", ["context", "Passage", "premise", "article", "paragraph", "story"])
def test_a_passage_is_part_of_the_question(name):
    rows = [{**ROW, name: passage} for passage in ("Mira has paper.", None, "", float("nan"))]
    rows.append({**ROW, name: "Mira has paper.", "question": "Mira has paper.\nWhat cuts?"})
    assert [question.text for question in read_questions(rows)] == [
        "Mira has paper. What cuts?",
        *["What cuts?"] * 3,
        "Mira has paper.\nWhat cuts?",
    ]
    assert read_questions(rows, columns={"text": "question"})[0].text == "What cuts?"


def test_copas_premise_comes_before_its_one_word():
    row = {"premise": "The pond froze.", "choice1": "x", "choice2": "y", "question": "cause", "label": 0}
    assert read_questions([row]) == [Question("1", "The pond froze. cause", ["x", "y"], 0)]


def test_answers_come_from_a_second_file(save):
    path = save([{"question": f"Which {n}?", "answerA": "x", "answerB": "y", "answerC": "z"} for n in "123"])
    assert answers_of(path, answers_file=save("\ufeff1\r\n2\r\n3\r\n\r\n", "a.lst")) == [0, 1, 2]
    assert answers_of(path, answers_file=save("1\n\n2", "a.lst"), answers="from_0") == [1, None, 2]
    assert answers_of([{**ROW, "answer": "A"}], answers_file=save("B", "a.lst")) == [1]
    with pytest.raises(ValueError, match=r"a\.lst, 2 lines for 3 questions"):
        read_questions(path, answers_file=save("1\n2\n", "a.lst"))
    with pytest.raises(ValueError, match=r"a\.lst, line 2: The answer 'D'"):
        read_questions(path, answers_file=save("A\nD\nB\n", "a.lst"))


@pytest.mark.parametrize(
    ("written", "choices"),
    [
        (["A)toast", "B)ice cream"], ["toast", "ice cream"]),
        (["(A)3", "(B) 4"], ["3", "4"]),
        (["a. toast", "b. tea"], ["toast", "tea"]),
        (["A)toast", "C)tea"], ["A)toast", "C)tea"]),
        (["A. Lincoln", "nobody"], ["A. Lincoln", "nobody"]),
        (["A.D.", "B.C."], ["A.D.", "B.C."]),
        (["(A)", "(B)"], ["(A)", "(B)"]),
    ],
)
def test_letters_come_off_only_if_every_choice_has_its_own(written, choices):
    for answer in ("B", written[1], choices[1]):
        rows = [{"question": "Which?", "options": written, "correct": answer}]
        assert read_questions(rows) == [Question("1", "Which?", choices, 1)]


def test_a_letter_settles_an_index_that_could_count_from_0_or_1():
    assert answers_of([{**ROW, "answer": "B", "answer_index": 1}]) == [1]
    assert answers_of([{**ROW, "answer": "A", "answer_index": 1}]) == [0]


def test_an_answer_in_a_list_must_be_alone():
    assert answers_of([{**ROW, "label": ["B"], "answer": None}, {**ROW, "label": []}]) == [1, None]
    with pytest.raises(ValueError, match="row 1: It has several answers"):
        read_questions([{**ROW, "label": ["A", "B"]}])


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("option C (optional)", "knife"),
        ("option 3", "knife"),
        ("", "knife"),
        ("Correct Answer (A-D)", "A"),
        ("label", "B"),
        ("text", "A passage."),
    ],
)
def test_an_ignored_column_that_may_matter_is_named(save, heading, cell):
    path = save(f"question,A,B,{heading},answer\nWhat cuts?,scissors,spoon,{cell},A\n")
    with pytest.warns(UserWarning, match="line 2: the column .* was ignored.*columns=") as caught:
        assert read_questions(path) == [CUTS]
    assert (heading or "column 3") in str(caught[0].message)
    columns = {"text": "question", "choices": ["A", "B"], "answer": "answer"}
    assert read_questions(path, columns=columns) == [CUTS]


def test_other_columns_bring_no_warning(save):
    path = save(",question,A,B,option C (optional),optional notes,answer\n0,What cuts?,scissors,spoon,,x,A\n")
    assert read_questions(path) == [CUTS]


def test_the_same_question_with_two_answers_is_named():
    rows = [{**ROW, "scene": "Paper.", "answer": "A"}, {**ROW, "scene": "Jelly.", "answer": "B"}]
    with pytest.warns(UserWarning, match="row 2: the same question as on row 1"):
        read_questions(rows)
    assert answers_of(rows, columns={"text": ["scene", "question"]}) == [0, 1]


PIQA = [{"goal": "What cuts?", "sol1": "scissors", "sol2": "spoon", "label": 0}]
GPQA = "Question,Correct Answer,Incorrect Answer 1,Explanation\nWhat cuts?,scissors,spoon,\n"


@pytest.mark.parametrize(
    ("contents", "found", "text", "choices", "answer"),
    [
        (PIQA, "0: 'goal', 1: 'sol1'", "goal", ["sol1", "sol2"], "label"),
        (PIQA, "3: 'label'", 0, (1, np.int64(2)), 3),
        (GPQA, "1: 'Correct Answer'", "question", ["Correct Answer", "incorrect_answer_1"], "Correct Answer"),
        (GPQA, "0: 'Question'", 0, [1, 2], 1),
        ("Frage;x;y;Nr, ab 0\nWhat cuts?;scissors;spoon;0\n", "0: 'Frage'", "Frage", ["x", "y"], "Nr, ab 0"),
        ("A,What cuts?,scissors,spoon\n", "1: 'What cuts?'", 1, [2, 3], 0),
        ("Question,Choice,Choice,Key\nWhat cuts?,scissors,spoon,A\n", "2: 'Choice'", 0, [1, 2], 3),
        ([{"q": "What cuts?", "all": ["scissors", "spoon"], "y": "A"}], "1: 'all'", "q", "all", "y"),
    ],
)
def test_an_error_lists_the_columns_and_naming_them_reads_it(save, contents, found, text, choices, answer):
    with pytest.raises(ValueError, match=r'columns=\{"text"') as error:
        read_questions(path := save(contents))
    assert found in str(error.value)
    assert read_questions(path, columns={"text": text, "choices": choices, "answer": answer}) == [CUTS]


@pytest.mark.parametrize("by_position", [False, True])
def test_kahoots_sheet_reads_with_columns(tmp_path, by_position):
    header = [None, "Question - max 120", *(f"Answer {n} - max 75" for n in "123"), "Correct answer(s) - one"]
    rows = [[1, "What cuts?", "scissors", "spoon", None, 1], [2, "Which?", "x", "y", "z", 3]]
    path = save_table(tmp_path / "q.xlsx", [[None, "My quiz"], [], header, *rows])
    with pytest.raises(ValueError, match=r"row 3: .*1: 'Question - max 120'"):
        read_questions(path)
    names = range(6) if by_position else header
    questions = read_questions(path, columns={"text": names[1], "choices": names[2:5], "answer": names[5]})
    assert questions == [CUTS, Question("2", "Which?", ["x", "y", "z"], 2)]


def test_positions_warn_where_the_first_row_could_be_a_header(save):
    with pytest.warns(UserWarning, match="line 1: read as a question"):
        questions = read_questions(save("goal,x,y\nWhich?,a,b\n"), columns={"text": 0, "choices": [1, 2]})
    assert [question.text for question in questions] == ["goal", "Which?"]


def test_positions_mean_the_same_in_every_row():
    columns = {"text": 0, "choices": [1, 2]}
    rows = [{"q": "Which?", "x": "a", "y": "b"}, {"y": "b", "x": "a", "q": "Which?"}]
    for given in (rows, [("Which?", "a", "b")] * 2, pd.DataFrame([("Which?", "a", "b")] * 2)):
        assert [(q.text, q.choices) for q in read_questions(given, columns=columns)] == [
            ("Which?", ["a", "b"])
        ] * 2


def test_a_tuple_may_hold_its_choices_as_a_list():
    columns = {"text": 0, "choices": 1, "answer": 2}
    assert read_questions([("What cuts?", ["scissors", "spoon"], 0)], columns=columns) == [CUTS]


def test_a_letter_follows_its_column_in_any_order(save):
    (question,) = read_questions(save("question,A,B,answer\nWhich?,x,y,A\n"), columns={"choices": ["B", "A"]})
    assert question.choices[question.answer] == "x"


def test_rows_above_the_header_are_not_dropped_silently(save):
    with pytest.warns(UserWarning, match="line 2: rows above this header were left out"):
        assert read_questions(save("Which?,x,y,A\nquestion,A,B,answer\nWhat cuts?,scissors,spoon,A\n")) == [
            CUTS
        ]


CAFE = "question\tA\tB\r\nWhat’s sold in a café?\tcrêpes\tnails\r\n"


def test_text_saved_by_windows_opens(save):
    expected = [Question("1", "What’s sold in a café?", ["crêpes", "nails"])]
    assert read_questions(save(CAFE.encode("utf-16"), "q.txt")) == expected
    assert read_questions(path := save(CAFE.encode("cp1252")), encoding="cp1252") == expected
    with pytest.warns(UserWarning, match="Windows-1252, which gives 'What’s café"):
        assert read_questions(path) == expected
    russian = save("question,A,B\nКто лает?,кот,пёс\n".encode("cp1251"))
    assert read_questions(russian, encoding="cp1251")[0].choices == ["кот", "пёс"]


@pytest.mark.parametrize("sample_bytes", [20, 22, 24, 1000])
def test_utf8_is_never_taken_for_another_encoding(save, monkeypatch, sample_bytes):
    monkeypatch.setattr(files, "_SAMPLE_BYTES", sample_bytes)
    assert read_questions(save("question,A,B\n€→∑€£≤€→,½×¼,±§¶\n"))[0].text == "€→∑€£≤€→"


def test_a_quote_between_tabs_may_be_an_ordinary_character(save):
    path = save('question\tA\tB\n"Hamlet" is by?\tx\t"y"\n"Open\tx\ty\n"Two\nlines"\tx\ty\n', "q.tsv")
    assert [(q.text, q.choices) for q in read_questions(path)] == [
        (text, ["x", "y"]) for text in ('"Hamlet" is by?', '"Open', "Two\nlines")
    ]


def test_text_that_looks_the_same_is_the_same(save, tmp_path):
    rows = [["question", "A", "B", "answer"], ["Which\xa0one?", "cafe\u0301", "bar", "café"]]
    tables = [save_table(tmp_path / name, rows) for name in ("q.csv", "q.xlsx")]
    for path in [*tables, save([dict(zip(*rows, strict=True))])]:
        assert read_questions(path) == [Question("1", "Which one?", ["café", "bar"], 0)]


def test_a_json_list_may_follow_an_empty_line(save):
    assert read_questions(save("\n" + json.dumps([{**ROW, "answer": 0}], indent=1), "q.json")) == [CUTS]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("q.csv", "question,choices\nWhich?,['x' 'y']\n", "line 2: .*commas"),
        ("q.csv", "question,choices\nWhich?,\"['x', 'y'\n 'z']\"\n", "line 2: .*commas"),
        ("q.csv", "question,choices\nWhich?,\"{'text': array(['x', 'y'], dtype=object)}\"\n", "NumPy"),
        ("q.csv", "Which one?,v,w,x,y,z,B\nAnd?,question,answer,x,y,z,A\n", "line 1: its form is unknown"),
        ("q.json", '{"canary": "", "examples": [{"input": "Which?"}]}', "row 1: .*0: 'input'"),
        ("q.json", pd.DataFrame([ROW]).to_json(), "orient='records'"),
        ("q.json", "[" * 5000 + "]" * 5000, "line 1: not valid JSON .*depth"),
        ("q.jsonl", '{"question": "Which?", "choices": {"text": null, "label": null}}', "line 1: .*a list"),
        ("q.jsonl", '{"question": "Which \\ud83d?", "choices": ["x", "y"]}', "line 1: .*half of a character"),
        ("q.jsonl", '{"question": "Which?", "A": "x", "B": "y", "B": "z"}', "line 1: .*'B' twice"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_file_is_refused_for_its_real_cause(save, name, contents, message):
    with pytest.raises(ValueError, match=message):
        read_questions(save(contents, name))


def test_a_sheets_line_break_is_a_line_break(tmp_path):
    path = save_table(tmp_path / "q.xlsx", [["question", "A", "B"], ["one_x000D_\ntwo?", "x", "y"]])
    assert read_questions(path)[0].text == "one\ntwo?"


def test_a_sheet_costs_what_its_filled_cells_cost(tmp_path):
    book = Workbook()
    for row in (["question", "A", "B", "answer"], ["What cuts?", "scissors", "spoon", "A"]):
        book.active.append(row)
    book.active["Z20000"].font = Font(bold=True)
    book.save(path := tmp_path / "q.xlsx")
    tracemalloc.start()
    try:
        assert read_questions(path) == [CUTS]
        assert tracemalloc.get_traced_memory()[1] < 20_000_000  # a cell for each place would take 100 MB
    finally:
        tracemalloc.stop()


def test_a_carriage_return_makes_no_second_row_and_no_formula():
    (question,) = read_questions([{**ROW, "question": "Where?\r=1+1"}])
    assert question.text == "Where?\n=1+1"
    written = as_csv(pd.DataFrame([[question.text, "Where?\r=1+1", "\r=1+1"]]))
    _, *rows = csv.reader(io.StringIO(written, newline=""))
    assert rows == [["Where?\n=1+1", "Where?\n=1+1", "'\n=1+1"]]


def test_limits_apply_while_reading(save, tmp_path, monkeypatch):
    monkeypatch.setattr(question_files, "MAX_QUESTIONS", 5)
    with pytest.raises(ValueError, match="over 5 questions"):
        read_questions(repeat(ROW))
    monkeypatch.setattr(files, "MAX_BYTES_AT_ONCE", 1000)
    sheet = save_table(tmp_path / "q.xlsx", [["question", "A", "B"]])
    for path in (save(gzip.compress(b" " * 2000), "q.json.gz"), save(" " * 2000), sheet):
        with pytest.raises(ValueError, match="over 1,000 bytes"):
            read_questions(path)


def test_generators_questions_and_the_home_folder_are_accepted(save, tmp_path, monkeypatch):
    assert read_questions({**ROW, "answer": 0} for _ in range(1)) == [CUTS]
    assert read_questions(iter([CUTS, CUTS])) == [CUTS, CUTS]
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    save([ROW]), save("A", "a.lst")
    assert read_questions("~/q.jsonl", answers_file="~/a.lst") == [CUTS]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (None, {}, "expected a path"),
        (ROW, {}, "a list of dicts"),
        ([{**ROW, "context": "A passage.", "question": ""}], {}, "needs some text"),
        ([CUTS, ROW], {}, "row 1: expected a dict"),
        ([CUTS], {"columns": {"text": "question"}}, "row 1: expected a dict"),
        (pd.DataFrame([list("qxyz")], columns=["question", "A", "B", "B"]), {}, "'b' twice"),
        ([ROW], {"answers": ["A"]}, "answers_file="),
        ([ROW], {"answers_file": ["A"]}, "Expected a path"),
        ([ROW], {"answers_file": "a.lst", "columns": {"answer": "key"}}, "Leave one out"),
        ([ROW], {"columns": ["question"]}, "must be a dict"),
        ([ROW], {"columns": {"question": "q"}}, "among id, text, choices, answer"),
        ([ROW], {"columns": {"text": True}}, "a name or a position"),
        ([ROW], {"columns": {"text": -1}}, "a name or a position"),
        ([ROW], {"columns": {"answer": ["a", "b"]}}, "a name or a position"),
        ([ROW], {"columns": {"answer": "lable"}}, "no column 'lable'.*0: 'question'"),
        ([ROW], {"columns": {"text": 2}}, "no column 2"),
    ],
)
def test_a_wrong_call_gets_a_remedy(given, options, message):
    with pytest.raises(ValueError, match=message):
        read_questions(given, **options)


def test_a_path_that_is_no_file_gets_a_remedy(tmp_path):
    for path, message in ((tmp_path, "is a folder"), (tmp_path / "q.csv", "no file"), ("q" * 999, "no file")):
        with pytest.raises(FileNotFoundError, match=message):
            read_questions(path)


@pytest.mark.parametrize("wrong", [{"answer": 0.5}, {"answer": "A"}, {"labels": 2}, {"choices": 2}])
def test_a_question_of_the_wrong_types_is_refused(wrong):
    with pytest.raises(ValueError, match=r"must be|needs a list"):
        Question(**{"id": "1", "text": "Which?", "choices": ["x", "y"], **wrong})


def test_a_question_takes_numpys_types_and_stores_pythons():
    question = Question("1", "What cuts?", np.array(["scissors", "spoon"]), np.int64(0))
    assert (question, type(question.answer)) == (CUTS, int)
    assert type(Question(None, "Which?", ["x", "y"], 1.0).answer) is int  # as the first release took them


def test_a_dataset_is_read_with_the_same_options(save):
    path = save(("цель,x,y,n\n" + "".join(f"Кто {n}?,a,b,1\n" for n in range(10))).encode("cp1251"))
    columns = {"text": "цель", "choices": ["x", "y"], "answer": "n"}
    splits = load_dataset(path, columns=columns, encoding="cp1251", answers="from_1")
    assert [(q.text[:3], q.answer) for split in splits.values() for q in split] == [("Кто", 0)] * 10
    with pytest.raises(ValueError, match="for your own files"):
        load_dataset("sample", columns=columns)
    with pytest.raises(ValueError, match="or a path"):
        load_dataset(None)


@pytest.mark.parametrize("encoding", ["klingon", 8])
def test_an_unknown_encoding_is_named(save, encoding):
    with pytest.raises(ValueError, match=f"not {encoding} text.*encoding="):
        read_questions(save([ROW]), encoding=encoding)


def test_columns_reach_nested_keys(save):
    path = save([{"item": {"q": "What cuts?", "answers": ["scissors", "spoon"]}, "label": "scissors"}])
    with pytest.raises(ValueError, match=r"2: 'item\.q', 3: 'item\.answers'"):
        read_questions(path)
    assert read_questions(path, columns={"text": "item.q", "choices": "item.answers"}) == [CUTS]


def test_none_leaves_a_column_unread():
    rows = [{**ROW, "id": "same", "answerKey": "hidden"}] * 2
    with pytest.raises(ValueError, match=r'columns=\{"answer": None\}'):
        read_questions(rows[:1])
    questions = read_questions(rows, columns={"id": None, "answer": None})
    assert [(question.id, question.answer) for question in questions] == [("1", None), ("2", None)]


def test_rows_under_any_key_are_found_and_a_column_of_choices_may_be_a_list(save):
    row = {"question": "What cuts?", "correct_answer": "scissors", "incorrect_answers": ["spoon"]}
    path = save(json.dumps({"response_code": 0, "results": [row]}), "q.json")
    assert read_questions(path, columns={"choices": ["correct_answer", "incorrect_answers"]}) == [CUTS]


def test_one_of_several_lists_is_never_picked_on_a_guess(save):
    with pytest.raises(ValueError, match="0: 'train', 1: 'test'"):
        read_questions(save(json.dumps({"train": [ROW], "test": [ROW]}), "q.json"))


def test_html_entities_are_named_and_left_as_they_are():
    with pytest.warns(UserWarning, match=r"row 1: it has &#039; &quot;.*html\.unescape"):
        (question,) = read_questions([{**ROW, "question": "A baker&#039;s &quot;starter&quot;?"}])
    assert question.text == "A baker&#039;s &quot;starter&quot;?"


def test_an_unused_column_of_long_text_is_named():
    with pytest.warns(UserWarning, match="'scene' was ignored"):
        read_questions([{**ROW, "scene": "Tom put the milk in the oven.", "topic": "the home"}])


def test_initials_stay_where_the_choices_already_have_letters(save):
    names = ["A. niger", "B. subtilis"]
    assert read_questions(save("question,A,B\nWhich?,A. niger,B. subtilis\n"))[0].choices == names
    assert read_questions([{**ROW, "choices": dict(zip("AB", names, strict=True))}])[0].choices == names


def test_a_key_that_is_both_a_columns_letter_and_a_choice_is_not_guessed(save):
    path = save("question,A,B,C,answer\nWhich vitamin is in oranges?,D,C,A,C\n")
    with pytest.raises(ValueError, match="answers='label' or answers='text'"):
        read_questions(path)
    assert answers_of(path, answers="text") == [1]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([{"ctx": "A kettle whistles.", "endings": ["x", "y"]}], "0: 'ctx', 1: 'endings'"),
        ([{**ROW, "answer": "bowl"}], "'bowl' is none of the choices"),
        ([{"question": "Can a lamp light a room?", "answer": "yes"}], "it has no choices"),
        ("What holds soup, tea, or stew?\nA) bowl\nB) fork\nANSWER: A\n", "no table"),
    ],
)
def test_an_error_says_what_was_found(save, contents, message):
    with pytest.raises(ValueError, match=f"line 1: .*{message}"):
        read_questions(save(contents))


def test_answers_with_ids_are_told_to_drop_them(save):
    with pytest.raises(ValueError, match=r"gold\.csv, line 1: .*'71,B'.*no id"):
        read_questions([{**ROW, "id": 71}], answers_file=save("71,B\n", "gold.csv"))


def test_reading_questions_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; import lmexplainer.data.question_files"
    subprocess.run([sys.executable, "-c", code], check=True)
