"""An explanation: the findings for one question, which draw and save themselves."""

import json
from os import PathLike
from pathlib import Path

from ..explain.findings import Findings
from ..storage import write_file
from .display import as_html, as_page, notes
from .picture import as_bytes, draw_explanation

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")


class Explanation(Findings):
    """An answer, its evidence, and `why` and `why_not` in words."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write a picture (.png, .svg, .pdf, .jpg), a web page (.html) or data (.json), as `path` ends."""
        ending = Path(path).suffix.lower().removeprefix(".")
        if ending in _PICTURES:
            write_file(path, as_bytes(draw_explanation(self, notes(self)), ending))
        elif ending in ("html", "htm"):
            write_file(path, as_page(self.question, as_html(self)))
        elif ending == "json":
            write_file(path, json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n")
        else:
            raise ValueError(f"Cannot save {path}. End the name in .json, .html, .png, .svg, .pdf or .jpg.")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Explanation":
        """Open the JSON file at `path`, which `save` of this or any earlier release wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (ValueError, IsADirectoryError) as error:
            raise ValueError(f"Cannot read {path} as a file of `Explanation.save`: {error}") from error

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return "\n".join([self.question, "", self.why, self.why_not, *notes(self)])
