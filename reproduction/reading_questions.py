"""Generated questions whose answer follows only from reading facts, and the made-up facts that answer them.

All the choices of a question are drawn from one pool, so the wording cannot tell them apart. Each is linked
to the question, so counting links cannot either. Only what the links say can. The phrasings are in
data/phrasings, and the splits share no phrasing, verb or name.
"""

import itertools
import tomllib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from lmexplainer.data.questions import Question
from lmexplainer.knowledge.graph import KnowledgeGraph, Triple
from lmexplainer.knowledge.grounding import ground_choice
from lmexplainer.knowledge.words import STOP_WORDS

PHRASINGS = Path(__file__).with_name("phrasings")
KINDS = ("can or cannot", "which relation", "cause or effect", "two steps", "ruled out")

# A pattern is a fact with two gaps: x is what the question asks about, and ? is a choice.
_OPPOSITES = [
    ("? CapableOf x", "? NotCapableOf x"),
    ("x CapableOf ?", "x NotCapableOf ?"),
    ("x Desires ?", "x NotDesires ?"),
]
_CAUSE_AND_EFFECT = "x Causes ?", "? Causes x"
_HANDED_DOWN = "x AtLocation ?", "x UsedFor ?", "x MadeOf ?"  # what holds for a kind holds for its members
_SMALLEST_POOL = 20
_Item = TypeVar("_Item")


class ReadingQuestion(NamedTuple):
    kind: str
    question: Question
    facts: list[Triple]  # to be added to the graph


def reading_questions(
    count: int, split: str, kg: KnowledgeGraph | None, seed: int = 0
) -> list[ReadingQuestion]:
    """`count` questions, of each of the KINDS in turn.

    Args:
        count: how many.
        split: "train", "dev" or "test".
        kg: the graph whose concepts supply real words. With None, every thing is made up.
        seed: fixes the draws.
    """
    writer = _Writer(split, kg, seed)
    return [writer.write(KINDS[number % len(KINDS)], f"reading-{split}-{number}") for number in range(count)]


def with_lone_facts(written: Sequence[ReadingQuestion], share: float, seed: int) -> list[ReadingQuestion]:
    """In about `share` of the questions the rivals lose their facts, as when a user adds just one.

    Otherwise the only unlinked choices that a model meets here are right ones, in "ruled out".
    """
    is_lone = np.random.default_rng([seed, 2]).random(len(written)) < share
    return [
        one._replace(facts=one.facts[: 2 if one.kind == "two steps" else 1])  # the answer's come first
        if lone and one.kind != "ruled out"
        else one
        for one, lone in zip(written, is_lone, strict=True)
    ]


def split_of(name: str) -> str:
    """The one split that may use a name: a tenth go to dev, and a tenth to test."""
    return {0: "dev", 1: "test"}.get(zlib.crc32(name.encode()) % 10, "train")


