"""Graphs in the forms of well-known datasets and programs, `columns=`, and wrong calls."""

import json
from itertools import repeat

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from lmexplainer import KnowledgeGraph
from lmexplainer.knowledge import conceptnet, sources
from lmexplainer.knowledge.fact_files import read_facts

from .test_graph import CLEAN, dump_row, load, triples
from .test_reader import save_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a test that expects a warning says so

ROWS = [("null", "treats", "Vitamin B12", 2), ("nan", "treats", "007", None), ("null", "treats", "007", 0.5)]
FRAME = pd.DataFrame(ROWS, columns=["head", "relation", "tail", "weight"])
ADDRESSES = "relation\thead\ttail\n/r/UsedFor\t/c/en/ice_cream/n\t/c/en/c++\nIsA\t/c/fr/chien\t/c/en/dog\n"
DRUGS = "drug,effect,disease\naspirin,treats,pain\niron,treats,anaemia\n"
TREATMENTS = {("aspirin", "treats", "pain"), ("iron", "treats", "anaemia")}


def test_the_same_facts_make_the_same_graph_from_any_source(tmp_path):
    FRAME.to_parquet(tmp_path / "graph.parquet")
    FRAME.to_json(tmp_path / "graph.jsonl", orient="records", lines=True)
    FRAME.to_json(tmp_path / "graph.json", orient="records", indent=1)
    (tmp_path / "lists.json").write_text(json.dumps(ROWS))
    in_memory = [ROWS, iter(ROWS), FRAME, pd.DataFrame(ROWS), FRAME.to_dict("records"), [list(FRAME), *ROWS]]
    hashes = {KnowledgeGraph.load(source).hash for source in [*tmp_path.iterdir(), *in_memory]}
    hashes.add(KnowledgeGraph.load([{name: name for name in FRAME}, *FRAME.to_dict("records")]).hash)
    renamed = FRAME.rename(columns={"head": "x", "tail": "y"})
    hashes.add(KnowledgeGraph.load(renamed, columns={"head": "x", "tail": 2}).hash)
    assert hashes == {load(tmp_path, CLEAN).hash}


def test_parquet_needs_no_weights(tmp_path):
    FRAME.drop(columns="weight").to_parquet(tmp_path / "graph.parquet")
    assert KnowledgeGraph.load(tmp_path / "graph.parquet").weight.tolist() == [1, 1, 1]


def test_a_saved_graphs_names_are_left_as_they_are(tmp_path):
    saved = {"head": ["/c/en/milk"], "relation": ["atlocation"], "tail": [" jug\xa0"]}
    table = pa.table({**saved, "weight": pa.array([1], pa.float32())})
    pa.parquet.write_table(table, path := tmp_path / "graph.parquet")
    assert triples(KnowledgeGraph.load(path)) == {("/c/en/milk", "atlocation", " jug\xa0")}


def test_typed_triples_are_cleaned_like_a_files_rows():
    typed = [(" bee\xa0", "capableof", "/c/en/fly/v"), ("a", "is", "a"), ["year", "was", 1984, "1,5"]]
    kg = KnowledgeGraph.load(typed)
    assert triples(kg) == {("bee", "CapableOf", "fly"), ("year", "was", "1984")}
    assert sorted(kg.weight) == [1, 1.5]


def test_a_plain_row_among_conceptnets_changes_no_other(tmp_path):
    with pytest.warns(UserWarning, match="2 of 4 rows were left out"):
        kg = load(tmp_path, ADDRESSES + "FormOf\t/c/en/a\t/c/en/b\neats\tpenguin\t/c/en/raw_fish\n")
    assert triples(kg) == {("ice cream", "UsedFor", "c++"), ("penguin", "eats", "raw fish")}


def test_a_relation_that_conceptnet_lacks_is_not_dropped_silently(tmp_path):
    with pytest.warns(UserWarning, match="2 of 3 rows were left out"):
        assert load(tmp_path, ADDRESSES + "eats\t/c/en/a\t/c/en/b\n").num_edges == 1


