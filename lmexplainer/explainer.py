"""Answer and explain new questions with a trained run."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path

from scipy.special import softmax

from . import __version__
from .bundled import BUNDLED, announce_downloads
from .data.questions import Question
from .explain.answerer import Answerer, own_graph
from .explain.concepts import RANKINGS, ChoiceEvidence, measure
from .explain.edits import Deletion, emptied
from .explain.findings import RejectedChoice
from .explain.paths import ConceptPath, ranked_paths
from .explain.words import word_effects
from .knowledge.graph import KnowledgeGraph
from .knowledge.grounding import grounded_shares
from .knowledge.words import LEMMATISER
from .narrate.explanation import Explanation
from .narrate.template import narrate
from .storage import cached_stage, file_sha256, progress, reading_cache
from .training import record
from .training.record import Run


class Explainer:
    def __init__(self, run: Run, kg: KnowledgeGraph | None, device: str = "auto") -> None:
        self.run, self.kg = run, kg
        self._answerer = Answerer(run, kg, device)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str] | None = None,
        *,
        kg: str | PathLike[str] | KnowledgeGraph | None = None,
        device: str = "auto",
    ) -> "Explainer":
        """Open the run at `path` with its own graph, or with no path the bundled model with ConceptNet.

        `kg` names another graph.
        """
        if path is None:
            path, kg = BUNDLED, "conceptnet" if kg is None else kg
            announce_downloads(with_conceptnet=kg == "conceptnet")
        run = Run.load(path)
        run.require_known_method()
        if not (run.path / record.WEIGHTS).is_file():
            raise FileNotFoundError(
                f"{run.path} has no {record.WEIGHTS}. A published record has none: train its settings."
            )
        if kg is None or not run.config.uses_graph:
            return cls(run, own_graph(run), device)
        return cls(run, kg if isinstance(kg, KnowledgeGraph) else KnowledgeGraph.load(kg), device)

    def predict(self, text: str, choices: Sequence[str], without: Iterable[str] = ()) -> list[float]:
        """Each choice's probability, with the concepts in `without` deleted from every choice's graph."""
        names = [without] if isinstance(without, str) else without
        deleted = {concept for name in names for concept in self._concepts_named(name)}
        answered = self._answerer.answer(_question(text, choices))
        return softmax(answered.logits_after([Deletion(deleted)])[0]).tolist()

    def explain(
        self,
        text: str,
        choices: Sequence[str],
        ranking: str = "effect",
        *,
        top: int = 5,
        narrator: Callable[[Explanation], Explanation] | None = None,
    ) -> Explanation:
        """The answer, its `top` reason-elements, and why and why not in words.

        `ranking` is "effect" (by real deletion) or "attention" (the paper's). The words come from a template,
        unless `narrator` is given, such as a `ChatNarrator`.
        """
        if ranking not in RANKINGS:
            raise ValueError(f"Unknown ranking {ranking!r}. Choose from: {', '.join(RANKINGS)}.")
        if ranking == "attention" and not self._answerer.scorer.network.supports.attention:
            raise ValueError(
                f"A {self.run.config.model} model has no attention to rank by. Use ranking='effect'."
            )
        if top < 1:
            raise ValueError(f"top must be at least 1, not {top}.")
        question = _question(text, choices)
        answered = self._answerer.answer(question)
        others = [choice for choice in range(len(question.choices)) if choice != answered.answer]
        elements, rejected = [], [RejectedChoice(choice, [], [], is_linked=False) for choice in others]
        if self.kg is not None:
            evidence = [ChoiceEvidence(self.kg, answered, *choice) for choice in enumerate(question.choices)]
            measure(answered, evidence)
            chosen = evidence[answered.answer]
            elements = chosen.by_effect(top) if ranking == "effect" else chosen.by_attention(top)
            rejected = [evidence[choice].as_rejected() for choice in others]

        alone = answered.logits_after([emptied])[0]
        decided_alone = question.choices[alone.argmax()] == question.choices[answered.answer]
        explanation = Explanation(
            question=question.text,
            choices=question.choices,
            answer=answered.answer,
            probabilities=softmax(answered.logits).tolist(),
            probabilities_without_graph=softmax(alone).tolist(),
            graph=self.kg.name if self.kg else None,
            ranking=ranking,
            reason_elements=elements,
            rejected=rejected,
            word_effects=word_effects(answered, question, self._answerer.builder.text_format, top)
            if decided_alone
            else [],
        )
        explanation = narrate(explanation)
        return narrator(explanation) if narrator else explanation

    def explain_all(
        self, questions: Sequence[Question], ranking: str = "effect", *, top: int = 5
    ) -> list[Explanation]:
        """`explain` for each question, with a progress bar. Each is cached, so a broken job resumes."""
        weights, revisions = file_sha256(self.run.path / record.WEIGHTS), self._answerer.builder.revisions
        model = __version__, LEMMATISER, self.run.record["config"], weights, revisions
        graph = self.kg and (self.kg.hash, self.kg.name)

        def cached(question: Question) -> Explanation:
            def build(folder: Path) -> None:
                self.explain(question.text, question.choices, ranking, top=top).save(folder / "e.json")

            key = model, graph, question.text, question.choices, ranking, top
            with reading_cache(folder := cached_stage("explanations", key, build)):
                return Explanation.load(folder / "e.json")

        self.grounded_shares(questions)
        return [cached(question) for question in progress(questions, desc="explaining", unit=" questions")]

    def grounded_shares(self, questions: Sequence[Question]) -> dict[str, float]:
        """The shares of `questions` and of their choices that name a concept. Warns if either is low."""
        return grounded_shares(self.kg, questions) if self.kg and questions else {}

    def ranked_paths(
        self, text: str, choices: Sequence[str], choice: int, *, top: int = 4
    ) -> list[ConceptPath]:
        """A baseline in the style of PathReasoner: the paths to `choice` most similar to the text."""
        graphs = self._answerer.builder.example(_question(text, choices)).graphs
        return ranked_paths(self.kg, graphs[choice], top) if self.kg else []

    def _concepts_named(self, name: str) -> list[int]:
        if self.kg is None:
            raise ValueError(f"Cannot delete {name!r}: an lm_only model reads no graph.")
        if not (concepts := self.kg.find(name)):
            raise ValueError(f"{self.kg.name} has no concept {name!r}. Name it as an explanation shows it.")
        return concepts

    def __repr__(self) -> str:
        return f"Explainer({self.run.path.name!r})"


def _question(text: str, choices: Sequence[str]) -> Question:
    return Question("", text, choices)  # type: ignore[arg-type]  # it checks and copies any sequence
