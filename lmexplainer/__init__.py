"""Answer a multiple-choice question, and explain the answer from a knowledge graph.

The names in `__all__` are the public interface. They load on first use, so that importing the
package is quick and training needs none of the libraries that prepare data.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .config import Config
    from .data.questions import Question
    from .data.reader import read_questions
    from .explain.chat import ChatNarrator, NarrationError
    from .explain.explainer import Explainer
    from .explain.explanation import Explanation
    from .knowledge.graph import KnowledgeGraph
    from .pipeline import train

__version__ = "0.1.0"
__all__ = [
    "ChatNarrator",
    "Config",
    "Explainer",
    "Explanation",
    "KnowledgeGraph",
    "NarrationError",
    "Question",
    "read_questions",
    "train",
]

_HOMES = {
    "ChatNarrator": "explain.chat",
    "Config": "config",
    "Explainer": "explain.explainer",
    "Explanation": "explain.explanation",
    "KnowledgeGraph": "knowledge.graph",
    "NarrationError": "explain.chat",
    "Question": "data.questions",
    "read_questions": "data.reader",
    "train": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmexplainer' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
