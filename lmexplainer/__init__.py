"""Answer a multiple-choice question, and explain the answer from a knowledge graph.

The names in `__all__` are the public interface. They load on first use, so that importing the
package is quick and training needs none of the libraries that prepare data.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers
    from .answers import save_answers as save_answers
    from .config import Config as Config
    from .data.question_files import read_questions as read_questions
    from .data.questions import Question as Question
    from .explainer import Explainer as Explainer
    from .knowledge.editing import without_links as without_links
    from .knowledge.graph import KnowledgeGraph as KnowledgeGraph
    from .models.gat.reader import NodeReader as NodeReader
    from .models.gat.reader import Reading as Reading
    from .models.gat.reader import Supports as Supports
    from .narrate.chat import ChatNarrator as ChatNarrator
    from .narrate.chat import NarrationError as NarrationError
    from .narrate.explanation import Explanation as Explanation
    from .registry import register_reader as register_reader
    from .scores import compare as compare
    from .training.pipeline import train as train
    from .training.seeds import summarize as summarize

__version__ = "0.2.0"

_HOMES = {
    "ChatNarrator": "narrate.chat",
    "Config": "config",
    "Explainer": "explainer",
    "Explanation": "narrate.explanation",
    "KnowledgeGraph": "knowledge.graph",
    "NarrationError": "narrate.chat",
    "NodeReader": "models.gat.reader",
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
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmexplainer' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
