import csv
import json
import random
from datetime import date

import pandas as pd
import pytest
from openpyxl import Workbook

from lmexplainer import Question, read_questions

CLEAN = [
    Question("1", "Which one, of these?", ["None", "NA", "007", "1.50"], 2),
    Question("2", 'Is "this"; it?', ["no", "yes", "null", "TRUE"], 0),
]


def ai2(question):
    choices = [{"label": label, "text": text} for label, text in zip("ABCD", question.choices, strict=True)]
    return {"question": {"stem": question.text, "choices": choices}, "answerKey": "ABCD"[question.answer]}


def lettered(question):
    return dict(zip("ABCD", question.choices, strict=True))


FORMS = {
    "ai2": ai2,
    "two lists": lambda q: {
        "question_stem": q.text,
        "choices": {"label": list("ABCD"), "text": q.choices},
        "answerKey": "ABCD"[q.answer],
    },
    "index": lambda q: {"question": q.text, "choices": q.choices, "answer": q.answer},
    "medqa": lambda q: {
        "question": q.text,
        "answer": q.choices[q.answer],
        "options": lettered(q),
        "answer_idx": "ABCD"[q.answer],
    },
    "columns": lambda q: {"question": q.text, **lettered(q), "answer": q.choices[q.answer]},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["lines.jsonl", "lines.json", "list.json", "q.parquet", "dicts", "frame"])
def test_every_form_gives_the_same_questions(tmp_path, form, kind):
    rows, source = [FORMS[form](question) for question in CLEAN], tmp_path / kind
    if kind.startswith("lines"):
        source.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))).encode())
    elif kind == "list.json":
        source.write_text(json.dumps(rows, indent=2))
    elif kind == "q.parquet":
        pd.DataFrame(rows).to_parquet(source)
    else:
        source = rows if kind == "dicts" else pd.DataFrame(rows)
    assert read_questions(source) == CLEAN


def save_table(path, rows, delimiter=","):
    if path.suffix == ".xlsx":
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


@pytest.mark.parametrize(
    ("name", "delimiter"), [("q.csv", ","), ("q.CSV", ";"), ("q.tsv", "\t"), ("q.xlsx", "")]
)
@pytest.mark.parametrize(
    "top",
    [
        [],  # MMLU
        [["My questions"]],
        [["question", "A", "B", "C", "D", "answer"]],
        [["My questions"], [], [" Question ", "Option 1", "Option 2", "Option 3", "Option 4", "Answer Key"]],
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, name, delimiter, top):
    first, second = ([q.text.replace(" ", "\xa0"), *q.choices, "abcd"[q.answer]] for q in CLEAN)
    assert read_questions(save_table(tmp_path / name, [*top, first, [""] * 6, second], delimiter)) == CLEAN


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("q.csv", "Question #,Question Text,A,B,n,Right answer\n7,Which is up?,root,stem,12,B\n"),
        ("q.csv", "question,choices,answer\nWhich is up?,\"['root', 'stem']\",B\n"),
        ("q.csv", "question,A,B,answerKey,answer\nWhich is up?,root,stem,,B\n"),
        ("q.csv", "Which is up?,root,stem,,,B\n"),
        ("q.tsv", 'question\toptions\tans\nWhich is up?\t["root", "stem", "", ""]\tB\n'),
        ("q.json", '{"data": [{"question": "Which is up?", "choices": ["root", "stem"], "answer": "B"}]}'),
    ],
)
def test_other_columns_and_choices_like_headings_change_nothing(tmp_path, name, contents):
    (path := tmp_path / name).write_text(contents)
    assert read_questions(path) == [Question("1", "Which is up?", ["root", "stem"], 1)]


def test_the_header_decides_the_separator(tmp_path):
    code = "What does it print?" + "\n\t\tf(x);g(x);" * 5
    path = save_table(tmp_path / "q.csv", [["question", "A", "B"], [code, "x", "y"]])
    assert read_questions(path)[0].text == code


@pytest.mark.parametrize("seed", range(20))
def test_any_text_survives_a_table(tmp_path, seed):
    generator = random.Random(seed)

    def text():
        return "x" + "".join(generator.choices("a ,;\t\n\"'=é中\\0.", k=generator.randint(0, 8))) + "y"

    questions = []
    for number in range(generator.randint(1, 6)):
        choices = [text() for _ in range(generator.randint(2, 5))]
        questions.append(
            Question(f"0{number}", text(), choices, generator.choice([None, *range(len(choices))]))
        )
    rows = [[q.id, "" if q.answer is None else q.labels[q.answer], q.text, *q.choices] for q in questions]
    path = save_table(tmp_path / "q.csv", [["id", "answer", "question", *"ABCDE"], *rows], ",;\t"[seed % 3])
    assert read_questions(path) == questions


def with_answers(*answers, choices=("x", "y", "z")):
    return [
        {"question": f"Is it {answer}?", "choices": list(choices), "answer": answer} for answer in answers
    ]


@pytest.mark.parametrize(
    ("rows", "how", "expected"),
    [
        (with_answers(0, 1), None, [0, 1]),
        (with_answers(3, "1"), None, [2, 0]),
        (with_answers(1, 2), "from_0", [1, 2]),
        (with_answers(1, 2), "from_1", [0, 1]),
        (pd.DataFrame(with_answers(0, None, 2)), None, [0, None, 2]),
        (with_answers("(b)", "C.", ""), None, [1, 2, None]),
        (with_answers("Y"), None, [1]),
        (with_answers(-1, -1), None, [None, None]),
        (with_answers(-1, choices=["1", "-1"]), None, [1]),
        (with_answers("A", "O", choices=["B", "O", "A"]), None, [2, 1]),
        (with_answers(3, choices=["3", "5", "7"]), "text", [0]),
        ([{"question": "Which?", "options": {"1": "2", "2": "1"}, "answer": 1}], None, [0]),
    ],
)
def test_answers_are_read_in_the_one_way_that_fits(rows, how, expected):
    assert [question.answer for question in read_questions(rows, answers=how)] == expected


