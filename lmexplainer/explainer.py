"""Answer, explain and score new questions with a trained run."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from scipy.special import softmax

from . import __version__
from .bundled import BUNDLED, announce_downloads
from .data.question_files import read_questions
from .data.questions import Question
from .explain.answerer import Answerer, own_graph
from .explain.concepts import RANKINGS
from .explain.facts import is_direct
from .explain.findings import Fact
from .explain.measuring import answer_without, find
from .explain.paths import ConceptPath, ranked_paths
from .knowledge.editing import edit_graph
from .knowledge.graph import KnowledgeGraph, Triple
from .knowledge.grounding import grounded_shares
from .knowledge.naming import as_triple, concepts_named, relation_named
from .knowledge.words import LEMMATISER
from .narrate.explanation import Explanation
from .narrate.template import narrate
from .scores import Scores, score
from .storage import cached_stage, file_sha256, progress, reading_cache
from .training import record
from .training.record import Run


class Explainer:
    """A trained model with a knowledge graph. Get one from `Explainer.load`."""

    def __init__(self, run: Run, kg: KnowledgeGraph | None, device: str = "auto") -> None:
        self.run, self.kg = run, kg
        self._answerer = Answerer(run, kg, device)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str] | Run | None = None,
        *,
        kg: str | PathLike[str] | KnowledgeGraph | None = None,
        device: str = "auto",
    ) -> "Explainer":
        """Open a trained model.

        Args:
            path: a run's folder, or the run that `lx.train` gave. None is the bundled model.
            kg: "conceptnet", "sample", a file of triples or a loaded graph. By default, the run's own
                graph, and for the bundled model ConceptNet.
            device: "auto", "cpu", "cuda" or "mps".
        """
        if path is None:
            path, kg = BUNDLED, "conceptnet" if kg is None else kg
            announce_downloads(with_conceptnet=isinstance(kg, str) and kg == "conceptnet")
        if not isinstance(path, str | PathLike | Run):
            raise ValueError(f"Give a run's folder, or the run that lx.train gave, not {path!r}.")
        run = path if isinstance(path, Run) else Run.load(path)
        run.require_known_method()
        replace(run.config, device=device)  # refuses an unknown device, before anything is downloaded
        if not (run.path / record.WEIGHTS).is_file():
            raise FileNotFoundError(
                f"{run.path} has no {record.WEIGHTS}. A published record has none: train its settings."
            )
        if kg is None or not run.config.uses_graph:
            return cls(run, own_graph(run), device)
        return cls(run, KnowledgeGraph.load(kg), device)

    def predict(
        self, text: str, choices: Sequence[str], without: Iterable[str | Triple | Fact] = ()
    ) -> list[float]:
        """Each choice's probability.

        Args:
            text: the question.
            choices: two or more possible answers.
            without: concepts ("honey") and facts (("bee", "CapableOf", "fly")) to delete from every
                choice's graph. A fact goes with its other spellings. Nothing is retrieved in their place.
        """
        answered = answer_without(self._answerer, _question(text, choices), self._named(without))
        return softmax(answered.logits).tolist()

    def explain(
        self,
        text: str,
        choices: Sequence[str],
        ranking: str = "effect",
        *,
        top: int = 5,
        narrator: Callable[[Explanation], Explanation] | None = None,
        without: Iterable[str | Triple | Fact] = (),
    ) -> Explanation:
        """The answer, the facts that carry each choice, and why and why not in words.

        Args:
            text: the question.
            choices: two or more possible answers.
            ranking: how to order `reason_elements`: "effect" (by deletion) or "attention" (the paper's).
            top: how many reason-elements and words to list. It does not limit the facts.
            narrator: rewrites the words, as a `ChatNarrator` does. By default a template writes them.
            without: concepts and facts to delete first, as in `predict`.
        """
        self._check_ranking(ranking, top)
        if narrator is not None and not callable(narrator):
            raise ValueError(f"narrator must be a function or an lx.ChatNarrator(model), not {narrator!r}.")
        question, deleted = _question(text, choices), self._named(without)
        answered = answer_without(self._answerer, question, deleted)
        findings = replace(find(self._answerer, question, answered, ranking, top), without=deleted)
        explanation = narrate(Explanation(**vars(findings)))
        return narrator(explanation) if narrator else explanation

    def explain_all(self, questions: Any, ranking: str = "effect", *, top: int = 5) -> list[Explanation]:
        """`explain` for each question, with a progress bar. Each is cached, so a broken job resumes.

        Args:
            questions: `Question`s, or a file or anything else that `lx.read_questions` takes.
            ranking, top: as in `explain`.
        """
        self._check_ranking(ranking, top)
        questions = _questions(questions)
        weights, revisions = file_sha256(self.run.path / record.WEIGHTS), self._answerer.builder.revisions
        model = __version__, LEMMATISER, self.run.record["config"], weights, revisions
        graph = self.kg and (self.kg.hash, self.kg.name)

        def cached(question: Question) -> Explanation:
            def build(folder: Path) -> None:
                self.explain(question.text, question.choices, ranking, top=top).save(folder / "e.json")

            key = model, graph, question.text, question.choices, ranking, int(top)
            with reading_cache(folder := cached_stage("explanations", key, build)):
                return Explanation.load(folder / "e.json")

        self.grounded_shares(questions)
        return [cached(question) for question in progress(questions, desc="explaining", unit=" questions")]

    def evaluate(self, questions: Any) -> Scores:
        """The accuracy, beside chance and beside this model without its graph. Nothing is explained.

        It warns if the model cannot be told from chance, or if its graph is hurting.

        Args:
            questions: as in `explain_all`. Those with no answer get a row, and are not scored.
        """
        questions = _questions(questions)
        if all(question.answer is None for question in questions):
            raise ValueError(
                "No question has an answer to score. Name the answers with lx.read_questions(path, "
                "columns={'answer': ...}), or use explain_all, which needs none."
            )
        self.grounded_shares(questions)
        logits = self._answerer.logits_with_and_without_graphs(questions)
        return score(self.description, questions, logits, has_graph=self.kg is not None)

    def with_facts(
        self, add: Iterable[Triple | Fact] = (), remove: Iterable[Triple | Fact] = ()
    ) -> "Explainer":
        """A new explainer whose graph has been edited. It shares this one's weights, and leaves it as it is.

        Args:
            add: facts such as ("penguin", "NotCapableOf", "fly"). A concept may be new, and a relation may
                be in plain words ("cannot").
            remove: facts of the graph. Unlike `without=`, this lets retrieval find other concepts instead.
        """
        if self.kg is None:
            raise ValueError("An lm_only model reads no graph, so it has no facts to edit.")
        edited = copy.copy(self)
        edited.kg = edit_graph(self.kg, _triples(add), _triples(remove))
        edited._answerer = self._answerer.with_edited_graph(edited.kg)
        return edited

    def retrieved_facts(self, text: str, choices: Sequence[str]) -> list[list[Triple]]:
        """For each choice, every triple that the model reads. Those from question to choice come first.

        Args:
            text, choices: as in `predict`.
        """
        question = _question(text, choices)
        if self.kg is None:
            return [[] for _ in question.choices]
        facts = []
        for graph in self._answerer.builder.example(question).graphs:
            in_order = graph.edges[(~is_direct(graph)).argsort(kind="stable"), 1]
            facts.append([self.kg.triple(triple) for triple in in_order])
        return facts

    def grounded_shares(self, questions: Any) -> dict[str, float]:
        """The shares of "questions" and of "choices" that name a concept. Warns if either is low.

        Args:
            questions: as in `explain_all`.
        """
        questions = _questions(questions)
        return grounded_shares(self.kg, questions) if self.kg and questions else {}

    def ranked_paths(
        self, text: str, choices: Sequence[str], choice: int, *, top: int = 4
    ) -> list[ConceptPath]:
        """A baseline in the style of PathReasoner: the paths to a choice that are most similar to the text.

        Args:
            text, choices: as in `predict`.
            choice: an index into `choices`.
            top: how many paths.
        """
        question = _question(text, choices)
        count = len(question.choices)
        if not isinstance(choice, Integral) or not -count <= choice < count:
            raise ValueError(f"choice must be an index from 0 to {count - 1}, not {choice!r}.")
        _check_top(top, least=0)
        graphs = self._answerer.builder.example(question).graphs
        return ranked_paths(self.kg, graphs[choice], top) if self.kg else []

    def _check_ranking(self, ranking: str, top: int) -> None:
        if ranking not in RANKINGS:
            raise ValueError(f"Unknown ranking {ranking!r}. Choose from: {', '.join(RANKINGS)}.")
        if ranking == "attention" and not self._answerer.scorer.network.supports.attention:
            model = self.run.config.model
            raise ValueError(f"A {model} model has no attention to rank by. Use ranking='effect'.")
        _check_top(top, least=1)

    def _named(self, without: Any) -> list[str | Triple]:
        """The concepts and facts of `without`. One of either need not be put in a list."""
        items = _as_list(without)
        if self.kg and len(items) == 3 and isinstance(middle := items[1], str):
            is_one_fact = relation_named(self.kg, middle) and not concepts_named(self.kg, middle)
            items = [items] if is_one_fact else items
        return [item if isinstance(item, str) else as_triple(item) for item in items]

    @property
    def description(self) -> str:
        """Which model this is, in a line."""
        config = self.run.config
        name = "the bundled model" if self.run.path == BUNDLED else config.model
        datasets = " and ".join([Path(config.dataset).name, *config.extra_datasets])
        graph = f"reading {self.kg.name}" if self.kg else "reading no graph"
        return f"{name} ({Path(config.encoder).name}, trained on {datasets}, {graph})"

    def __repr__(self) -> str:
        return f"Explainer({self.run.path.name!r})"


def _question(text: str, choices: Sequence[str]) -> Question:
    return Question("", text, choices)  # type: ignore[arg-type]  # it checks and copies any sequence


def _questions(given: Any) -> list[Question]:
    is_empty = isinstance(given, list | tuple) and not given
    return [] if is_empty else read_questions([given] if isinstance(given, Question) else given)


def _triples(given: Any) -> list[Triple]:
    items = _as_list(given)
    is_one_fact = len(items) == 3 and all(isinstance(item, str) for item in items)
    return [as_triple(item) for item in ([items] if is_one_fact else items)]


def _as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _check_top(top: int, least: int) -> None:
    if not isinstance(top, Integral) or top < least:
        raise ValueError(f"top must be a whole number of at least {least}, not {top!r}.")
