"""An edited graph is the graph of a file with the same edit."""

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer.knowledge import editing, graph, store
from lmexplainer.knowledge.editing import edit_graph
from lmexplainer.knowledge.grounding import ground
from lmexplainer.knowledge.naming import all_spellings, fact_key

ASKED = "Where would you keep a zofubak?", ["kitchen", "garden", "library"]


def triples_of(kg):
    return [(*kg.triple(index), float(kg.weight[index])) for index in range(kg.num_edges)]


def loaded(triples):
    return lx.KnowledgeGraph.load([(*triple, 1.0)[:4] for triple in triples])


@pytest.mark.parametrize("as_conceptnet", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_random_edits_give_the_graph_of_the_edited_rows(seed, as_conceptnet, tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path))
    for module in (store, graph, editing):  # as for ConceptNet, only the new names are indexed
        monkeypatch.setattr(module, "is_conceptnet", lambda *_: as_conceptnet)
    generator = np.random.default_rng(seed)
    names = [f"{word} {n}" for word in ("Kidneys", "knife", "écru", "zebra") for n in range(8)]

    def some(count, relations):
        ends = [generator.choice(names, 2, replace=False).tolist() for _ in range(count)]
        return list({(head, str(generator.choice(relations)), tail) for head, tail in ends})

    rows = [*sorted(some(20, ["IsA", "UsedFor"])), ("alone", "MadeOf", "nothing")]
    add, remove = some(6, ["IsA", "Causes"]), rows[-6:]
    edited, expected = edit_graph(loaded(rows), add, remove), loaded(rows[:-6] + add)
    assert edited.hash == expected.hash
    assert edited.neighbours.tolist() == expected.neighbours.tolist()
    assert edited.base_names.tolist() == expected.base_names.tolist()
    for name in (*names, "alone", "kidney 3"):
        assert edited.find(name) == expected.find(name)


def test_an_added_fact_is_grounded_retrieved_and_used(explainer, demo_run, tmp_path):
    before, hash_before = explainer.predict(*ASKED), explainer.kg.hash
    for answer in (1, 2):
        fact = ("zofubak", "AtLocation", ASKED[1][answer])
        edited = explainer.with_facts(add=[("zofubak", "is found in", f"The {fact[2]}")])
        assert edited.retrieved_facts(*ASKED)[answer][0] == fact
        e = edited.explain(*ASKED)
        assert (e.answer, e.facts[answer][0].triple) == (answer, fact)
    assert (explainer.predict(*ASKED), explainer.kg.hash) == (before, hash_before)

    from_file = lx.Explainer.load(demo_run, kg=loaded([*triples_of(explainer.kg), fact]))
    assert from_file.kg.hash == edited.kg.hash
    assert from_file.predict(*ASKED) == pytest.approx(e.probabilities, abs=1e-3)
    edited.kg.save(tmp_path / "edited.parquet")
    assert lx.KnowledgeGraph.load(tmp_path / "edited.parquet").hash == edited.kg.hash

    undone = edited.with_facts(remove=e.facts[answer][:1])
    assert (undone.kg.hash, undone.predict(*ASKED)) == (hash_before, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spellings",
    [
        [("trowel", "AtLocation", "garden shed"), ("trowels", "AtLocation", "garden sheds")],
        [("eat cake", "Causes", "a mouse"), ("ate cakes", "Causes", "Mice")],
        [("knife", "RelatedTo", "zorble"), ("zorbles", "RelatedTo", "the knives")],
    ],
)
def test_a_fact_is_removed_with_all_its_spellings(spellings):
    head, _, tail = spellings[0]
    others = [("soap", "AtLocation", "bathroom"), (head, "UsedFor", tail), (tail, "Causes", head)]
    kg = loaded(spellings + others)
    for spelling in spellings:
        assert {kg.triple(index) for index in all_spellings(kg, spelling)} == set(spellings)
        assert edit_graph(kg, remove=[spelling]).hash == loaded(others).hash


def test_the_spellings_of_a_fact_are_the_triples_with_its_key(sample_kg):
    keys = [fact_key(sample_kg.triple(index)) for index in range(sample_kg.num_edges)]
    for index in range(0, sample_kg.num_edges, 20):
        expected = [other for other, key in enumerate(keys) if key == keys[index]]
        assert all_spellings(sample_kg, sample_kg.triple(index)) == expected
    assert all_spellings(sample_kg, ("no such", "IsA", "thing")) == []


def test_a_new_relation_leaves_conceptnets_grounding_as_it_was(tmp_path):
    filler = [(f"a{number}", "RelatedTo", f"b{number}") for number in range(50_001)]
    kg = loaded([*filler, ("kidneys", "PartOf", "body")])
    edited = edit_graph(kg, add=[("zorble", "frobnicates", "blix")])
    edited.save(tmp_path / "edited.parquet")
    for one in (edited, lx.KnowledgeGraph.load(tmp_path / "edited.parquet")):
        assert [one.concept(concept) for concept in ground(one, "a kidney of a zorble")] == ["zorble"]


def test_a_longer_name_does_not_change_how_the_others_are_found():
    kg = loaded([("give dog bone", "Causes", "joy")])
    for one in (kg, edit_graph(kg, add=[("one two three four five", "IsA", "count")])):
        assert ground(one, "Give the dog a bone") == one.find("give dog bone")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"remove": [("glases", "UsedFor", "reading")]}, r"nearest: \('glasses', 'UsedFor', 'reading'\)"),
        ({"remove": [("reading", "UsedFor", "glasses")]}, r"nearest: \('glasses', 'UsedFor', 'reading'\)"),
        ({"remove": [("glasses", "UsedFr", "reading")]}, r"nearest: \('glasses', 'UsedFor', 'reading'\)"),
        ({"add": [("bee", "CapabelOf", "fly")]}, "nearest: CapableOf"),
        ({"add": [("bee", "IsA", "A Bee")]}, "to itself"),
        ({"add": [("bee", "", "fly")]}, "head, relation, tail"),
        ({"add": "a bee can fly"}, "reads triples such as"),
    ],
)
def test_a_wrong_edit_names_its_remedy(explainer, edit, message):
    with pytest.raises(ValueError, match=message):
        explainer.with_facts(**edit)


def test_a_graph_is_not_saved_under_a_misleading_name(sample_kg, tmp_path):
    with pytest.raises(ValueError, match=r"\.parquet"):
        sample_kg.save(tmp_path / "facts.csv")
