"""Answer a multiple-choice question, and explain the answer from a knowledge graph.

The names in `__all__` are the public interface. They load on first use, so that importing the
package is quick and training needs none of the libraries that prepare data.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .answers import save_answers
    from .config import Config
    from .data.question_files import read_questions
    from .data.questions import Question
    from .explainer import Explainer
    from .knowledge.editing import without_links
    from .knowledge.graph import KnowledgeGraph
    from .models.gat.node_reader import NodeReader
    from .models.gat.reader import Reading, Supports
    from .narrate.chat import ChatNarrator, NarrationError
    from .narrate.explanation import Explanation
    from .registry import register_reader
    from .scores import compare
    from .training.pipeline import train
    from .training.seeds import summarize

__version__ = "0.2.0"
__all__ = [
    "ChatNarrator",
    "Config",
    "Explainer",
    "Explanation",
    "KnowledgeGraph",
    "NarrationError",
    "NodeReader",
    "Question",
    "Reading",
    "Supports",
    "compare",
    "read_questions",
    "register_reader",
    "save_answers",
    "summarize",
    "train",
    "without_links",
]

_HOMES = {
    "ChatNarrator": "narrate.chat",
    "Config": "config",
    "Explainer": "explainer",
    "Explanation": "narrate.explanation",
    "KnowledgeGraph": "knowledge.graph",
    "NarrationError": "narrate.chat",
    "NodeReader": "models.gat.node_reader",
    "Question": "data.questions",
    "Reading": "models.gat.reader",
    "Supports": "models.gat.reader",
    "compare": "scores",
    "register_reader": "registry",
    "read_questions": "data.question_files",
    "save_answers": "answers",
    "summarize": "training.seeds",
    "train": "training.pipeline",
    "without_links": "knowledge.editing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmexplainer' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
