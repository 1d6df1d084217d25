"""Long loops: their batches, and a bar that shows how far they are."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")


def chunks(items: Sequence[_Item], size: int) -> list[list[_Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def in_batches(items: Sequence[_Item], size: int, title: str) -> Iterator[list[_Item]]:
    """`chunks`, with a bar that counts the items."""
    with progress(total=len(items), desc=title) as bar:
        for batch in chunks(items, size):
            yield batch
            bar.update(len(batch))


def progress(iterable: Any = None, is_quiet: bool = False, **options: Any) -> tqdm:
    """A bar with the time left, which shows only to someone who is watching, and leaves nothing behind."""
    if is_quiet or not is_watched():  # otherwise TQDM_DISABLE decides
        options["disable"] = True
    elif _kernel():
        options |= {"file": _NotebookLine(), "position": 0, "ncols": 100, "ascii": False}
    return tqdm(iterable, **{"delay": 2, "mininterval": 1, "leave": False, **options})


def is_watched() -> bool:
    """In a terminal or a live notebook. papermill and nbval tell the kernel that nobody is there to type."""
    if kernel := _kernel():
        return getattr(kernel, "_allow_stdin", False)
    return sys.stderr is not None and sys.stderr.isatty()


def _kernel() -> Any:
    ipython = sys.modules.get("IPython")
    return getattr(ipython and ipython.get_ipython(), "kernel", None)


class _NotebookLine:
    """One output of a cell, which each write replaces. Printed text would stay in the saved notebook."""

    _output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        bundle = {"text/plain": text.strip()} if text.strip() else {}
        if self._output:
            self._output.update(bundle, raw=True)
        elif bundle:
            self._output = display(bundle, raw=True, display_id=True)
