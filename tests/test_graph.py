import gzip
import threading
import time

import numpy as np
import pytest

from benchmarks.dump import write_dump
from lmexplainer import KnowledgeGraph
from lmexplainer.knowledge.relations import VERBS, canonical_relation, map_relations, relation_vocabulary
from lmexplainer.storage import cached_stage

CLEAN = "head,relation,tail,weight\nnull,treats,Vitamin B12,2\nnan,treats,007,\nnull,treats,007,0.5\n"
FACTS = {("null", "treats", "Vitamin B12"), ("nan", "treats", "007"), ("null", "treats", "007")}


def triples(kg):
    return {kg.triple(index) for index in range(kg.num_edges)}


def load(tmp_path, contents, name="graph.csv", **options):
    data = contents.encode() if isinstance(contents, str) else contents
    (tmp_path / name).write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return KnowledgeGraph.load(tmp_path / name, **options)


def dump_row(relation, head, tail, weight=1.0):
    notes = f'{{"dataset": "/d/test", "weight": {weight}}}'
    return f"/a/[/r/{relation}/,{head}/,{tail}/]\t/r/{relation}\t{head}\t{tail}\t{notes}\n"


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        (CLEAN, "graph.csv.gz"),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "graph.csv"),
        (CLEAN.replace(",", ";"), "graph.csv"),
        (CLEAN.replace(",", "\t"), "graph.tsv"),
        (CLEAN.replace(",", " , ").replace("head", "Subject"), "graph.csv"),
        ("My graph\n\n" + CLEAN.replace("\nnan", "\n,,,\n\nnan"), "graph.csv"),
        (CLEAN.replace(" ", "\xa0"), "graph.csv"),
        (CLEAN.split("\n", 1)[1], "graph.csv"),
        (CLEAN.replace("head,relation,tail", "from,type,to"), "graph.csv"),
        ("source," + CLEAN.replace("\nn", "\na book,n"), "graph.csv"),
        ("source," + CLEAN.replace("\nn", "\na book,n").replace("head", "subject"), "graph.csv"),
        (
            "Type,"
            + CLEAN.replace("\nn", "\nDirected,n").replace("head,relation,tail", "Source,Label,Target"),
            "g",
        ),
        (CLEAN.replace("head,relation,tail", "Entity 1,Relationship,Entity 2"), "graph.csv"),
        (CLEAN.replace("head,relation,tail", "h,r,t"), "graph.csv"),
        (CLEAN + CLEAN, "graph.csv"),
        (("\ufeff" + CLEAN) * 2, "graph.csv"),
        (CLEAN.encode("utf-16"), "graph.csv"),
        (CLEAN, "GRAPH.CSV.GZ"),
        (CLEAN.replace(",", ";").replace("0.5", "0,5"), "graph.csv"),
        ("".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()), "graph.tsv"),
        (CLEAN + "null,treats,007,0.1\nnan,treats,nan,1\n", "graph.csv"),
        (
            "relation,tail,head,weight,note\ntreats,007,null,.5,x\n"
            "treats,007,nan,1,\ntreats,Vitamin B12,null,2,\n",
            "g",
        ),
    ],
)
def test_the_same_facts_make_the_same_graph_however_they_are_saved(tmp_path, contents, name):
    kg = load(tmp_path, contents, name)
    assert (triples(kg), sorted(kg.weight), kg.num_nodes) == (FACTS, [0.5, 1, 2], 4)
    assert kg.hash == load(tmp_path, CLEAN, "clean.csv").hash


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "holds no triples"),
        ("head,relation,tail\n", "holds no triple"),
        (CLEAN + "\na,b\n", "line 6: a cell is missing"),
        (CLEAN + "a,b,c,heavy\n", "line 5: the weight"),
        (CLEAN + "a,b,c,1,2\n", "line 5: too many"),
        (CLEAN + "a,b,c,1\n" * 60 + "a,b,c,1,2\n", "line 65"),
        ("treats,a,b\ntreats,c,d\n", "no header"),
        ("drug,relation,illness\na,treats,b\n", "line 1: this header lacks"),
        (CLEAN.encode() + b"caf\x81,b,c,1\n", "UTF-8.*encoding="),
        (CLEAN.encode("utf-16-le"), "UTF-8.*encoding="),
    ],
)
def test_a_bad_graph_file_gets_its_place_and_cause(tmp_path, contents, message):
    with pytest.raises(ValueError, match=f"graph.csv.*{message}"):
        load(tmp_path, contents)


def test_quotes_between_tabs_are_kept_unless_they_enclose_a_cell(tmp_path):
    kg = load(tmp_path, '"5"" nail"\ttype\t"x" ray\n12" record\ttype\tdisc\n', "graph.tsv")
    assert triples(kg) == {('5" nail', "type", '"x" ray'), ('12" record', "type", "disc")}


