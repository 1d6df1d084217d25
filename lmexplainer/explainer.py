"""Answer, explain and score new questions, with any model behind the seam. This is Eq. 1 of the paper."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import softmax

from . import __version__
from .audit import Audit, audit
from .bundled import BUNDLED
from .data.question_files import read_questions
from .data.questions import Question
from .explain.measuring import evidence_for, measure, probabilities_of
from .knowledge.fact_files import read_facts
from .knowledge.facts import Statement, own_statement
from .knowledge.graph import KnowledgeGraph
from .knowledge.grounding import grounded_shares
from .knowledge.relations import VERBS, canonical_relation
from .models.gat.model import GraphModel, graph_triples
from .models.interface import Model, Named
from .models.sentence.language_model import DEFAULT, LanguageModel
from .models.sentence.model import SentenceModel, usual_trust
from .narrate.explanation import Explanation
from .narrate.template import narrate
from .progress import progress
from .scores import Scores, score
from .storage import cached_json
from .training.loading import open_run
from .training.record import Run

if TYPE_CHECKING:
    from .explore import Explorer

RANKINGS = ("effect", "attention")
_FILE_NAME = re.compile(r"(?i)\.(txt|md|[ct]sv|xlsx|jsonl?|parquet|gz|bz2)$|^[!-~]*$")  # or ASCII, no space


class Explainer:
    """A model with the facts that it can look up. Get one from `load` or `from_pretrained`."""

    def __init__(self, model: Model, run: Run | None = None) -> None:
        self.model, self.run = model, run

    @classmethod
    def load(
        cls,
        path: str | PathLike[str] | Run | None = None,
        *,
        kg: Any = None,
        facts: Any = None,
        trust: float | None = None,
        device: str = "auto",
    ) -> "Explainer":
        """Open the default model, the paper's, or one that you trained.

        Args:
            path: None is the sentence model with Flan-T5-large, and "paper" the trained LMExplainer.
                Otherwise a run's folder, or the run that `lx.train` gave.
            kg: "conceptnet", "sample", a file of triples or a loaded graph. By default a run's own graph,
                or else ConceptNet, unless you give `facts`.
            facts: your own sentences and triples, or a file of them. A trained model takes only triples.
            trust: how far the sentence model follows `kg`, from 0 to 1: 0.3 for ConceptNet, else 1.
            device: "auto", "cpu", "cuda" or "mps".
        """
        if path is None:
            return cls.from_pretrained(DEFAULT, kg=kg, facts=facts, trust=trust, device=device)
        if not isinstance(path, str | PathLike | Run):
            raise ValueError(f"Give 'paper', a run's folder, or the result of lx.train, not {path!r:.60}.")
        if trust is not None:
            raise ValueError("trust= is the sentence model's. A trained model learns its own: leave it out.")
        run = path if isinstance(path, Run) else Run.load(BUNDLED if path == "paper" else path)
        own = _own_facts(facts)
        if run.path == BUNDLED and kg is None:  # it ships with no graph
            kg, own = graph_triples(own, run.config.model) or "conceptnet", []
        model = open_run(run, kg, device)
        return cls(model.with_facts(own, []) if own else model, run)

    @classmethod
    def from_pretrained(
        cls,
        model: Any,
        *,
        tokenizer: Any = None,
        kg: Any = None,
        facts: Any = None,
        trust: float | None = None,
        device: str = "auto",
    ) -> "Explainer":
        """The sentence model, with any language model that writes text. Nothing is trained.

        Args:
            model: a name on huggingface.co, a folder, or a loaded model, which stays on its device.
            tokenizer: that of a loaded model.
            kg, facts, trust, device: as in `load`.
        """
        if trust is not None and not (isinstance(trust, Real) and 0 <= trust <= 1):
            raise ValueError(f"trust must be a number from 0 to 1, not {trust!r:.60}.")
        own = _own_facts(facts)  # first, so that a mistake in a file shows before any download
        graph = None if kg is None else KnowledgeGraph.load(kg)
        lm = LanguageModel(model, tokenizer, device)
        if kg is None and facts is None:
            graph = KnowledgeGraph.load("conceptnet")
        reader = SentenceModel(lm, graph, usual_trust(graph) if trust is None else float(trust), device)
        return cls(reader.with_facts(own, []))

    @property
    def kg(self) -> KnowledgeGraph | None:
        """Its graph, with every edit of a triple."""
        return self.model.kg

    @property
    def facts(self) -> list[str]:
        """The sentence model's own facts, with every edit."""
        return [fact.text for fact in self.model.book.facts] if isinstance(self.model, SentenceModel) else []

    @property
    def description(self) -> str:
        """Which model this is, in a line."""
        return self.model.description

    def predict(self, text: str, choices: Sequence[str], without: Any = ()) -> list[float]:
        """Each choice's probability.

        Args:
            text: the question.
            choices: two or more possible answers.
            without: facts and concepts ("honey") to delete from what was retrieved. A fact is a sentence, a
                triple or a fact of an explanation. Nothing is retrieved in their place.
        """
        return probabilities_of(evidence_for(self.model, _question(text, choices), _names(without)))

    def explain(
        self,
        text: str,
        choices: Sequence[str],
        ranking: str = "effect",
        *,
        top: int = 5,
        narrator: Callable[[Explanation], Explanation] | None = None,
        without: Any = (),
    ) -> Explanation:
        """The answer, the facts that carry each choice, and why and why not in words.

        Args:
            text, choices, without: as in `predict`.
            ranking: how a graph network's `reason_elements` are ordered: "effect" (by deletion) or
                "attention" (the paper's).
            top: how many reason-elements and words to list. It does not limit the facts.
            narrator: rewrites the words, as a `ChatNarrator` does. By default a template writes them.
        """
        self._check_ranking(ranking, top)
        if narrator is not None and not callable(narrator):
            raise ValueError(f"narrator must be a function or an lx.ChatNarrator(model), not {narrator!r}.")
        findings = measure(self.model, _question(text, choices), ranking, top, _names(without))
        explanation = narrate(Explanation(**vars(findings)))
        return narrator(explanation) if narrator else explanation

    def explain_all(self, questions: Any, ranking: str = "effect", *, top: int = 5) -> list[Explanation]:
        """`explain` for each question, with a progress bar. Each is cached, so a broken job resumes.

        Args:
            questions: `Question`s, or a file or anything else that `lx.read_questions` takes.
            ranking, top: as in `explain`.
        """
        self._check_ranking(ranking, top)
        settings = __version__, self.model.fingerprint, ranking, int(top)

        def cached(text: str, choices: list[str]) -> Explanation:
            key, explain = (settings, text, choices), partial(self.explain, text, choices, ranking, top=top)
            return Explanation.from_dict(cached_json("explanations", key, lambda: explain().to_dict()))

        return [
            cached(one.text, one.choices) for one in progress(self._questions(questions), desc="explaining")
        ]

    def evaluate(self, questions: Any) -> Scores:
        """The accuracy, beside chance and beside this model with no facts. Nothing is explained.

        It warns if the accuracy is not significantly above chance, or if the facts lower it.

        Args:
            questions: as in `explain_all`. Those with no answer get a row, and are not scored.
        """
        questions = _with_some_answers(self._questions(questions))
        probabilities = [softmax(logits, axis=1).tolist() for logits in self.model.answer_all(questions)]
        scores = score(self.description, questions, probabilities, self.model.source is not None)
        for concern in scores.concerns():
            warnings.warn(concern, stacklevel=2)
        return scores

    def audit(self, questions: Any) -> Audit:
        """Which facts help and which mislead, which to remove, and which questions no fact settles.

        Args:
            questions: as in `explain_all`. Those with no answer are left out. A broken job resumes.
        """
        questions = _with_some_answers(self._questions(questions))
        return audit(self, [question for question in questions if question.answer is not None])

    def explore(self, text: str, choices: Sequence[str]) -> "Explorer":
        """A widget in which to switch facts off and on, add some, and ask other questions.

        Args:
            text, choices: the first question, as in `predict`.
        """
        from .explore import Explorer  # ipywidgets is slow to import

        return Explorer(self, text, choices)

    def with_facts(self, add: Any = (), remove: Any = ()) -> "Explainer":
        """A new explainer with other facts. It shares this one's weights, and leaves it as it is.

        Args:
            add: sentences, and triples such as ("penguin", "cannot", "fly"), or a file of them.
            remove: facts that it has. Unlike `without=`, this lets retrieval find others in their place.
        """
        return Explainer(self.model.with_facts(_own_facts(add), _names(remove)), self.run)

    def retrieved_facts(self, text: str, choices: Sequence[str]) -> list[list[Named]]:
        """For each choice, every fact that the model reads: a triple, or a sentence that came as one.

        Args:
            text, choices: as in `predict`.
        """
        question = _question(text, choices)
        evidence = evidence_for(self.model, question)
        return [evidence.read_for(choice) for choice in range(len(question.choices))]

    def grounded_shares(self, questions: Any) -> dict[str, float]:
        """The shares of "questions" and of "choices" that name a concept of `kg`. Warns if either is low.

        Args:
            questions: as in `explain_all`.
        """
        kg, questions = self.kg, as_questions(questions)
        return grounded_shares(kg, questions) if kg and questions else {}

    def _questions(self, given: Any) -> list[Question]:
        questions = as_questions(given)
        if isinstance(self.model, GraphModel):  # it finds facts only through the concepts that a text names
            self.grounded_shares(questions)
        return questions

    def _check_ranking(self, ranking: str, top: int) -> None:
        if ranking not in RANKINGS:
            raise ValueError(f"Unknown ranking {ranking!r}. Choose from: {', '.join(RANKINGS)}.")
        has_attention = isinstance(self.model, GraphModel) and self.model.network.supports.attention
        if ranking == "attention" and not has_attention:
            raise ValueError(
                "This model has no attention over concepts to rank by. Use ranking='effect', or the paper's "
                "model: lx.Explainer.load('paper')."
            )
        if not isinstance(top, Integral) or top < 1:
            raise ValueError(f"top must be a whole number of at least 1, not {top!r}.")

    def __repr__(self) -> str:
        return f"Explainer({self.description!r})"


