"""An explanation: the findings for one question, which draw and save themselves."""

import json
from os import PathLike
from pathlib import Path

from ..explain.findings import Findings
from .display import as_html, as_page


class Explanation(Findings):
    """An answer, its evidence, and `why` and `why_not` in words. docs/explanations.md lists the fields."""

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n", "utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Explanation":
        """Open the JSON file at `path`, which `save` of this or any earlier release wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"Cannot read {path} as a file of `Explanation.save`: {error}") from error

    def save_html(self, path: str | PathLike[str]) -> None:
        """Write one web page to `path`, which needs no other file."""
        Path(path).write_text(as_page(self), "utf-8")

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return f"{self.question}\n\n{self.why}\n\n{self.why_not}"