@pytest.mark.parametrize(
    ("rows", "ways"),
    [
        (with_answers(1, 2), "answers='from_0' or answers='from_1'"),
        (with_answers(3, choices=["3", "5", "7"]), "answers='text' or answers='from_1'"),
        (with_answers("A", choices=["B", "A"]), "answers='label' or answers='text'"),
        ([{"question": "Which?", "choice1": "x", "choice2": "y", "label": 1}], "answers='from_0' or"),
    ],
)
def test_an_answer_that_could_mean_two_choices_is_never_guessed(rows, ways):
    with pytest.raises(ValueError, match=f"row 1: .*{ways}"):
        read_questions(rows)


def line(id="q1", key="2", choices=("null", "007"), stem="Which?"):
    labelled = [{"label": str(number), "text": text} for number, text in enumerate(choices, 1)]
    return json.dumps({"id": id, "question": {"stem": stem, "choices": labelled}, "answerKey": key})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (line(), "also on line 1"),
        (line("q2", "C"), "none of the choices {'1': 'null', '2'"),
        (line("q2", "1", ["alone"]), "2 to 100 choices"),
        (line("q2", "1", ["a", " ", "c"]), "Choice 2"),
        (line("q2", "1", ["a"] * 101), "2 to 100 choices"),
        (line("q2", stem="a" * 20_000), "20,000 characters"),
        (line("q2")[:-9], "not valid JSON"),
        ('{"id": "q2"}', "form is unknown.*0: 'id'"),
        ('{"question": "Which?"}', "it has no choices"),
        ("[1]", "expected a dict"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_is_named(tmp_path, second, message):
    (path := tmp_path / "q.jsonl").write_text(f"{line()}\n{second}\n")
    with pytest.raises(ValueError, match=f"q.jsonl, line 2: .*{message}"):
        read_questions(path)


def test_two_questions_on_one_line_keep_their_own_answers(tmp_path):
    (path := tmp_path / "q.jsonl").write_text(line("q1", "1") + line("q2", "2", stem="And?"))
    assert [question.answer for question in read_questions(path)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("q.csv", b"", "holds no questions"),
        ("q.jsonl", b"\n", "holds no questions"),
        ("q.csv", b"question,A,B\nWhich, then?,x,y\n", "line 2: too many cells"),
        ("q.csv", b'question,A,B\n"Which?,x,y\nAnd?,x,y\n', "line 2: .*quotes"),
        ("q.csv", b"question,A,B,C,answer\nWhich?,x,y,A\n", "line 2: fewer cells"),
        ("q.csv", b"question,A,B,D\nWhich?,x,y,z\n", "gap"),
        ("q.csv", b"question,A,B,b\nWhich?,x,y,z\n", "'b' twice"),
        ("q.csv", b"question,choices,answer\nWhich?,x|y,A\n", "line 2: .*must be a list"),
        ("q.csv", b"Frage,A,B,C,D,Antwort\nWhich one?,w,x,y,z,A\n", "line 1: its form is unknown"),
        ("q.csv", b"7,Which one?,x,y,z,A\n", "line 1: its form is unknown"),
        ("q.csv", "question,A,B\n猫は何？,x,y\n".encode("shift_jis"), "UTF-8.*encoding="),
        ("q.xlsx", b"PK", "not a whole"),
        ("q.parquet", b"PAR1", "not a whole"),
        ("q.docx", b"PK\x03\x04\0\0", "Save it as CSV or JSON"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, contents, message):
    (path := tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_questions(path)


def test_a_sheets_number_is_read_only_if_it_shows_as_it_is_stored(tmp_path):
    book = Workbook()
    for row in (["question", "A", "B"], ["How much?", 2, 1.5]):
        book.active.append(row)
    book.save(path := tmp_path / "q.xlsx")
    assert read_questions(path)[0].choices == ["2", "1.5"]
    book.active["C2"].number_format = "0.00"
    book.save(path)
    with pytest.raises(ValueError, match=r"cell C2 holds .*as text"):
        read_questions(path)


def test_a_sheets_formula_with_no_value_is_refused_and_its_other_columns_are_not_read(tmp_path):
    header, today = ["question", "A", "B", "C", "added"], date(2020, 1, 2)
    path = save_table(tmp_path / "q.xlsx", [header, ["Which?", "x", "y", "z", today]])
    assert read_questions(path)[0].choices == ["x", "y", "z"]
    with pytest.raises(ValueError, match="cell D2 holds =A1"):
        read_questions(save_table(path, [header, ["Which?", "x", "y", "=A1", today]]))


@pytest.mark.parametrize(
    ("name", "count", "sizes"), [("ARC-Challenge-Dev.jsonl", 299, {3, 4, 5}), ("qasc-dev.jsonl", 926, {8})]
)
def test_other_benchmarks_read(real_data, name, count, sizes):
    path = real_data / "other" / name
    questions = read_questions(path)
    assert (len(questions), {len(question.choices) for question in questions}) == (count, sizes)
    keys = [json.loads(row)["answerKey"] for row in path.read_text().splitlines()]
    assert [question.labels[question.answer] for question in questions] == keys