def as_questions(given: Any) -> list[Question]:
    is_empty = isinstance(given, list | tuple) and not given
    return [] if is_empty else read_questions([given] if isinstance(given, Question) else given)


def _with_some_answers(questions: list[Question]) -> list[Question]:
    if all(question.answer is None for question in questions):
        raise ValueError(
            "No question has an answer to score. Name the answers with lx.read_questions(path, "
            "columns={'answer': ...}), or use explain_all, which needs none."
        )
    return questions


def _question(text: str, choices: Sequence[str]) -> Question:
    return Question("", text, choices)  # type: ignore[arg-type]  # it checks and copies any sequence


def _own_facts(given: Any) -> list[Statement]:
    is_file = isinstance(given, PathLike) or (isinstance(given, str) and _FILE_NAME.search(given))
    facts = read_facts(given) if is_file else _as_list(given)
    return [own_statement(fact) for fact in facts]


def _names(given: Any) -> list[Named]:
    return [fact.triple or fact.text for fact in map(own_statement, _as_list(given))]


def _as_list(given: Any) -> list[Any]:
    """One fact need not be put in a list. A tuple of three texts is a triple, unless they are sentences."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if isinstance(given, pd.DataFrame):  # one column of sentences, or triples under their headings
        if given.shape[1] == 1:
            return given.iloc[:, 0].dropna().tolist()
        graph = KnowledgeGraph.load(given)
        return [graph.triple(index) for index in range(graph.num_edges)]
    items = list(given)
    is_three_texts = len(items) == 3 and all(isinstance(one, str) for one in items)
    is_three_names = is_three_texts and not all(one.endswith((".", "!", "。")) for one in items)
    is_triple = is_three_names and (isinstance(given, tuple) or canonical_relation(items[1]) in VERBS)
    return [tuple(items)] if is_triple else items
