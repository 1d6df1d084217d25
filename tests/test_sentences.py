"""Every kind of sentence, against the numbers that it is made from."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from lmexplainer import Explanation
from lmexplainer.explain.answered import log_odds
from lmexplainer.explain.findings import Fact, Margin, Support
from lmexplainer.narrate.checking import check_text
from lmexplainer.narrate.grammar import fact_sentence
from lmexplainer.narrate.phrases import percent
from lmexplainer.narrate.prompts import facts_why_not_prompt, facts_why_prompt
from lmexplainer.narrate.template import narrate

CHOICES = ["apartment", "rest area", "stadium"]
HOME, STOP, ARENA = (("toilet", "AtLocation", choice) for choice in CHOICES)
FRIEND = ("friend", "AtLocation", "apartment")
CONTRASTED = [(1, ("rest area", "DistinctFrom", "toilets"), 3), (2, ("toilet", "Antonym", "stadium"), 3)]
NEVER = ("stadium", "NotCapableOf", "lock")


def told(wording, facts=(), words=(), together=None, graph="facts.csv", unexplained=0.0):
    """The explanation of a model whose logits are `wording` plus each (choice, triple, worth) of `facts`.

    `together` is a further worth that the first choice keeps while any of its facts is left.
    """

    def logits(gone=()):
        left = [fact for fact in facts if fact[1] not in gone]
        total = np.array(wording, float) + [sum(w for c, _, w in left if c == choice) for choice in range(3)]
        total[0] += unexplained + (together if together and any(c == 0 for c, _, _ in left) else 0)
        return total

    def fall(choice, gone):
        return float(log_odds(logits())[choice] - log_odds(logits(gone))[choice]), softmax(
            logits(gone)
        ).tolist()

    def of(choice, sign):
        return [Fact(t, *fall(choice, [t])) for c, t, worth in facts if c == choice and worth * sign > 0]

    answer, whole = int(logits().argmax()), logits()
    flips = [Fact(t, *fall(answer, [t])) for _, t, _ in facts if logits([t]).argmax() != answer]
    leads = {rival: wording[answer] - wording[rival] for rival in range(3) if rival != answer}
    e = Explanation(
        *(
            "Where is a toilet for friends?",
            CHOICES,
            answer,
            softmax(whole).tolist(),
            softmax(wording).tolist(),
        ),
        *(graph, "effect", [], [], []),
        facts=[of(choice, 1) for choice in range(3)],
        support=[
            Support(*fall(c, [f.triple for f in of(c, 1)]), next(iter(of(c, -1)), None)) for c in range(3)
        ],
        margins=[Margin(r, lead, whole[answer] - whole[r] - lead, list(words)) for r, lead in leads.items()],
        deciding_fact=next(iter(flips), None),
    )
    return narrate(e)


@pytest.mark.parametrize(
    ("e", "why"),
    [
        (
            told([1, 0, -2], [(0, HOME, 3), (1, STOP, 3)]),
            "Apartment (73%), mainly because of one fact: a toilet is found in an apartment. "
            "Without it, the model would choose rest area.",
        ),
        (
            told([0, 1, -9], [(0, HOME, 0.1), (0, FRIEND, 0.1)], together=3),
            "Apartment (90%), mainly because of two facts that back each other up: a toilet is found in an "
            "apartment, and a friend is found in an apartment. "
            "Without them, the model would choose rest area.",
        ),
        (
            told([2, 0, -9], [(0, HOME, 2)], [("friends", 1.5), ("toilet", 0.2)]),
            "Apartment (98%), helped by one fact: a toilet is found in an apartment. "
            "Without it, this answer would still win (88%), since the word “friends” points to it too.",
        ),
        (
            told([0, 1, -9], [(0, HOME, 1)], unexplained=2),
            "Apartment (88%), helped by one fact: a toilet is found in an apartment. "
            "Without it, this answer would still win (73%), though the wording alone favours rest area.",
        ),
        (
            told([2, 0, -9], [(0, HOME, 0.1)], [("kind", 1.5), ("friends", 0.3)]),
            "Apartment (89%), because the question's wording points to it. "
            "With no facts at all, the model gives the same answer (88%).",
        ),
        (
            told([0, -9, 1], [(2, NEVER, -3)]),
            "Apartment (88%), tipped by one fact: a stadium cannot lock. "
            "Without it, the model would choose stadium.",
        ),
        (
            told([0, 1, -9], unexplained=2),
            "Apartment (73%), for no clear reason: no fact that we tried matters much, "
            "and the wording favours rest area.",
        ),
        (
            told([0, -9, -1], [(2, NEVER, 3)]),
            "Stadium (88%), mainly because of one fact: a stadium cannot lock. Without it, the model would "
            "choose apartment. Take care: the model counts a negative fact (“cannot”) as support.",
        ),
        (
            told([0, -9, 3], [(2, NEVER, -1)]),
            "Stadium (88%), because the question's wording points to it. With no facts at "
            "all, the model gives the same "
            "answer (95%). It wins although one fact counts against it: a stadium cannot lock.",
        ),
        (
            told([2, 0, -9], words=[("friends", 1.5)], graph=None),
            "Apartment (88%), because the word “friends” points to it. This model reads no graph.",
        ),
    ],
)
def test_each_kind_of_why(e, why):
    assert e.why == why


@pytest.mark.parametrize(
    ("e", "why_not"),
    [
        (
            told([2, 1, 0], [(0, HOME, 3), (1, STOP, 3), (2, ARENA, 3)], [("friends", 1)]),
            "Not rest area or stadium (24%, 9%): a toilet is found there too, "
            "but the word “friends” favours apartment.",
        ),
        (
            told([2, 1, 0], [(0, HOME, 3), (1, STOP, 3), (2, ARENA, 3)], [("toilet", 1)]),
            "Not rest area or stadium (24%, 9%): a toilet is found there too, "
            "but the model ties the word “toilet” more closely to apartment.",
        ),
        (
            told([2, 1, 0], [(0, HOME, 3), (1, STOP, 3), (2, ARENA, 3)], [("friends", 1), ("toilet", 0.9)]),
            "Not rest area or stadium (24%, 9%): a toilet is found there too, "
            "but the words “toilet” and “friends” favour apartment.",
        ),
        (
            told([0, 0, 1], [(0, FRIEND, 4), (1, STOP, 2)]),
            "Not rest area (11%): a toilet is found in a rest area, and on the wording alone it is about "
            "level (21% against 21%). "
            "It loses only because the model weighs the link to apartment more heavily.\n"
            "Not stadium (4%): on the wording alone it is ahead (58% against 21%), "
            "but no fact gives it real support.",
        ),
        (
            told([0, 1, -1], [(0, FRIEND, 5), (1, STOP, 2), (2, ARENA, 1)]),
            "Not rest area (12%): a toilet is found in a rest area, and on the wording alone it is ahead "
            "(67% against 24%). It loses only because the model weighs the link to apartment more heavily.\n"
            "Not stadium (1%): a fact supports it too, "
            "but the model gives the facts for apartment more weight.",
        ),
        (
            told([2, 1, 0], [(0, ("toilet", "Antonym", "apartment"), 3), *CONTRASTED]),
            "Not rest area or stadium (24%, 9%): they are contrasted with “toilet” too, "
            "but the wording as a whole favours apartment.",
        ),
        (
            told([3, 0, -9], [(1, ("sink", "AtLocation", "rest area"), 1), (2, ("sink", "IsA", "hole"), -1)]),
            "Not rest area (12%): only indirect facts support it, and the wording as a whole "
            "favours apartment.\n"
            "Not stadium (under 1%): no fact gives it real support, and the wording as a whole "
            "favours apartment.",
        ),
        (
            told([2, 1, 0], [(c, ("toilet", "Causes", name), 3) for c, name in enumerate(CHOICES)]),
            "Not rest area or stadium (24%, 9%): “toilet” can lead to those too, "
            "but the wording as a whole favours apartment.",
        ),
        (
            told([1, 0, 0], [(0, HOME, 7)]),
            "Not rest area or stadium (under 1% each): no fact gives them real support.",
        ),
        (
            told([0.2, 0, 0], [(2, NEVER, -3)]),
            "Rest area (44%) is almost tied with apartment. No fact gives it real support.\n"
            "Not stadium (2%): one fact counts against it: a stadium cannot lock.",
        ),
        (
            told([4, 0, 0], [(2, ("stadium", "NotDesires", "friends"), 2)]),
            "Not stadium (12%): its best link is a negative fact (a stadium does not want friends), "
            "but the wording as a whole favours apartment.\n"
            "Not rest area (2%): no fact gives it real support, and the wording as a whole "
            "favours apartment.",
        ),
    ],
)
def test_each_kind_of_why_not(e, why_not):
    assert e.why_not == why_not


@pytest.mark.parametrize(
    ("question", "is_warned_of"),
    [
        ("Which of these cannot lock?", False),
        ("What CAN’T lock?", False),
        ("Which is unable to lock?", False),
        ("Which is least likely to lock?", False),
        ("Which of these can lock?", True),
        ("Where would a notary knot a rope?", True),
    ],
)
def test_a_negative_fact_is_a_good_reason_for_a_negative_question(question, is_warned_of):
    e = narrate(replace(told([0, -9, -1], [(2, NEVER, 3)]), question=question))
    assert ("Take care" in e.why) == is_warned_of
    rival = narrate(replace(told([4, 0, 0], [(2, NEVER, 2)]), question=f"{question} Think of a lock."))
    assert "a stadium cannot lock" in rival.why_not
    assert ("negative fact" in rival.why_not) == is_warned_of


def test_a_fact_that_helps_by_ruling_a_rival_out_is_told_against_that_rival():
    e = told([1, 0, 0.5], [(0, NEVER, 0.1), (2, NEVER, -4)])
    assert "helped by one fact: a stadium cannot lock" in e.why
    assert "Take care" not in e.why
    assert "one fact counts against it: a stadium cannot lock" in e.why_not


def test_the_answers_own_fact_is_not_told_again_as_an_objection():
    e = told([0, 1, 0], [(0, HOME, 3), (2, HOME, -1)])
    assert e.support[2].against.triple == HOME
    assert fact_sentence(HOME) in e.why
    assert fact_sentence(HOME) not in e.why_not


@pytest.mark.parametrize("seed", range(4))
def test_no_sentence_contradicts_the_numbers(seed):
    generator = np.random.default_rng(seed)
    for _ in range(100):
        triples = [(0, HOME), (0, FRIEND), (1, STOP), (2, ARENA)]
        facts = [(c, t, generator.normal(1, 2)) for c, t in triples if generator.random() < 0.6]
        e = told(generator.normal(0, 2, 3), facts, unexplained=generator.normal())
        assert e.why.startswith(f"{CHOICES[e.answer].capitalize()} ({percent(e.probabilities[e.answer])}),")
        assert "log-odds" not in e.why + e.why_not
        if "With no facts at all" in e.why:
            assert not e.graph_changed_answer and e.deciding_fact is None
        if other := re.search(r"would choose ([a-z ]+)\.", e.why):
            after = e.deciding_fact if "tipped" in e.why else e.support[e.answer]
            assert other[1] == CHOICES[np.argmax(after.probabilities_without)] != CHOICES[e.answer]
        for choice, triple, worth in facts:
            sentence = fact_sentence(triple)
            for text in [e.why] * (choice == e.answer) + e.why_not.splitlines():
                if worth < 0 and sentence in text:
                    assert f"counts against it: {sentence}" in text
        for margin in e.margins:
            (line,) = [
                line
                for line in e.why_not.splitlines()
                if CHOICES[margin.choice] in line.split("(")[0].lower()
            ]
            assert ("almost tied" in line) == (margin.wording + margin.graph < np.log(1.25))
            assert not re.search("favours|ties the word", line) or margin.wording > 0
            assert "ahead" not in line or margin.wording < 0
            assert "about level" not in line or abs(margin.wording) < 0.4
            assert not re.search("more weight|more heavily", line) or margin.graph > 0


@pytest.mark.parametrize(
    ("triple", "sentence"),
    [
        (("knives", "AtLocation", "table"), "knives are found on a table"),
        (("milk", "AtLocation", "america"), "milk is found in america"),
        (("carpet", "AtLocation", "at hotel"), "a carpet is found at hotel"),
        (("fish", "AtLocation", "ocean"), "a fish is found in the ocean"),
        (("people playing baseball", "AtLocation", "park"), "people playing baseball are found in a park"),
        (("umbrella", "UsedFor", "keep dry"), "an umbrella is used to keep dry"),
        (("glasses", "UsedFor", "reading"), "glasses are used for reading"),
        (("dog", "Desires", "petted"), "a dog wants to be petted"),
        (("dog", "Desires", "affection"), "a dog wants affection"),
        (("people", "NotDesires", "poverty"), "people do not want poverty"),
        (("curiosity", "CausesDesire", "hear news"), "curiosity makes one want to hear news"),
        (("play baseball", "Causes", "injury"), "“play baseball” can lead to “injury”"),
        (("Vitamin B12", "may_treat", "anaemia"), "“Vitamin B12” may treat “anaemia”"),
    ],
)
def test_a_triple_reads_as_english(triple, sentence):
    assert fact_sentence(triple) == sentence


def test_the_prompts_with_facts_hold_them_and_a_text_without_them_is_flagged():
    e = told([1, 0, -2], [(0, HOME, 3), (1, STOP, 3)])
    assert '["a toilet is found in an apartment"]' in facts_why_prompt(e)
    assert "Not rest area (27%)" in facts_why_not_prompt(e)
    assert check_text("Toilets are in apartments.", e, "m", "facts").flags == []
    assert check_text("An apartment is private.", e, "m", "facts").flags == [
        "The text cites none of the facts."
    ]
