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
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=scratch)
        for cell in notebook.cells:
            if cell.cell_type == "code":  # stderr has warnings that name local paths
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        nbformat.write(notebook, path)
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "refresh"])
    parser.add_argument("notebooks", type=Path, nargs="*", default=sorted(HERE.glob("*.ipynb")))
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["LMEXPLAINER_CACHE"] = str(Path(folder, "cache"))
        action = check if arguments.action == "check" else refresh
        sys.exit(action(arguments.notebooks, Path(folder)))
