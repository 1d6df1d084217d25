"""Each sentence of each explanation is parsed, and what it claims is checked by asking the model again."""

import random
import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.special import logit, softmax

import lmexplainer as lx
from lmexplainer.explain.measuring import evidence_for
from lmexplainer.knowledge.facts import fact_sentence

pytestmark = pytest.mark.filterwarnings("ignore:.*only ever picks", "ignore:.*negative fact")

THINGS = "spoon towel pencil hammer pillow ticket apple coin shoe candle ladder violin".split()  # noqa: SIM905
PLACES = "kitchen bathroom office garage bedroom station garden bank closet church".split()  # noqa: SIM905
ROUNDING = 2e-3  # between a pass in a batch and one alone, in log-odds

NAME, SHARE = "“[^“”]+”", r"[<>]?\d+%"
ANSWER = rf"(?P<answer>{NAME}) \((?P<share>{SHARE})\)"
COUNTED = r"(?P<count>One|Two|Three|Four|Five|Six) facts?"
NAMES = rf"{NAME}(?:(?:, | and | or ){NAME})*"
OUTCOME = rf"(?:the model would choose (?P<winners>{NAME})|(?P<tied>{NAMES}) would tie)\."
FACT = r"(?P<fact>“[^“”]+\.”|“[^“”]+”[a-z ]+“[^“”]+”|“[^“”]+”)"
WHY = {
    "tie": rf"A tie: the model finds (?P<tied>{NAMES}) equally likely \((?P<share>{SHARE}) each\)\.",
    "led": rf"{COUNTED} led the model to {ANSWER}: (?P<facts>.+?) Without (?:it|them), {OUTCOME}",
    "supports": rf"{COUNTED} supports? {ANSWER}: (?P<facts>.+?) "
    r"(?:With only the other facts,|Without (?:it|them),(?: retrieval looks for others, and)?) "
    rf"(?:this answer would still win \((?P<left>{SHARE})\)\.|{OUTCOME})",
    "whole": rf"The facts as a whole led the model to {ANSWER}, though none that was tried stands out\. "
    rf"With no facts, {OUTCOME}",
    "knew": rf"No fact decided this: the model chose {ANSWER} from what it knew\.",
    "guessed": rf"No fact decided this: the model guessed {ANSWER}, "
    rf"where chance is (?P<chance>{SHARE})\.",
    "offsets": rf"The facts pull both ways, and the model chose {ANSWER}, as it does with no facts\. "
    rf"On its side: (?P<offsets>.+?) With only the other facts, {OUTCOME}",
    "agrees": rf"One fact agrees: {FACT}\.?",
    "negative": r"Take care: the model counts a negative fact as support\.",
    "repeated": r"The answer is listed more than once, which splits its probability\.",
}
WHY_NOT = {
    "against": rf"a fact counts against (?:it|them): {FACT}",
    "same": rf"the same kind of fact holds for (?:it|them) \({FACT}\), "
    r"so that (?:does not separate the choices; |should not separate the choices; yet )",
    "helps": rf"(?:a fact helps|(?P<negative>the model takes a negative fact as support for)) "
    rf"(?:it|them) \({FACT}\), but ",
    "none": r"no fact was found for (?:it|them)(?:, and )?",
    "unaided": r"the model rates (?:it|them) lower even without facts"
    rf"(?: \((?:at most )?(?P<best>{SHARE}) against (?P<answers>{SHARE})\))?",
    "by_facts": rf"the facts do more for (?P<answer>{NAME})"
    rf"(?:, which gets (?P<bare>{SHARE}) with no facts)?",
}
CAVEAT = " ConceptNet is crowd-written and can be wrong."


def parsed(text, kinds):
    while text.strip(" ."):
        matches = [(kind, match) for kind, form in kinds.items() if (match := re.match(form, text.lstrip()))]
        assert matches, f"This test does not know the sentence: {text.lstrip()}"
        yield matches[0]
        text = text.lstrip()[matches[0][1].end() :]


def names_in(text):
    return re.findall("“([^“”]+)”", text)


def is_share(text, probability):
    limits = {"<1%": (0, 0.005), ">99%": (0.995, 1)}
    low, high = limits.get(text) or ((int(text[:-1]) - 0.5) / 100, (int(text[:-1]) + 0.5) / 100)
    return low - 1e-3 <= probability <= high + 1e-3


