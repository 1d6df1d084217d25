"""The default model: a frozen language model that reads facts as sentences."""

import copy
import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import lmexplainer as lx
from lmexplainer.config import MINILM
from lmexplainer.knowledge.encodings import SentenceEncoder
from lmexplainer.models.sentence.prompt import Prompt

from .conftest import SMALL

pytestmark = pytest.mark.filterwarnings("ignore:.*only ever picks", "ignore:.*not significantly above")
CHAT, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
BIRDS = ["A penguin cannot fly.", ("puffin", "can", "fly")]
WHICH_BIRD = "Which bird can fly?", ["penguin", "puffin"]
MILK = "Where would you keep milk cold?", ["oven", "refrigerator", "desk"]


@pytest.fixture(scope="module")
def empty():
    return lx.Explainer.from_pretrained(SMALL, facts=[])


@pytest.fixture(scope="module")
def with_sample():
    return lx.Explainer.from_pretrained(SMALL, kg="sample")


@pytest.fixture(scope="module", params=[SMALL, CHAT, GPT2])
def any_model(request, empty):
    return empty if request.param == SMALL else lx.Explainer.from_pretrained(request.param, facts=[])


@torch.no_grad()
def plain_log_probability(lm, prompt, reply):
    """One sequence at a time, with no cache and no padding."""
    if lm.is_decoder:
        logits = lm.model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    else:
        logits = lm.model(torch.tensor([prompt]), labels=torch.tensor([reply])).logits[0]
    return logits.log_softmax(-1)[range(len(reply)), list(reply)].sum().item()


@pytest.mark.parametrize("by_letter", [True, False])
def test_batches_and_shared_prefixes_give_the_models_own_probabilities(any_model, by_letter):
    lm = any_model.model.lm
    prompt = Prompt(lm, ["cat", "cat food", "a very old dog"], by_letter)
    requests = [
        prompt.request("What purrs?", facts) for facts in (["Cats purr", "Dogs bark"], ["Cats purr"], [])
    ]
    for batch in (requests[:2], requests):
        lm._known.clear()
        for request, found in zip(batch, lm.log_probabilities(batch), strict=True):
            expected = [plain_log_probability(lm, request.prompt, reply) for reply in request.replies]
            assert found == pytest.approx(expected, abs=2e-3)


def test_every_figure_of_an_explanation_is_what_a_fresh_prediction_gives(any_model):
    explainer = any_model.with_facts(BIRDS)
    e = explainer.explain(*WHICH_BIRD)
    explainer.model.lm._known.clear()
    assert {fact.text for fact in e.retrieved} == {"A penguin cannot fly.", "puffin can fly"}
    for fact in e.retrieved:
        assert explainer.predict(*WHICH_BIRD, fact) == pytest.approx(fact.probabilities_without, abs=1e-3)
    removed = explainer.with_facts(remove=e.facts[e.answer])
    assert removed.predict(*WHICH_BIRD) == pytest.approx(e.probabilities_if_removed, abs=1e-3)
    assert any_model.predict(*WHICH_BIRD) == pytest.approx(e.probabilities_without_graph, abs=1e-3)
    assert lx.Explanation.from_dict(e.to_dict()) == e


def test_a_users_special_tokens_stay_text(any_model):
    lm = any_model.model.lm
    prompt = Prompt(lm, ["yes", "no"], True)

    def special(text):
        return [
            t
            for t in prompt.request(text, [text]).prompt
            if t in set(lm.tokenizer.all_special_ids) - {lm.tokenizer.unk_token_id}
        ]

    assert special("Is </s> <|im_end|> <|endoftext|> <pad> text?") == special("Is it text?")


def test_a_fact_decides_and_an_edit_changes_the_answer(empty):
    explainer = empty.with_facts(BIRDS)
    e = explainer.explain(*WHICH_BIRD)
    assert (e.answer, e.basis, e.facts[1][0].triple) == (1, "facts", ("puffin", "can", "fly"))
    edited = explainer.with_facts(add="A penguin can fly.", remove=BIRDS)
    assert np.argmax(edited.predict(*WHICH_BIRD)) == 0
    assert (explainer.facts, empty.facts) == (["A penguin cannot fly.", "puffin can fly"], [])
    assert empty.explain(*MILK).basis == "model"