def test_a_spreadsheet_is_told_to_become_csv(tmp_path):
    with pytest.raises(ValueError, match="as CSV"):
        load(tmp_path, b"PK\xff", "graph.xlsx")


def test_a_missing_file_is_no_reason_to_use_another_graph():
    with pytest.raises(FileNotFoundError, match="conceptnett"):
        KnowledgeGraph.load("conceptnett")


def test_a_changed_file_never_meets_its_old_store(tmp_path):
    assert load(tmp_path, CLEAN).find("007")
    assert not load(tmp_path, CLEAN.replace("007", "008")).find("007")


def test_the_dump_keeps_english_terms_of_the_17_groups(tmp_path):
    rows = [
        dump_row("IsA", "/c/en/test/n/wn/act", "/c/en/null", 2.5),
        dump_row("HasA", '/c/en/12"_record', "/c/en/a_side/n"),
        dump_row("IsA", "/c/fr/chien", "/c/en/dog"),
        dump_row("DerivedFrom", "/c/en/tester", "/c/en/test"),
        dump_row("Synonym", "/c/en/test/n", "/c/en/test/v"),
    ]
    kg = load(tmp_path, "".join(rows), "dump.csv.gz")
    assert triples(kg) == {("test", "IsA", "null"), ('12" record', "HasA", "a side")}
    assert sorted(kg.weight) == [1, 2.5]
    assert isinstance(kg.neighbours.base, np.memmap)


def test_a_cut_off_dump_is_refused(tmp_path):
    write_dump(path := tmp_path / "dump.csv.gz", rows=3000)
    assert KnowledgeGraph.load(path).num_edges > 2900
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match="cut off"):
        KnowledgeGraph.load(path)


def test_real_rows_of_the_dump_load(real_data):
    kg = KnowledgeGraph.load(real_data / "conceptnet" / "assertions-sample.csv")
    assert kg.num_edges == 75


def test_a_saved_graph_has_the_same_hash(sample_kg, tmp_path):
    sample_kg.save(tmp_path / "graph.parquet")
    assert KnowledgeGraph.load(tmp_path / "graph.parquet").hash == sample_kg.hash


def test_conceptnet_relations_are_grouped_and_others_are_their_own():
    groups = relation_vocabulary(["HasA", "Synonym"])
    indices, flips, unseen = map_relations(["HasA", "PartOf", "Synonym", "treats"], groups)
    assert len(groups) == 17
    assert [groups[index] for index in indices] == ["PartOf", "PartOf", "RelatedTo", "RelatedTo"]
    assert (flips.tolist(), unseen) == ([True, False, False, False], ["treats"])
    assert relation_vocabulary(["treats", "HasA"]) == ["treats", "HasA"]
    assert relation_vocabulary(["HasA", "treats"]) == ["HasA", "treats"]
    assert map_relations(["Causes"], ["treats", "causes"])[0].tolist() == [1]
    indices, _, unseen = map_relations(["can't"], groups)
    assert (groups[indices[0]], unseen) == ("NotCapableOf", [])


def test_a_relation_is_known_by_any_of_its_spellings():
    for spelling in ("can't", "can’t", "cannot", "can not", "not capable of", "/r/NotCapableOf"):
        assert canonical_relation(spelling) == "NotCapableOf"
    for relation, verb in VERBS.items():
        assert canonical_relation(verb) == canonical_relation(relation.upper()) == relation
    assert canonical_relation("Side effect") == "Side effect"


def test_a_stage_asked_for_twice_at_once_is_built_once_and_seen_whole():
    builds, seen = [], []

    def build(folder):
        builds.append(folder)
        (folder / "first").touch()
        time.sleep(0.2)
        (folder / "second").touch()

    def ask():
        seen.append(sorted(file.name for file in cached_stage("graphs", "at once", build).iterdir()))

    threads = [threading.Thread(target=ask) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert (len(builds), seen) == (1, [["first", "second"]] * 3)


def test_a_stage_that_broke_off_leaves_nothing_behind():
    with pytest.raises(ZeroDivisionError):
        cached_stage("graphs", "broken", lambda folder: ((folder / "half").touch(), 1 / 0))
    assert not list(cached_stage("graphs", "broken", lambda folder: None).iterdir())


def test_a_damaged_store_names_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path / "cache"))
    load(tmp_path, CLEAN)
    next((tmp_path / "cache").rglob("tail.npy")).write_bytes(b"")
    with pytest.raises(ValueError, match=r"cache.*Delete it"):
        load(tmp_path, CLEAN)