class Checker:
    """It knows the question and the texts. Every number comes from a new prediction."""

    def __init__(self, explainer, thing, text, choices):
        self.explainer, self.thing, self.text, self.choices = explainer, thing, text, choices
        evidence = evidence_for(explainer.model, lx.Question("", text, choices))
        self.read = {f"“{fact.text}”" if fact.is_own else fact.text: fact for fact in evidence.facts}
        self.whole = np.array(explainer.predict(text, choices))
        self.bare = softmax(evidence.logits_without_facts([text])[0])
        self.answer, self.cited, self.told = int(self.whole.argmax()), [], []
        self.effects = cache(self._effects)

    def _effects(self, fact):
        return logit(self.whole) - logit(self.explainer.predict(self.text, self.choices, without=[fact]))

    def winners(self, probabilities):
        best = max(probabilities)
        return {name for name, p in zip(self.choices, probabilities, strict=True) if p >= 0.999 * best}

    def fact(self, words):
        self.cited.append(self.read[words])  # so it was retrieved, and is cited word for word
        return self.cited[-1]

    def names(self, fact, choice):
        return self.choices[choice].lower() in fact.text

    def why(self, kind, said):
        answer, gain = self.answer, logit(self.whole[self.answer]) - logit(self.bare[self.answer])
        if "answer" in said:
            assert self.winners(self.whole) == {said["answer"][1:-1]}
        if "share" in said:
            assert is_share(said["share"], self.whole[answer])
        if "facts" in said:
            self.told = [self.fact(words) for words in said["facts"].rstrip(".").split("; ")]
            assert said["count"] == ["One", "Two", "Three", "Four", "Five", "Six"][len(self.told) - 1]
            assert all(self.effects(fact)[answer] > -ROUNDING for fact in self.told)
            assert gain > 0.4 - ROUNDING or self.winners(self.bare) != self.winners(self.whole)
            after = self.explainer.with_facts(remove=self.told).predict(self.text, self.choices)

        match kind:
            case "tie":
                assert set(names_in(said["tied"])) == self.winners(self.whole)
            case "led" | "whole":
                winners = self.winners(after if kind == "led" else self.bare)
                assert set(names_in(said["winners"] or said["tied"])) == winners != self.winners(self.whole)
                assert self.winners(self.bare) != self.winners(self.whole)
            case "supports" if said["left"]:
                assert self.winners(after) == self.winners(self.whole)
                assert is_share(said["left"], after[answer])
            case "supports" | "offsets":
                named = said.get("offsets") or said["facts"]
                self.told = [self.fact(words) for words in named.rstrip(".").split("; ")]
                after = self.explainer.with_facts(remove=self.told).predict(self.text, self.choices)
                winners = set(names_in(said["winners"] or said["tied"]))
                assert winners == self.winners(after) != self.winners(self.bare) == self.winners(self.whole)
            case "knew" | "guessed":
                assert self.winners(self.bare) == self.winners(self.whole)
                chance = 1 / len(self.choices)
                assert ((self.whole[answer] - chance) / (1 - chance) < 0.25) == (kind == "guessed")
                assert kind == "knew" or is_share(said["chance"], chance)
            case "agrees":
                self.told = [self.fact(said["fact"])]
                assert self.effects(self.told[0])[answer] > 0 and self.names(self.told[0], answer)
            case "negative":
                assert any("not" in fact.text and self.names(fact, answer) for fact in self.told)
            case "repeated":
                assert self.choices.count(self.choices[answer]) > 1

    def why_not(self, kind, said, rival):
        lead, bare_lead = (np.log(p[self.answer] / p[rival]) for p in (self.whole, self.bare))
        match kind:
            case "against":
                fact = self.fact(said["fact"])
                assert self.names(fact, rival) and self.effects(fact)[rival] < -0.3
            case "helps":
                fact = self.fact(said["fact"])
                assert self.effects(fact)[rival] > 0 and (not said["negative"] or "not" in fact.text)
            case "same":
                (fact,) = self.told
                twin = fact.text.replace(self.choices[self.answer].lower(), self.choices[rival].lower())
                assert twin in [one.text for one in self.read.values()]
            case "none":
                links = [f for f in self.read.values() if self.names(f, rival) and self.thing in f.text]
                assert links == []
            case "unaided":
                assert bare_lead > 0
            case "by_facts":
                assert lead > bare_lead and said["answer"][1:-1] == self.choices[self.answer]
                assert not said["bare"] or is_share(said["bare"], self.bare[self.answer])

    def check(self, e):
        """The kinds of sentence that were met."""
        kinds, rejected = [], []
        for kind, said in parsed(e.why.removesuffix(CAVEAT), WHY):
            self.why(kind, said.groupdict())
            kinds.append(kind)
        bases = {"tie": "tie", "knew": "model", "guessed": "model", "offsets": "model"}
        assert e.basis == bases.get(kinds[0], "facts")

        lines = e.why_not.removesuffix(CAVEAT).splitlines() if e.why_not != "No choice was rejected." else []
        for line in lines:
            names, share, reason = re.fullmatch(
                rf"Not ({NAMES}) \(({SHARE})(?: together)?\): (.+)", line
            ).groups()
            rivals = [index for index, name in enumerate(self.choices) if name in names_in(names)]
            assert is_share(share, self.whole[rivals].sum())
            rejected += names_in(names)
            for kind, said in parsed(reason, WHY_NOT):
                for rival in rivals:
                    self.why_not(kind, said, rival)
                if kind == "same":
                    assert any(self.names(self.fact(said["fact"]), rival) for rival in rivals)
                if kind == "unaided" and said["best"]:
                    assert is_share(said["best"], self.bare[rivals].max())
                    assert is_share(said["answers"], self.bare[self.answer])
                kinds.append(kind)
        assert sorted(rejected) == sorted(set(self.choices) - self.winners(self.whole))
        assert (e.why + e.why_not).count(CAVEAT) == any(not fact.is_own for fact in self.cited)
        return kinds