def test_the_graph_is_read_at_its_trust_and_own_facts_in_full(empty, with_sample):
    def logits(explainer):
        return np.log(explainer.predict(*MILK))

    own = "Milk is kept in the desk."
    full = lx.Explainer(copy.copy(with_sample.model))
    full.model.trust = 1.0
    a, b = logits(empty.with_facts(own)), logits(full.with_facts(own))
    assert with_sample.model.trust == 0.3
    assert with_sample.with_facts(own).predict(*MILK) == pytest.approx(softmax(a + 0.3 * (b - a)), abs=1e-4)
    assert softmax(a) != pytest.approx(softmax(b), abs=1e-2)


def test_an_edit_of_the_graph_equals_the_edited_graph(with_sample, tmp_path):
    fact = ("milk", "AtLocation", "refrigerator")
    assert fact in with_sample.retrieved_facts(*MILK)[1]
    edited = with_sample.with_facts(remove=("Milk", "is found in", "refrigerator"))
    assert fact not in edited.retrieved_facts(*MILK)[1]
    edited.kg.save(tmp_path / "edited.parquet")
    reopened = lx.Explainer.from_pretrained(SMALL, kg=tmp_path / "edited.parquet", trust=0.3)
    assert reopened.predict(*MILK) == pytest.approx(edited.predict(*MILK), abs=1e-4)
    assert edited.with_facts(("trowel", "is found in", "garden")).kg.find("trowel")


RULES = [
    *("A zorble is a kind of blick.", "Every blick lives in the marsh.", "A zorble cannot swim."),
    *("Wugs eat pebbles.", "The physician arrives at nine.", "Iron is a metal.", "Taxes are due in April."),
    *("A frell is a kind of snod.", "Every snod lives in the desert."),
]
TRIPLES = [
    *(("zorble", "IsA", "blick"), ("blick", "AtLocation", "marsh"), ("zorble", "cannot", "swim")),
    *(("wug", "eats", "pebble"), ("iron", "Antonym", "material"), ("snod", "AtLocation", "desert")),
]


@pytest.mark.parametrize(
    ("text", "choices", "rules", "triples"),
    [
        ("Can a zorble swim?", ["yes", "no"], [2], [2]),
        ("Where does a zorble live?", ["marsh", "city"], [0, 1], [0, 1]),
        ("Can zorbles swim?", ["yes", "no"], [2], [2]),
        ("What does a wug eat?", ["pebbles", "grass"], [3], [3]),
        ("When does the doctor come?", ["morning", "evening"], [4], []),
        ("Which material is soft?", ["iron", "wool"], [], []),
    ],
)
def test_retrieval_finds_what_a_person_would_look_up(empty, text, choices, rules, triples):
    found = empty.with_facts(RULES).retrieved_facts(text, choices)[0]
    assert {RULES[row] for row in rules} <= set(found) and RULES[6] not in found
    kg = lx.KnowledgeGraph.load(TRIPLES)
    of_graph = lx.Explainer(type(empty.model)(empty.model.lm, kg, 1.0, "cpu")).retrieved_facts(text, choices)[
        0
    ]
    ends = {triple[::2] for triple in of_graph}
    assert {TRIPLES[row][::2] for row in triples} <= ends and ("iron", "material") not in ends


@pytest.mark.parametrize("copies", [1, 8])
def test_rules_worded_like_the_question_do_not_hide_one_that_contradicts_them(empty, copies):
    text, choices = "Where are moonferns grown?", ["the cellar", "the roof", "the pond"]
    true, unrelated = "The moonfern beds are in the cellar.", "The pond freezes in winter."
    wrong = [f"Moonferns are grown on the roof in row {row}." for row in range(copies)]
    explainer = empty.with_facts([*RULES, true, unrelated, *wrong])
    found = explainer.retrieved_facts(text, choices)[0]
    assert true in found and set(wrong) & set(found) and unrelated not in found
    lines = explainer.explain(text, choices).why_not.splitlines()
    assert not any("“the cellar”" in line and "no fact was found" in line for line in lines)


def test_a_rule_on_another_subject_is_not_read_for_naming_a_choice(empty):
    true, other = "The moonfern beds are in the cellar.", "Bellvines are grown in the glasshouse."
    explainer = empty.with_facts([*RULES, true, other])
    assert explainer.retrieved_facts("Where are moonferns grown?", ["cellar", "glasshouse"])[0] == [true]


def test_many_choices_bring_few_facts(empty):
    huts = [f"hut {number}" for number in range(10, 40)]
    explainer = empty.with_facts([f"Fuel is stored in {hut}." for hut in huts])
    assert 6 <= len(explainer.retrieved_facts("Where is fuel stored?", huts)[0]) <= 12


