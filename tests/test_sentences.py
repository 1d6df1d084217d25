"""Each kind of sentence, word for word, from a made-up model. test_claims.py checks them on real ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from lmexplainer import Explanation
from lmexplainer.explain.findings import Fact, Margin, ReasonElement, Support
from lmexplainer.explain.odds import log_odds
from lmexplainer.knowledge.facts import fact_sentence
from lmexplainer.narrate.template import narrate

CHOICES = ["apartment", "rest area", "stadium"]
HOME, STOP, ARENA = (("toilet", "AtLocation", choice) for choice in CHOICES)
FRIEND = ("friend", "AtLocation", "apartment")
NEVER = ("stadium", "NotDesires", "toilet")
CAVEAT = "ConceptNet is crowd-written and can be wrong."


def told(unaided, facts=(), choices=CHOICES, question="Where is a toilet for friends?", **changes):
    """The explanation of a model whose logits are `unaided` plus each (choice, fact, worth) of `facts`."""

    def logits(gone=()):
        total = np.array(unaided, float)
        for choice, fact, worth in facts:
            total[choice] += worth * (fact not in gone)
        return total

    def fall(choice, gone):
        return float((log_odds(logits()) - log_odds(logits(gone)))[choice]), softmax(logits(gone)).tolist()

    def measured(fact, choice):
        if isinstance(fact, str):
            return Fact(fact, None, *fall(choice, [fact]), is_own=True)
        return Fact(fact_sentence(fact), fact, *fall(choice, [fact]))

    everyone, whole, answer = range(len(choices)), logits(), int(logits().argmax())
    of = [[fact for c, fact, worth in facts if c == choice and worth > 0] for choice in everyone]
    leads = {rival: unaided[answer] - unaided[rival] for rival in everyone if rival != answer}
    e = Explanation(
        question=question,
        choices=choices,
        answer=answer,
        probabilities=softmax(whole).tolist(),
        probabilities_without_graph=softmax(unaided).tolist(),
        probabilities_if_removed=softmax(logits(of[answer])).tolist(),
        graph="facts.csv",
        facts=[[measured(fact, choice) for fact in of[choice]] for choice in everyone],
        support=[Support(*fall(choice, of[choice])) for choice in everyone],
        retrieved=[measured(fact, answer) for _, fact, _ in facts],
        margins=[
            Margin(rival, lead, whole[answer] - whole[rival] - lead, []) for rival, lead in leads.items()
        ],
        word_effects=[],
        ranking="effect",
        reason_elements=[],
        rejected=[],
    )
    return narrate(replace(e, **changes))


@pytest.mark.parametrize(
    ("e", "why"),
    [
        (
            told([0, 1, -9], [(0, HOME, 3)]),
            "One fact led the model to “apartment” (88%): “toilet” is found in “apartment”. "
            "Without it, the model would choose “rest area”.",
        ),
        (
            told([0, 0, -9], [(0, "Flats have\ntoilets.", 1), (0, "friends rent flats", 1)]),
            "Two facts led the model to “apartment” (88%): “Flats have toilets.”; “friends rent flats”. "
            "Without them, “apartment” and “rest area” would tie.",
        ),
        (
            told([2, 0, -9], [(0, HOME, 2)]),
            "One fact supports “apartment” (98%): “toilet” is found in “apartment”. "
            "Without it, this answer would still win (88%).",
        ),
        (
            told([0, 1, -9], [(0, HOME, 3)], probabilities_if_removed=[0.9, 0.1, 0.0]),
            "One fact supports “apartment” (88%): “toilet” is found in “apartment”. "
            "Without it, retrieval looks for others, and this answer would still win (90%).",
        ),
        (
            told([0, 1, -9], [(0, HOME, 3)], probabilities_if_removed=[0.85, 0.15, 0.0]),  # its effect is 3
            "One fact supports “apartment” (88%): “toilet” is found in “apartment”. "
            "Without it, retrieval looks for others, and this answer would still win (85%).",
        ),
        (
            told([0, -9, 1], [(2, NEVER, -3)]),
            "The facts as a whole led the model to “apartment” (88%), though none that was tried stands out. "
            "With no facts, the model would choose “stadium”.",
        ),
        (
            told([2, 0, -9], [(0, HOME, 3), (1, STOP, 4)]),  # it scores higher with no facts at all
            "The facts pull both ways, and the model chose “apartment” (73%), as it does with no facts. "
            "On its side: “toilet” is found in “apartment”. "
            "With only the other facts, the model would choose “rest area”.",
        ),
        (
            told([1, 0, -9], [(0, HOME, 4), (1, STOP, 2)]),  # the facts add to a lead that it had already
            "One fact supports “apartment” (95%): “toilet” is found in “apartment”. "
            "With only the other facts, the model would choose “rest area”.",
        ),
        (
            told([2, 0, -9], [(0, HOME, 3), (1, STOP, 1)]),  # 88% with no facts
            "One fact supports “apartment” (98%): “toilet” is found in “apartment”. "
            "With only the other facts, this answer would still win (73%).",
        ),
        (
            told([2, 0, -9], [(0, HOME, 0.3)]),
            "No fact decided this: the model chose “apartment” (91%) from what it knew. "
            "One fact agrees: “toilet” is found in “apartment”.",
        ),
        (
            told([0.1, 0, 0]),
            "No fact decided this: the model guessed “apartment” (36%), where chance is 33%.",
        ),
        (
            told([2, 0, -9], graph=None, cuts=["the start of the question's text"]),
            "With no facts to read, the model chose “apartment” (88%) from what it knew. "
            "To fit its input, the model left out the start of the question's text.",
        ),
        (
            told([0, 0, -9], [(0, HOME, 2e-7)], choices=["Scissors", "scissors", "pillow"]),
            "A tie: the model finds “Scissors” and “scissors” equally likely (50% each).",
        ),
    ],
)
def test_each_kind_of_why(e, why):
    assert e.why == why


@pytest.mark.parametrize(
    ("e", "why_not"),
    [
        (
            told([0, 1, 0], [(0, HOME, 4)]),
            "Not “rest area” or “stadium” (6% together): no fact was found for them.",
        ),
        (
            told([2, 1, 0], [(0, HOME, 3), (1, STOP, 3), (2, ARENA, 3)]),
            "Not “rest area” or “stadium” (33% together): the same kind of fact holds for them "
            "(“toilet” is found in “rest area”), so that does not separate the choices; "
            "the model rates them lower even without facts.",
        ),
        (
            told([0, 1, -9], [(0, HOME, 3), (1, STOP, 0)]),
            "Not “rest area” (12%): the same kind of fact holds for it (“toilet” is found in “rest area”), "
            "so that should not separate the choices; yet the facts do more for “apartment”.\n"
            "Not “stadium” (<1%): no fact was found for it.",
        ),
        (
            told([0, 1, 1], [(0, FRIEND, 4), (1, STOP, 2), (2, "No stadium has a {toilet}.", -3)]),
            "Not “rest area” (27%): a fact helps it (“toilet” is found in “rest area”), "
            "but the facts do more for “apartment”.\n"
            "Not “stadium” (<1%): a fact counts against it: “No stadium has a {toilet}.”",
        ),
        (
            told([4, 0, 0], [(2, NEVER, 2)]),
            "Not “stadium” (12%): the model takes a negative fact as support for it "
            "(“stadium” does not want "
            "“toilet”), but the model rates it lower even without facts.\n"
            "Not “rest area” (2%): no fact was found for it, "
            "and the model rates it lower even without facts.",
        ),
        (
            told([2, 0, 0], graph=None),
            "Not “rest area” or “stadium” (21% together): the model rates them lower.",
        ),
        (
            told([2, 1, 0], [(2, ("sink", "AtLocation", "stadium"), 0.5)]),
            "Not “rest area” or “stadium” (37% together): the model rates them lower even without facts "
            "(at most 24% against 67%).",
        ),
        (
            told(
                [2, 0, 0],
                choices=["Flats.", "A rest area has toilets for all.", "A stadium has them too, upstairs."],
            ),
            "Not the other choices (21% together): no fact was found for them, "
            "and the model rates them lower even without facts.",
        ),
        (
            told([0, 1, 0], [(0, HOME, 4), (1, ("sink", "AtLocation", "rest area"), 1)]),
            "Not “rest area” or “stadium” (13% together): the facts do more for “apartment”, "
            "which gets 21% with no facts.",
        ),
        (told([0, 0, 0]), "No choice was rejected."),
    ],
)
def test_each_kind_of_why_not(e, why_not):
    assert e.why_not == why_not


@pytest.mark.parametrize(
    ("question", "is_warned_of"),
    [
        ("What CAN’T have a toilet?", False),
        ("Which is least likely to have a toilet?", False),
        ("Which of these has a toilet?", True),
        ("Where would a notary knot a rope?", True),
    ],
)
def test_a_negative_fact_is_a_good_reason_only_for_a_negative_question(question, is_warned_of):
    e = told([0, -9, -1], [(2, NEVER, 3)], question=question)
    assert e.why.endswith("Take care: the model counts a negative fact as support.") == is_warned_of


@pytest.mark.parametrize(
    ("graph", "facts", "times"),
    [
        ("conceptnet", [(0, FRIEND, 3), (1, STOP, 1)], 1),
        ("your facts and conceptnet-en-partial.tsv.gz", [(0, "Flats have toilets.", 3), (1, STOP, 2)], 1),
        ("your facts and conceptnet", [(0, "Flats have toilets.", 3)], 0),
        ("conceptnet", [], 0),
        ("sample", [(0, HOME, 3)], 0),
    ],
)
def test_conceptnet_gets_its_caveat_once_and_only_when_it_is_cited(graph, facts, times):
    assert str(told([1, 0, 0], facts, graph=graph)).count(CAVEAT) == times


def test_a_hundred_choices_get_a_short_text():
    choices = ["apartment", *(f"room{number}" for number in range(99))]
    facts = [
        (index, ("toilet", "AtLocation", name), 3 - index / 50) for index, name in enumerate(choices[:50])
    ]
    e = told(np.linspace(3, 0, 100), facts, choices=choices)
    assert len(e.why_not.splitlines()) == 3 and "“room49”, “room50”, “room51” or 47 others" in e.why_not


def test_part_does_not_cite_art():
    concepts = [ReasonElement(name, 0.5, 1.0, [], [name]) for name in ("art", "toilets")]
    e = told([0, 1, 0], [(0, ("toilet", "PartOf", "apartment"), 3)], reason_elements=concepts)
    assert "is part of" in e.why and e.narration.cited == ["toilets"]


def test_an_old_file_keeps_its_texts():
    old = replace(told([1, 0, 0]), probabilities_if_removed=None, why="As stored.")
    assert narrate(old) == old