def check_questions(explainer, count, seed):
    generator, kinds = random.Random(seed), Counter()
    for _ in range(count):
        thing, choices = generator.choice(THINGS), generator.sample(PLACES, generator.randint(2, 3))
        if generator.random() < 0.1:
            choices.append(generator.choice([str.lower, str.capitalize])(choices[0]))
        text = generator.choice(["Where is the {}?", "Where would you look for a {}?"]).format(thing)
        e = explainer.explain(text, choices)
        try:
            kinds.update(Checker(explainer, thing, text, choices).check(e))
        except (AssertionError, KeyError) as error:
            error.add_note(f"{choices}\n{e}")
            raise
    return kinds


@pytest.fixture(scope="module")
def links():
    return random.Random(0).sample([(thing, place) for thing in THINGS[:-1] for place in PLACES], 36)


def graph_file(folder, triples):
    path = folder / "conceptnet-made-up.tsv"
    path.write_text("head\trelation\ttail\n" + "".join("\t".join(triple) + "\n" for triple in triples))
    return path


def test_every_claim_about_a_graph_network_is_true(demo_run, links, tmp_path):
    triples = [(thing, "AtLocation", place) for thing, place in links[:28]]
    triples += [(place, "NotDesires", thing) for thing, place in links[28:]]
    assert fact_sentence(triples[-1]).count("does not want") == 1
    kinds = check_questions(lx.Explainer.load(demo_run.path, kg=graph_file(tmp_path, triples)), 150, seed=1)
    assert set(kinds) >= {"tie", "led", "supports", "knew", "negative", "same", "none", "unaided", "by_facts"}


def test_every_claim_about_the_sentence_model_is_true(links, tmp_path):
    graph = graph_file(tmp_path, [(thing, "AtLocation", place) for thing, place in links[:16]])
    facts = [f"The {thing} is kept in the {place}." for thing, place in links[24:26]]
    facts += [f"The {thing} is not in the {place}." for thing, place in links[26:28]]
    explainer = lx.Explainer.from_pretrained("google/flan-t5-small", kg=graph, facts=facts, trust=0.5)
    kinds = check_questions(explainer, 50, seed=2)
    assert set(kinds) >= {"led", "supports", "knew", "guessed", "helps", "none", "unaided"}


def test_a_sentence_of_an_unknown_kind_fails():
    with pytest.raises(AssertionError, match="does not know the sentence: The wording"):
        list(parsed("Take care: the model counts a negative fact as support. The wording points to it.", WHY))