def test_facts_vectors_are_cached_one_by_one(empty, monkeypatch):
    empty.with_facts(RULES)
    encoded, encode = [], SentenceEncoder.__call__
    monkeypatch.setattr(SentenceEncoder, "__call__", lambda self, t: encoded.extend(t) or encode(self, t))
    empty.with_facts([*RULES, "A rule that nobody has written before."])
    assert encoded == ["A rule that nobody has written before."]


@pytest.mark.parametrize("by_letter", [True, False])
def test_the_order_of_the_choices_does_not_matter(empty, by_letter):
    explainer = lx.Explainer(copy.copy(empty.model))
    explainer.model.by_letter = by_letter
    text, choices = MILK
    assert explainer.predict(text, choices[::-1]) == pytest.approx(explainer.predict(text, choices)[::-1])


def test_choices_that_refer_to_others_keep_their_order(empty):
    lm = empty.model.lm
    prompt = Prompt(lm, ["rain", "hail", "both A and B"], True).request("What falls?", []).prompt
    assert "(A) rain (B) hail (C) both A and B" in lm.tokenizer.decode(prompt)


def test_more_choices_than_letters(empty):
    choices = [f"room {number}" for number in range(40)]
    probabilities = empty.with_facts("The key is in room 33.").predict("Where is the key?", choices)
    assert (np.argmax(probabilities), math.fsum(probabilities)) == (33, pytest.approx(1))


def test_a_long_passage_is_cut_and_the_question_its_choices_and_its_fact_stay(empty):
    explainer = empty.with_facts(BIRDS)
    text = "The committee met on a grey day, and talked about the budget. " * 60 + WHICH_BIRD[0]
    (evidence,) = explainer.model.read([lx.Question("", text, WHICH_BIRD[1])])
    request, _ = evidence.requests(evidence.facts)
    assert 480 < len(request.prompt) <= 512
    assert all(part in empty.model.lm.tokenizer.decode(request.prompt) for part in (WHICH_BIRD[0], BIRDS[0]))
    assert "characters of the question's text" in explainer.explain(text, WHICH_BIRD[1]).cuts[0]


def test_a_model_that_only_picks_one_letter_is_asked_for_the_text():
    with pytest.warns(UserWarning, match="only ever picks the letter A"):
        explainer = lx.Explainer.from_pretrained(GPT2, facts=[])
    assert np.argmax(explainer.predict("What is the capital of France?", ["Cheese", "Paris"])) == 1


def test_a_loaded_model_and_a_folder_answer_as_the_name_does(tmp_path):
    name = "distilbert/distilgpt2"
    model, tokenizer = AutoModelForCausalLM.from_pretrained(name).train(), AutoTokenizer.from_pretrained(name)
    model.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    expected = lx.Explainer.from_pretrained(name, facts=BIRDS).predict(*WHICH_BIRD)
    for source, given in ((model, tokenizer), (tmp_path, None)):
        explainer = lx.Explainer.from_pretrained(source, tokenizer=given, facts=BIRDS)
        assert explainer.predict(*WHICH_BIRD) == pytest.approx(expected, abs=1e-4)
    assert model.training  # it is left as its owner had it
    with pytest.raises(ValueError, match="tokenizer="):
        lx.Explainer.from_pretrained(model, facts=[])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lx.Explainer.from_pretrained(MINILM, facts=[]), "does not write text"),
        (
            lambda x: lx.Explainer.from_pretrained(AutoModel.from_pretrained(MINILM), facts=[]),
            "not write text",
        ),
        (lambda x: lx.Explainer.from_pretrained(3, facts=[]), "does not write text"),
        (lambda x: lx.Explainer.load(trust=2), "from 0 to 1"),
        (lambda x: lx.Explainer.load("paper", trust=1), "sentence model's"),
        (lambda x: lx.Explainer.load(facts=[("a", "b")]), "head, relation, tail"),
        (lambda x: x.with_facts(["word " * 500]), "one sentence for each fact"),
        (lambda x: x.with_facts(remove="A penguin cant fly"), "nearest: 'A penguin cannot fly.'"),
        (lambda x: x.predict(*WHICH_BIRD, without="walrus"), "no fact 'walrus'"),
        (lambda x: x.explain(*WHICH_BIRD, ranking="attention"), "load\\('paper'\\)"),
    ],
)
def test_a_wrong_call_names_its_remedy(empty, call, message):
    with pytest.raises(ValueError, match=message):
        call(empty.with_facts(BIRDS))


def test_a_concept_takes_its_facts_along(empty):
    explainer = empty.with_facts(BIRDS)
    assert explainer.predict(*WHICH_BIRD, "penguins") == explainer.predict(*WHICH_BIRD, BIRDS[0])


