"""An explanation: the findings for one question, which draw and save themselves."""

import json
from os import PathLike
from pathlib import Path

from ..explain.findings import Findings
from ..storage import output_file
from .display import as_html, as_page
from .drawing import as_bytes
from .picture import draw_explanation

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")


class Explanation(Findings):
    """An answer, its evidence, and `why` and `why_not` in words. docs/explanations.md lists the fields."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write a picture (.png, .svg, .pdf, .jpg) or a web page (.html), as `path` ends.

        Any other ending gives JSON, which `Explanation.load` opens again.
        """
        ending = Path(path).suffix.lower().removeprefix(".")
        if ending in ("html", "htm"):
            return self.save_html(path)
        if ending in _PICTURES:
            contents = as_bytes(draw_explanation(self, with_words=True), ending)
        else:
            contents = (json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n").encode()
        with output_file(path) as partial:
            partial.write_bytes(contents)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Explanation":
        """Open the JSON file at `path`, which `save` of this or any earlier release wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (ValueError, IsADirectoryError) as error:
            raise ValueError(f"Cannot read {path} as a file of `Explanation.save`: {error}") from error

    def save_html(self, path: str | PathLike[str]) -> None:
        """Write one web page to `path`, which needs no other file."""
        with output_file(path) as partial:
            partial.write_text(as_page(self.question, as_html(self)), "utf-8")

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return f"{self.question}\n\n{self.why}\n{self.why_not}"
