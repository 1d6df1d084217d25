"""Each part of the package imports only earlier ones, and an installed copy is whole."""

import ast
import graphlib
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = """registry migrations config intervals progress storage pretrained hardware bundled data knowledge
    models training explain narrate scores answers audit explore explainer cli __main__
""".split()  # noqa: SIM905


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
        body = ast.parse(path.read_text("utf-8")).body
        that_run = [part for part in body if not ast.unparse(part).startswith("if TYPE_CHECKING")]
        for node in (node for part in that_run for node in ast.walk(part)):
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


def test_an_installed_package_has_every_module_and_neither_the_kit_nor_the_results(tmp_path):
    for name in ("lmexplainer", "reproduction", "results"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    shipped = [*(ROOT / "lmexplainer").rglob("*.py"), *(ROOT / "lmexplainer").rglob("*.jsonl")]
    assert [path for path in shipped if not (site / path.relative_to(ROOT)).exists()] == []
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"lmexplainer"}
    assert [path.parent.name for path in site.rglob("run.json")] == ["bundled"]
