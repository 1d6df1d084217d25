"""Clocks and memory."""

import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

Figures = dict[str, Any]


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(contenders: dict[Any, Callable[[], Any]], rounds: int = 3) -> dict[Any, float]:
    """Each contender's median seconds. They take turns, so that a slow spell of the machine hits them all."""
    times = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(one[name] for one in times) for name in contenders}


def record(name: str, figures: Figures, path: Path) -> None:
    """Print `figures`, rounded to four digits, and keep them under `name` in a file of JSON."""
    figures = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
    print(name, json.dumps(figures, indent=1), flush=True)
    results = json.loads(path.read_text()) if path.exists() else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results | {name: figures}, indent=1) + "\n")


def in_new_process(function: Callable[..., Figures], *arguments: Any) -> Figures:
    """The function's figures, with the peak memory of a process that did nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, *arguments).result()


def _with_peak_memory(function: Callable[..., Figures], *arguments: Any) -> Figures:
    figures = function(*arguments)
    if sys.platform == "darwin":
        import resource  # which Windows lacks

        return figures | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9}
    with open("/proc/self/status") as status:  # noqa: PTH123  (Linux's ru_maxrss inherits the parent's peak)
        kilobytes = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return figures | {"peak_gb": kilobytes * 1024 / 1e9}


@contextmanager
def empty_cache() -> Iterator[str]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, LMEXPLAINER_CACHE=folder):
        yield folder