def test_qagnns_relations_get_conceptnets_spelling_and_a_users_own_stay(tmp_path):
    qagnn = "atlocation\tmilk\tjug\t2.0\natlocation\ttea\tpot\t1.0\ncauses\tfire\tsmoke\t1.0\n"
    with pytest.raises(ValueError, match=r"0: 'atlocation'.*columns="):
        load(tmp_path, qagnn)
    kg = load(tmp_path, qagnn, columns={"relation": 0, "head": 1, "tail": 2, "weight": 3})
    assert (kg.relations, sorted(kg.weight)) == (["AtLocation", "Causes"], [1, 1, 2])
    assert load(tmp_path, "relation\thead\ttail\tweight\n" + qagnn).hash == kg.hash
    assert KnowledgeGraph.load([("iron", "treats", "anaemia")]).relations == ["treats"]


def test_one_relation_in_two_spellings_is_named(tmp_path):
    assert load(tmp_path, "h,r,t\na,évite,b\nc,e\u0301vite,d\n").relations == ["évite"]
    with pytest.warns(UserWarning, match=r"'treats' and 'Treats\.' count as two relations"):
        load(tmp_path, "h,r,t\na,treats,b\nc,Treats.,d\n")


def test_primekg_reads_with_columns(tmp_path):
    primekg = "relation,x_id,x_name,y_id,y_name\ntreats,1,aspirin,2,pain\ntreats,3,iron,4,anaemia\n"
    with pytest.raises(ValueError, match=r"2: 'x_name'.*columns=\{\"head\""):
        load(tmp_path, primekg)
    assert triples(load(tmp_path, primekg, columns={"head": "x_name", "tail": "y_name"})) == TREATMENTS
    swapped = load(tmp_path, primekg, columns={"head": "y_name", "tail": "x_name"})
    assert triples(swapped) == {triple[::-1] for triple in TREATMENTS}


def test_a_first_row_that_may_be_a_header_is_named_from_the_cache_too(tmp_path):
    for name in ("first.csv", "copy.csv"):
        with pytest.warns(UserWarning, match=f"{name}, line 1: .*may be a header"):
            load(tmp_path, DRUGS, name)
    columns = {"head": "drug", "relation": "effect", "tail": "disease"}
    assert triples(load(tmp_path, DRUGS, columns=columns)) == TREATMENTS


def test_another_reader_builds_another_store(monkeypatch):
    before = sources.compile_source(ROWS)
    monkeypatch.setattr(sources, "READER_VERSION", -1)
    assert sources.compile_source(ROWS) != before


def test_text_saved_by_windows_opens(tmp_path):
    contents = "head,relation,tail\r\nSjögren’s,causes,dry eyes\r\n".encode("cp1252")
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert load(tmp_path, contents).concept(0) == "Sjögren’s"
    assert load(tmp_path, contents, encoding="cp1251").concept(0) == "Sjцgren’s"


