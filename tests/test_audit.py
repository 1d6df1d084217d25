"""Auditing a set of facts, with either kind of model."""

from dataclasses import replace

import numpy as np
import pytest

import lmexplainer as lx
from lmexplainer import audit as auditing

from .conftest import SMALL

pytestmark = pytest.mark.filterwarnings("ignore:.*not significantly above")
FALSE = "The <b>kettle</b> is kept in the garage."
QUESTIONS = [
    lx.Question("kettle", "Where is the kettle kept?", ["garage", "kitchen"], 1),
    lx.Question("zorble", "Where is the zorble kept?", ["attic", "cellar"], 1),
    lx.Question("wug", "Where is the wug kept?", ["attic", "cellar"], 0),
    lx.Question("planet", "Which planet has rings?", ["Saturn", "Mars"], 0),
    lx.Question("no key", "Where is the wug?", ["attic", "cellar"]),
]


@pytest.fixture(scope="module")
def with_rules():
    rules = [FALSE, "The zorble is kept in the cellar.", ("wug", "is kept in", "attic")]
    return lx.Explainer.from_pretrained(SMALL, facts=rules)


def test_the_false_rule_comes_first_and_its_removal_fixes_the_answer(with_rules):
    audit = with_rules.audit(QUESTIONS)
    assert audit.facts.loc[0, ["fact", "helps", "misleads"]].tolist() == [FALSE, 0, 1]
    assert (audit.facts["helps"][1:] >= 1).all() and len(audit.facts) == 3
    assert audit.proposals[["fact", "fixes", "breaks"]].to_numpy().tolist() == [[FALSE, ["kettle"], []]]
    assert [question.id for question in audit.unsettled] == ["planet"]
    change = lx.compare(with_rules.evaluate(QUESTIONS), audit.apply().evaluate(QUESTIONS))
    assert (change.mended["id"].tolist(), len(change.broken)) == (["kettle"], 0)
    assert "&lt;b&gt;kettle" in audit._repr_html_() and FALSE in repr(audit)


def test_an_audit_resumes(with_rules, monkeypatch):
    first = with_rules.audit(QUESTIONS)
    monkeypatch.setattr(auditing, "_report", lambda *_: pytest.fail("a question was audited twice"))
    assert with_rules.audit(QUESTIONS).facts.equals(first.facts)


def test_with_nothing_wrong_nothing_is_proposed(with_rules):
    audit = with_rules.audit(QUESTIONS[3:])
    assert (len(audit.facts), len(audit.proposals), audit.apply().facts) == (0, 0, with_rules.facts)
    assert "no fact settles: 1" in audit._repr_html_()


def test_a_graph_networks_proposals_do_what_they_say(explainer, sample):
    questions = sample["dev"][:30]
    scores = explainer.evaluate(questions)
    for index in np.flatnonzero(~scores.rows["right_without_graph"])[:2]:  # make the facts mislead
        unaided = questions[index].labels.index(scores.rows["without_graph"][index])
        questions[index] = replace(questions[index], answer=unaided)
    audit = explainer.audit(questions)
    before, after = explainer.evaluate(questions), audit.apply().evaluate(questions)
    promised = audit.proposals["fixes"].map(len).sum() - audit.proposals["breaks"].map(len).sum()
    assert promised == round(30 * (after.accuracy - before.accuracy)) > 0
    assert audit.facts["harm"].is_monotonic_decreasing