class _Writer:
    def __init__(self, split: str, kg: KnowledgeGraph | None, seed: int) -> None:
        self.split, self.kg = split, kg
        self.random = np.random.default_rng([seed, zlib.crc32(split.encode())])
        self.wording = _wording(split)
        self.phrasings: dict[str, list[str]] = self.wording["phrasings"]
        others = {"train", "dev", "test"} - {split}
        self._banned = {verb for other in others for verb in _wording(other)["verbs"]}
        self._pools: dict[tuple[str, bool], list[str]] = {}
        self._made_up: set[str] = set()
        self._joined: set[frozenset[str]] = set()  # all questions share one graph, and must not contradict

    def write(self, kind: str, id: str) -> ReadingQuestion:
        asked, rivals = self._patterns(kind)
        # A real subject would carry its made-up kinds into every other question that names it.
        subject, choices = self._subject_and_choices(asked, 1 + len(rivals), kind != "two steps")
        if kind == "two steps":
            facts = self._two_steps(subject, choices, asked, rivals)
        else:
            facts = [
                _filled(one, subject, choice) for one, choice in zip([asked, *rivals], choices, strict=True)
            ]
        if kind == "ruled out":  # the answer has no fact, so a rival's must count for less than none
            facts = facts[1:]
        order = self.random.permutation(len(choices)).tolist()
        question = Question(id, self._text(asked, subject), [choices[i] for i in order], order.index(0))
        return ReadingQuestion(kind, question, facts)

    def _patterns(self, kind: str) -> tuple[str, list[str]]:
        """The pattern that is asked for, and that of each rival."""
        rivals = 2 if kind == "which relation" else 1
        if self.split == "train":
            rivals = int(self.random.integers(1, 5))
        if kind == "two steps":
            asked = self._pick(_HANDED_DOWN)
            others = [asked, self._pick([one for one in _HANDED_DOWN if one != asked])]
        elif kind == "which relation":
            known = list(self.phrasings if self.split == "train" else _HANDED_DOWN)
            asked, *others = self.random.permutation(known).tolist()
            return asked, others[:rivals]
        else:
            opposites = [pair for pair in _OPPOSITES if pair[0] in self.phrasings]
            pair = _CAUSE_AND_EFFECT if kind == "cause or effect" else self._pick(opposites)
            asked, *others = self.random.permutation(pair).tolist()
        return asked, [self._pick(others) for _ in range(rivals)]

    def _two_steps(self, subject: str, choices: list[str], asked: str, rivals: list[str]) -> list[Triple]:
        """The subject is a kind of something that has the answer. A rival's first or second step is wrong."""
        facts = []
        for place, (pattern, choice) in enumerate(zip([asked, *rivals], choices, strict=True)):
            first_step = "DistinctFrom" if place > 0 and pattern == asked else "IsA"
            middle = self._new_word()
            facts += [(subject, first_step, middle), _filled(pattern, middle, choice)]
        return facts

    def _subject_and_choices(self, asked: str, count: int, may_be_real: bool) -> tuple[str, list[str]]:
        """Names that no fact joins yet. Where the real ones keep clashing, made-up ones cannot."""
        head, relation, _ = asked.split()
        is_real = self.random.random(2) < (0.5, 0.8 if self.split == "train" else 1)
        for attempt in itertools.count():
            real_subject, real_choices = is_real & (attempt < 20)
            subject = self._name(relation, head == "x", real_subject and may_be_real)
            choices = [self._name(relation, head == "?", real_choices) for _ in range(count)]
            pairs = {frozenset((subject, choice)) for choice in choices}
            is_new = not pairs & self._joined and not any(self._are_linked(subject, one) for one in choices)
            if is_new and len({subject, *choices}) == count + 1:
                break
        self._joined |= pairs
        return subject, choices

    def _name(self, relation: str, is_head: bool, is_real: bool) -> str:
        if relation.endswith("CapableOf") and not is_head:
            return self._pick(self.wording["verbs"])
        pool = self._pool(relation.removeprefix("Not"), is_head) if is_real else []
        return self._pick(pool) if pool else self._new_word()

    def _pool(self, relation: str, is_head: bool) -> list[str]:
        """This split's short names among the heads, or the tails, of a relation. Empty if they are few."""
        kg, key = self.kg, (relation, is_head)
        if kg is None or relation not in kg.relations:
            return []
        if key not in self._pools:
            ends = (kg.head if is_head else kg.tail)[kg.relation == kg.relations.index(relation)]
            commonest = np.argsort(-np.bincount(ends), kind="stable")[: min(3000, len(set(ends.tolist())))]
            names = [name for name in map(kg.concept, commonest) if self._may_use(name)]
            self._pools[key] = names if len(names) >= _SMALLEST_POOL else []
        return self._pools[key]

    def _may_use(self, name: str) -> bool:
        words = name.split()
        is_plain = len(words) <= 2 and all(word.isalpha() and word not in STOP_WORDS for word in words)
        return is_plain and split_of(name) == self.split and self._banned.isdisjoint(words)

    def _new_word(self) -> str:
        while True:
            letters = ["bdfgklmnprstvz", "aeiou"] * int(self.random.integers(2, 4)) + ["bklmnprtx"]
            word = "".join(self._pick(some) for some in letters)
            is_taken = word in self._made_up or (self.kg is not None and self.kg.find(word))
            if split_of(word) == self.split and not is_taken:
                self._made_up.add(word)
                return word

    def _are_linked(self, one: str, other: str) -> bool:
        if (kg := self.kg) is None:
            return False
        starts, others = kg.neighbour_starts, ground_choice(kg, other)
        return any(
            np.isin(others, kg.neighbours[starts[c] : starts[c + 1]]).any() for c in ground_choice(kg, one)
        )

    def _text(self, asked: str, subject: str) -> str:
        text = self._pick(self.phrasings[asked]).format(x=subject)
        text = text[0].upper() + text[1:]
        if self.kg is None or (self.split == "train" and self.random.random() < 0.3):
            return text
        a, b = (self._name("AtLocation", is_head=True, is_real=True) for _ in range(2))
        return self._pick(self.wording["frames"]).format(question=text, a=a, b=b)

    def _pick(self, items: Sequence[_Item]) -> _Item:
        return items[int(self.random.integers(len(items)))]


def _wording(split: str) -> dict:
    return tomllib.loads((PHRASINGS / f"{split}.toml").read_text("utf-8"))


def _filled(pattern: str, subject: str, choice: str) -> Triple:
    head, relation, _ = pattern.split()
    return (subject, relation, choice) if head == "x" else (choice, relation, subject)