def test_a_quoted_name_may_have_two_lines_and_separators(tmp_path):
    assert triples(load(tmp_path, 'head\trel\ttail\n"B12\nor B9"\tin\tx\n')) == {("B12\nor B9", "in", "x")}
    assert triples(load(tmp_path, 'a,treats,"b; c; d"\n')) == {("a", "treats", "b; c; d")}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("aspirin,treats,pain; fever; swelling\n", "both ';' and ','"),
        ("head;relation;tail;weight\na;b;c;1,500\n", "line 2: the weight"),
        (ADDRESSES + "IsA\t/c/en/a\t/c/en/cold+vg:cold\n", "joins several identifiers"),
        (ADDRESSES + "IsA\tvg:oven+/c/en/oven\t/c/en/a\n", "joins several identifiers"),
        ("<http://example.org/a> <http://example.org/b> <http://example.org/c> .\n", "no table.*as CSV"),
        ("h,r,t\n(:Thing {id: bee}),makes,(:Thing {id: honey})\n", "mostly code"),
        ("relation,tail,weight\ntreats,pain,1\ntreats,fever,2\n", "line 1: this header lacks"),
        (CLEAN + ",,,2\n", "line 5: a cell is missing"),
        ('a\tis\t"b\nc\tis\td"\n', "line 1: .*several rows"),
        (CLEAN + "tail,relation,head,weight\n", "line 5: a second header"),
        ("head,relation,tail,tail\na,b,c,d\n", "'tail' twice"),
        ("drug,effect,disease,score\na,b,c,1\n", "line 1: the weight.*'score'.*columns="),
        ('{"x": "a", "relation": "b", "y": "c"}\n', "no column holds the head.*0: 'x'"),
        ("a,b," + "c" * 1_000_000, "line 1: .*several rows"),
    ],
    ids=lambda value: value[:24],
)
def test_a_file_in_doubt_is_refused(tmp_path, contents, message):
    with pytest.raises(ValueError, match=f"graph.csv, .*{message}"):
        load(tmp_path, contents)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "expected a path"),
        ([], {}, "holds no triples"),
        (("bee", "CapableOf", "fly"), {}, "row 1: expected a dict or a tuple.*'bee'"),
        ([("a", "b", "c"), ("a", "b")], {}, "row 2: a cell is missing"),
        ([("a", "b", "c", 1, 2)], {}, "4: '2'.*columns="),
        ([("a", None, "c")], {}, "row 1: a cell is missing"),
        ([("a", "b", ["c"])], {}, "row 1: Expected some text"),
        ([("a", "b", "c", "heavy")], {}, "row 1: the weight"),
        ([("a", "b", "\ud83d")], {}, "row 1: .*surrogates"),
        (FRAME, {"columns": {"subject": "head"}}, "among head, relation, tail, weight"),
        (FRAME, {"columns": {"head": "x"}}, "no column 'x'"),
        (FRAME, {"columns": {"head": 0, "tail": 0}}, "two roles"),
        ("sample", {"columns": {"head": 0}}, "for your own files"),
    ],
)
def test_a_wrong_call_gets_a_remedy(source, options, message):
    with pytest.raises(ValueError, match=message):
        KnowledgeGraph.load(source, **options)


def test_a_folder_is_no_graph(tmp_path):
    with pytest.raises(FileNotFoundError, match="is a folder"):
        KnowledgeGraph.load(tmp_path)


@pytest.mark.parametrize(
    ("limit", "contents", "message"),
    [
        ("MAX_TRIPLES", "a,b,c\n" * 2000 + "broken", "over 1,001 lines"),
        ("MAX_TRIPLES", "a,b,c\r" * 2000 + "broken", "over 1,000 triples"),
        ("MAX_TRIPLES", dump_row("IsA", "/c/en/a", "/c/en/b") * 2000, "over 1,000 triples"),
        ("MAX_FILE_BYTES", "a,b,c\n" * 2000 + "broken", "over 1,000 bytes"),
    ],
    ids=["lines", "rows", "dump", "bytes"],
)
def test_a_limit_stops_the_reading_before_the_end(tmp_path, monkeypatch, limit, contents, message):
    monkeypatch.setattr(sources, limit, 1000)
    with pytest.raises(ValueError, match=message):
        load(tmp_path, contents, "graph.csv.gz")


def test_endless_triples_and_parquet_meet_the_limit(tmp_path, monkeypatch):
    FRAME.loc[[0] * 1001].to_parquet(path := tmp_path / "graph.parquet")
    monkeypatch.setattr(sources, "MAX_TRIPLES", 1000)
    for source in (repeat(("a", "b", "c")), path):
        with pytest.raises(ValueError, match="over 1,000 triples"):
            KnowledgeGraph.load(source)


def test_a_relation_has_one_meaning_however_it_is_written(tmp_path):
    rows = "h,r,t\npenguin,cannot,fly\nemu,can't,fly\nbird,can,fly\nbee,is_a,insect\nfire,causes,smoke\n"
    assert load(tmp_path, rows).relation_counts == {"NotCapableOf": 2, "CapableOf": 1, "Causes": 1, "IsA": 1}


