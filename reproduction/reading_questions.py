"""A test of reading: generated questions whose answer follows only from made-up facts.

All the choices of a question are drawn from one pool, so the wording cannot tell them apart. Each is linked
to the question, so counting links cannot either. Only what the links say can. The phrasings are in
phrasings/, and dev and test share no phrasing or verb.
"""

import random
import tomllib
from pathlib import Path
from typing import NamedTuple

from lmexplainer.data.questions import Question
from lmexplainer.knowledge.graph import Triple

PHRASINGS = Path(__file__).with_name("phrasings")
KINDS = ("can or cannot", "which relation", "cause or effect", "two steps")

# A pattern is a fact with two gaps: x is what the question asks about, and ? is a choice.
_OPPOSITES = [("? CapableOf x", "? NotCapableOf x"), ("x CapableOf ?", "x NotCapableOf ?")]
_CAUSE_AND_EFFECT = "x Causes ?", "? Causes x"
_HANDED_DOWN = "x AtLocation ?", "x UsedFor ?", "x MadeOf ?"  # what holds for a kind holds for its members


class ReadingQuestion(NamedTuple):
    kind: str
    question: Question
    facts: list[Triple]


class AddedFact(NamedTuple):
    question: Question
    triple: Triple
    sentence: str  # the same fact
    choice: int  # the choice that it is about
    sign: int  # 1 if it should make that choice likelier, and -1 if less likely


def reading_questions(each: int, split: str) -> list[ReadingQuestion]:
    """`each` questions of every kind. `split` is "dev" or "test"."""
    writer = _Writer(split)
    return [writer.write(kind, f"{kind} {number}") for number in range(each) for kind in KINDS]


def added_facts(count: int, split: str) -> list[AddedFact]:
    """Questions on real things, each with a fact that bears on a choice. A quarter are yes-or-no."""
    words, draw = _wording(split), random.Random(split)
    added = []
    for number in range(count):
        is_positive, form = draw.random() < 0.5, number % 4
        things, verb = draw.sample(words["things"], 3), draw.choice(words["verbs"])
        choice, sign = draw.randrange(3), 1 if is_positive else -1
        triple = things[choice], "can" if is_positive else "cannot", verb
        if form == 0:
            text, choices, choice = f"Can the {things[choice]} {verb}?", ["yes", "no"], 0
        elif form == 1:
            text, choices = f"Which of these can {verb}?", things
        elif form == 2:
            text, choices, sign = f"Which of these cannot {verb}?", things, -sign
        else:
            item, choices = draw.choice(words["objects"]), draw.sample(words["places"], 3)
            text = f"Where would you find the {item}?"
            triple = item, "is found in" if is_positive else "is not found in", choices[choice]
        sentence = f"The {triple[0]} {triple[1]} {'the ' if form == 3 else ''}{triple[2]}."
        added.append(AddedFact(Question(str(number), text, choices), triple, sentence, choice, sign))
    return added


class _Writer:
    def __init__(self, split: str) -> None:
        self.random, self.wording = random.Random(split), _wording(split)
        self._made_up: set[str] = set()

    def write(self, kind: str, id: str) -> ReadingQuestion:
        asked, *rivals = patterns = self._patterns(kind)
        is_ability = "CapableOf" in asked
        verbs = self.random.sample(self.wording["verbs"], len(patterns))
        subject = verbs[0] if is_ability and asked.endswith("x") else self._new_word()
        choices = verbs if is_ability and asked.endswith("?") else [self._new_word() for _ in patterns]
        if kind == "two steps":
            facts = self._two_steps(subject, choices, asked, rivals[0])
        else:
            facts = [_filled(one, subject, choice) for one, choice in zip(patterns, choices, strict=True)]
        text = self.random.choice(self.wording["phrasings"][asked]).format(x=subject)
        shuffled = self.random.sample(choices, len(choices))
        question = Question(id, text[0].upper() + text[1:], shuffled, shuffled.index(choices[0]))
        return ReadingQuestion(kind, question, facts)

    def _patterns(self, kind: str) -> list[str]:
        """The pattern that is asked for, and then that of each rival."""
        if kind == "which relation":
            return self.random.sample(_HANDED_DOWN, 3)
        if kind == "two steps":
            asked, other = self.random.sample(_HANDED_DOWN, 2)
            return [asked, self.random.choice([asked, other])]
        return self.random.sample(
            _CAUSE_AND_EFFECT if kind == "cause or effect" else self.random.choice(_OPPOSITES), 2
        )

    def _two_steps(self, subject: str, choices: list[str], asked: str, rival: str) -> list[Triple]:
        """The subject is a kind of something that has the answer. One of the rival's steps is wrong."""
        kind, other = self._new_word(), self._new_word()
        return [
            (subject, "IsA", kind),
            _filled(asked, kind, choices[0]),
            (subject, "DistinctFrom" if rival == asked else "IsA", other),
            _filled(rival, other, choices[1]),
        ]

    def _new_word(self) -> str:
        while True:
            letters = ["bdfgklmnprstvz", "aeiou"] * self.random.randint(2, 3) + ["bklmnprtx"]
            word = "".join(map(self.random.choice, letters))
            if word not in self._made_up:
                self._made_up.add(word)
                return word


def _wording(split: str) -> dict:
    return tomllib.loads((PHRASINGS / f"{split}.toml").read_text("utf-8"))


def _filled(pattern: str, subject: str, choice: str) -> Triple:
    head, relation, _ = pattern.split()
    return (subject, relation, choice) if head == "x" else (choice, relation, subject)
