"""Each part of the package imports only earlier ones, and an installed copy is whole."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = """registry config intervals storage pretrained element_graph data knowledge model training
    inputs mixture bundled start pipeline explain narrate scores explainer report __main__""".split()  # noqa: SIM905


def imports():
    """For each module, the package's modules that it imports: at its top, or hidden in a function."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "lmexplainer").rglob("*.py")
    }
    known = {name.removesuffix(".__init__") for name in files} - {"lmexplainer"}
    found = {}
    for name, path in files.items():
        named = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                inner = {f"{module}.{alias.name}" for alias in node.names} & known
                named |= inner or {module} & known
        found[name.removesuffix(".__init__")] = named
    del found["lmexplainer"]  # the index of public names, which loads each on first use
    return found


def test_the_package_has_no_import_cycle_and_keeps_its_order():
    graph = imports()
    graphlib.TopologicalSorter(graph).prepare()
    place = {module: ORDER.index(module.split(".")[1]) for module in graph}
    assert "lmexplainer.config" in graph["lmexplainer.training.pipeline"]
    assert [(a, b) for a in graph for b in graph[a] if place[b] > place[a]] == []


def test_an_installed_package_has_every_module_and_finds_the_published_records(tmp_path):
    for name in ("lmexplainer", "results"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    shipped = [*(ROOT / "lmexplainer").rglob("*.py"), *(ROOT / "lmexplainer").rglob("*.jsonl")]
    assert [path for path in shipped if not (site / path.relative_to(ROOT)).exists()] == []

    code = "from reproduction.published import RESULTS; print(RESULTS)"
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    results = Path(printed.strip())
    assert results.is_relative_to(site)
    assert len(list(results.rglob("*.json"))) == len(list((ROOT / "results").rglob("*.json")))
