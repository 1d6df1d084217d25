"""Check the notebooks' committed outputs with nbval, or refresh them.

Both work on copies in an empty folder with an empty cache, so that every stage really runs.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent
ALL = sorted(HERE.glob("*.ipynb"))


def check(notebooks: list[Path], scratch: Path) -> int:
    for path in (*notebooks, HERE / "conftest.py"):
        shutil.copy(path, scratch)
    return subprocess.call(
        [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "."], cwd=scratch
    )


def refresh(notebooks: list[Path], scratch: Path) -> int:
    os.environ["TQDM_DISABLE"] = "1"  # no progress bars in the committed outputs
    for path in notebooks:
        print("Running", path.name, flush=True)
        notebook = nbformat.read(path, as_version=4)
        # With a widget's stored state, GitHub would show a dead widget in place of the explanation.
        client = NotebookClient(
            notebook, record_timing=False, coalesce_streams=True, store_widget_state=False
        )
        client.execute(cwd=scratch)
        for cell in notebook.cells:
            if cell.cell_type == "code":  # stderr has warnings that name local paths
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        nbformat.write(notebook, path)
    return 0


def named(name: str) -> Path:
    """A notebook by its path, or by the start of its name, such as 03."""
    found = [Path(name)] if Path(name).is_file() else [one for one in ALL if one.name.startswith(name)]
    if len(found) != 1:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of: {', '.join(one.stem for one in ALL)}")
    return found[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "refresh"])
    parser.add_argument("notebooks", type=named, nargs="*", default=ALL, help="such as 00 03; default: all")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["LMEXPLAINER_CACHE"] = str(Path(folder, "cache"))
        action = check if arguments.action == "check" else refresh
        sys.exit(action(arguments.notebooks, Path(folder)))
