"""The sentence model beside its peers, with the same language model in one process.

    pip install lm_eval scikit-learn
    python -m benchmarks.sentence ROW ... [--model NAME] [--kg FILE]

The questions are from OpenBookQA's training split, which chose no setting.
"""

import argparse
import random
import statistics
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import lmexplainer as lx
from lmexplainer.data.datasets import load_dataset
from lmexplainer.explain.measuring import evidence_for
from lmexplainer.explain.odds import log_odds
from lmexplainer.hardware import Hardware
from lmexplainer.knowledge.facts import own_statement
from reproduction.sentence_scores import open_book

from .measuring import Figures, in_new_process, record, seconds

_ABLATIONS = 64


def _questions(count: int) -> list[lx.Question]:
    return random.Random(0).sample(load_dataset("obqa")["train"], count)


def _cold(explainer: lx.Explainer, work) -> float:
    """Seconds, once the language model has forgotten the prompts that it has scored."""
    explainer.model.lm._known.clear()
    return seconds(work)


def context_cite(explainer: lx.Explainer, question: lx.Question) -> int:
    """The top fact by the method of Cohen-Wang et al. (2024): a Lasso over random ablations.

    It runs on our batching, and scores a repeated ablation once, which makes it quicker than the original.
    """
    from sklearn.linear_model import Lasso
    from sklearn.preprocessing import StandardScaler

    evidence = evidence_for(explainer.model, question)
    keep = np.random.default_rng(0).random((_ABLATIONS, len(evidence.facts))) < 0.5
    whole, *ablated = log_odds(evidence.logits(np.vstack([np.ones(keep.shape[1], bool), keep])))
    scaler = StandardScaler().fit(keep)
    lasso = Lasso(alpha=0.01).fit(scaler.transform(keep), np.array(ablated)[:, whole.argmax()])
    return int((lasso.coef_ / scaler.scale_).argmax())


def explanation(model: str, kg: str) -> Figures:
    explainer, rows = lx.Explainer.from_pretrained(model, facts=open_book()), []
    for question in _questions(9):
        done: dict = {}
        ours = _cold(explainer, lambda: done.update(e=explainer.explain(question.text, question.choices)))  # noqa: B023
        peer = _cold(explainer, lambda: done.update(top=context_cite(explainer, question)))  # noqa: B023
        e, again = done["e"], explainer.explain(question.text, question.choices)  # from the peer's batches
        effects = [fact.effect for fact in e.retrieved]
        our_top = e.facts[e.answer][0].effect if e.facts[e.answer] else max(effects)
        drift = np.abs(np.subtract(effects, [fact.effect for fact in again.retrieved])).max()
        rows.append((ours, peer, our_top, effects[done["top"]], drift, len(effects)))
    ours, peer, our_top, peer_top, drift, facts = zip(*rows, strict=True)
    return {
        "questions": len(rows),
        "median_facts": statistics.median(facts),
        "median_seconds": {"ours": statistics.median(ours), "context_cite": statistics.median(peer)},
        "speed_up": sum(peer) / sum(ours),
        "mean_fall_without_the_top_fact": {"ours": np.mean(our_top), "context_cite": np.mean(peer_top)},
        "largest_change_of_an_effect_on_repeating": max(drift),
    }


def evaluate(model: str, kg: str) -> Figures:
    """The harness gets the very prompts that we make, ready made, and scores each letter."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    explainer, questions = lx.Explainer.from_pretrained(model, facts=open_book()), _questions(24)
    lm, requests = explainer.model.lm, []
    for evidence in explainer.model.read(questions):
        request, _ = evidence.requests(evidence.facts)
        prompt, *replies = lm.tokenizer.batch_decode(
            [request.prompt, *request.replies], skip_special_tokens=True
        )
        requests += [Instance("loglikelihood", {}, (prompt, reply), 0) for reply in replies]
    backend = "causal" if lm.is_decoder else "seq2seq"
    with patch.object(lm.model, "tie_weights"):  # the harness would overwrite Flan-T5's own output layer
        harness = HFLM(lm.model, tokenizer=lm.tokenizer, backend=backend, batch_size=8)
    done: dict = {}
    ours = _cold(explainer, lambda: done.update(ours=explainer.evaluate(questions)))
    peer = seconds(partial(harness.loglikelihood, requests, disable_tqdm=True))
    return {
        "questions": len(questions),
        "seconds": {"ours": ours, "harness": peer},
        "speed_up": peer / ours,
        "accuracy": done["ours"].accuracy,
    }


def conceptnet(model: str, kg: str) -> Figures:
    """The default: CommonsenseQA's training questions with ConceptNet."""
    explainer = lx.Explainer.from_pretrained(model, kg=kg)
    questions = random.Random(0).sample(load_dataset("csqa")["train"], 15)
    times = [_cold(explainer, partial(explainer.explain, one.text, one.choices)) for one in questions]
    edit = partial(explainer.with_facts, "A trowel is kept in the shed.", [explainer.kg.triple(0)])
    return {
        "questions": len(times),
        "median_seconds": statistics.median(times),
        "edit_seconds": seconds(edit),
    }


def many_facts(model: str, kg: str) -> Figures:
    """100,000 of the graph's triples as a user's own sentences. Their vectors come from the cache."""
    graph, empty = lx.KnowledgeGraph.load(kg), lx.Explainer.from_pretrained(model, facts=[])
    rows = random.Random(0).sample(range(graph.num_edges), 100_000)
    sentences = [own_statement(graph.triple(row)).text for row in rows]
    explainer = empty.with_facts(sentences)
    look_ups = [seconds(partial(explainer.retrieved_facts, one.text, one.choices)) for one in _questions(15)]
    return {
        "facts": len(explainer.facts),
        "open_seconds": seconds(partial(empty.with_facts, sentences)),
        "median_retrieval_seconds": statistics.median(look_ups),
        "edit_seconds": seconds(partial(explainer.with_facts, "A trowel is kept in the shed.", sentences[0])),
    }


ROWS = {row.__name__: row for row in (explanation, evaluate, conceptnet, many_facts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--model", default="google/flan-t5-large")
    parser.add_argument("--kg", default="conceptnet")
    given = parser.parse_args()
    for name in given.rows:
        figures = in_new_process(ROWS[name], given.model, given.kg)
        conditions = {"model": given.model, "hardware": Hardware.choose("cpu", "fp32").describe()}
        results = Path(__file__).parents[1] / "results" / "benchmarks.json"
        record(f"sentence_{name}, {Path(given.model).name}", conditions | figures, results)