def test_a_negated_property_is_kept_except_in_a_copy_of_conceptnet(tmp_path, monkeypatch):
    rows = "h,r,t\n/c/en/dog,/r/IsA,/c/en/animal\n/c/en/ice,/r/NotHasProperty,/c/en/hot\n"
    assert triples(load(tmp_path, rows)) == {("dog", "IsA", "animal"), ("ice", "NotHasProperty", "hot")}
    monkeypatch.setattr(conceptnet, "_FEWEST_OF_A_COPY", 1)
    assert load(tmp_path, rows + "\n").relations == ["IsA"]


def test_pipes_separate_cells(tmp_path):
    rows = "The Ferry|directed_by|A Studio\nThe Ferry|release_year|1971\nRain, Salt, Rye|has_genre|Drama\n"
    kg = load(tmp_path, rows, "kb.txt")
    assert kg.num_edges == 3 and ("Rain, Salt, Rye", "has_genre", "Drama") in triples(kg)


def test_a_graph_may_be_a_sheet_or_have_nested_keys(tmp_path):
    sheet = save_table(tmp_path / "graph.xlsx", [["h", "r", "t"], *TREATMENTS])
    edges = [{"start": {"label": h}, "rel": r, "end": {"label": t}} for h, r, t in TREATMENTS]
    nested = KnowledgeGraph.load(edges, columns={"head": "start.label", "tail": "end.label"})
    assert triples(KnowledgeGraph.load(sheet)) == triples(nested) == TREATMENTS


def test_without_a_header_late_weights_are_read_and_a_lost_first_line_is_named(tmp_path):
    rows = "".join(f"a{number},treats,b{number}\n" for number in range(600)) + "a,treats,b,2\n"
    assert load(tmp_path, rows).weight.max() == 2
    with pytest.warns(UserWarning, match="above line 2 was left out"):
        load(tmp_path, "iron treats anaemia\n" + rows)


SENTENCES = ["Penguins, sadly, cannot fly.", '"Ice" is "cold"', "A bee stings; a fly does not."]


def test_a_text_file_of_facts_has_a_sentence_on_each_line(tmp_path):
    lines = [f"\ufeff- {SENTENCES[0]}", "", f"12. {SENTENCES[1]}", f'"{SENTENCES[2]}"', "1.5 is a number"]
    (path := tmp_path / "rules.md").write_text("\r\n".join(lines), "utf-8")
    assert read_facts(path) == [*SENTENCES, "1.5 is a number"]


@pytest.mark.parametrize("name", ["facts.csv", "facts.xlsx", "facts.jsonl", "facts.parquet"])
@pytest.mark.parametrize(
    ("columns", "facts"),
    [
        ({"rule": SENTENCES}, SENTENCES),
        ({"id": [1, 2, 3], "rule": SENTENCES}, SENTENCES),
        ({"relation": ["can't"], "head": ["emu"], "tail": ["fly"]}, [("emu", "can't", "fly")]),
    ],
)
def test_a_table_of_facts_has_sentences_or_triples(tmp_path, name, columns, facts):
    frame, path = pd.DataFrame(columns), tmp_path / name
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        save_table(path, [list(frame), *frame.to_numpy().tolist()])
    assert read_facts(path) == facts


def test_a_table_of_facts_needs_no_header(tmp_path):
    facts = [("puffin", "can", "fly"), ("puffin", "eats", "fish")]
    assert read_facts(save_table(tmp_path / "triples.csv", facts)) == facts
    assert read_facts(save_table(tmp_path / "rules.csv", [[one] for one in SENTENCES])) == SENTENCES
    (path := tmp_path / "rules.json").write_text(json.dumps(SENTENCES))
    assert read_facts(path) == SENTENCES


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [("f.txt", "\n", "no facts"), ("f.csv", "", "no facts"), ("f.csv", "bee,fly\ncow,moo\n", "two columns")],
)
def test_a_bad_file_of_facts_gets_its_cause(tmp_path, name, contents, message):
    (path := tmp_path / name).write_text(contents)
    with pytest.raises(ValueError, match=f"{name}, .*{message}"):
        read_facts(path)