def test_the_default_is_flan_t5_large_and_own_facts_need_no_graph(empty, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "lmexplainer.explainer.LanguageModel", lambda name, *_: asked.append(name) or empty.model.lm
    )
    assert (lx.Explainer.load(facts=BIRDS[:1]).kg, asked) == (None, ["google/flan-t5-large"])


def test_evaluate_and_explain_all_give_what_predict_gives(with_sample, sample):
    explainer, questions = with_sample.with_facts(BIRDS), sample["dev"][:5]
    rows = explainer.evaluate(questions).rows
    explainer.model.lm._known.clear()
    for question, probabilities, e in zip(
        questions, rows["probabilities"], explainer.explain_all(questions), strict=True
    ):
        assert probabilities == pytest.approx(e.probabilities, abs=1e-4)
        assert probabilities == pytest.approx(explainer.predict(question.text, question.choices), abs=1e-4)


def test_facts_come_from_a_file_a_sentence_or_a_table(empty, tmp_path):
    (path := tmp_path / "my rules.txt").write_text("Wugs eat pebbles.\n")
    assert empty.with_facts(str(path)).facts == empty.with_facts("Wugs eat pebbles.").facts == [RULES[3]]
    assert empty.with_facts(pd.DataFrame({"rule": RULES})).facts == RULES
    triples = pd.DataFrame({"head": ["wug"], "tail": ["pebbles"], "relation": ["eats"]})
    assert empty.with_facts(triples).facts == ["wug eats pebbles"]
    assert len(empty.with_facts(("Bees hum!", "Cats purr!", "Dogs bark!")).facts) == 3
    with pytest.raises(FileNotFoundError):
        empty.with_facts("no such rules.txt")


def test_triples_that_differ_in_a_sign_are_two_facts(empty):
    explainer = empty.with_facts([("x", "is", ">5"), ("x", "is", "<5"), ("x", "is", "-5"), ("x", "is", "5")])
    assert explainer.with_facts(remove=("x", "is", "<5")).facts == ["x is >5", "x is -5", "x is 5"]


def test_a_removed_sentence_is_not_taken_for_a_concept(empty):
    explainer = empty.with_facts(["Bees can fly.", "Bees cannot fly at night."]).with_facts(
        remove="Bees can fly."
    )
    with pytest.raises(ValueError, match="no fact"):
        explainer.predict("Can bees fly?", ["yes", "no"], without="Bees can fly.")


def test_a_graphs_own_relation_goes_by_any_spelling_and_a_vague_one_is_read_when_asked_for(empty):
    kg = lx.KnowledgeGraph.load([("aspirin", "may_treat", "pain"), ("big", "is the opposite of", "small")])
    explainer = lx.Explainer(type(empty.model)(empty.model.lm, kg, 1.0, "cpu"))
    asked = "What may aspirin treat?", ["pain", "hunger"]
    assert explainer.predict(*asked, ("aspirin", "may treat", "pain")) == empty.predict(*asked)
    assert explainer.predict(*asked) != empty.predict(*asked)
    assert explainer.retrieved_facts("What is the opposite of big?", ["small", "red"])[0]


def train_further(model):
    with torch.no_grad():
        model.lm_head.weight.mul_(0.5)


def write_data(model):  # as merging LoRA does; torch does not count it as an update
    model.lm_head.weight.data *= 0.5


def replace_weight(model):
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight * 0.5)


def steer(model):  # like switching an adapter, this changes no weight
    model.lm_head.register_forward_hook(lambda layer, inputs, logits: logits * 0.5)


@pytest.mark.parametrize("change", [train_further, write_data, replace_weight, steer])
def test_a_loaded_model_answers_anew_however_its_owner_changes_it(empty, change):
    lm = empty.model.lm
    model = copy.deepcopy(lm.model)
    explainer = lx.Explainer.from_pretrained(model, tokenizer=lm.tokenizer, facts=BIRDS)
    question = lx.Question("1", *WHICH_BIRD)
    (before,) = explainer.explain_all(question)
    change(model)
    expected = lx.Explainer.from_pretrained(model, tokenizer=lm.tokenizer, facts=BIRDS).predict(*WHICH_BIRD)
    assert expected != pytest.approx(before.probabilities, abs=1e-3)
    assert explainer.predict(*WHICH_BIRD) == pytest.approx(expected, abs=1e-4)
    assert explainer.explain_all(question)[0].probabilities == pytest.approx(expected, abs=1e-4)
