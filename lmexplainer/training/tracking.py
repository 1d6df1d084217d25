"""`log_with`: a run's curves go to TensorBoard, Weights & Biases or MLflow, through Accelerate."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from accelerate.tracking import GeneralTracker, MLflowTracker, TensorBoardTracker, WandBTracker

from ..config import Config

_PROJECT = "lmexplainer"


def require_tracker(name: str) -> None:
    if name and find_spec(name) is None:
        raise ValueError(f"log_with={name!r} needs that library. Install it with: pip install {name}")


@contextmanager
def tracking(config: Config, run_folder: Path) -> Iterator[GeneralTracker]:
    """A tracker whose `log(values, step)` works in the main process, and does nothing in the others."""
    if config.log_with == "tensorboard":
        tracker = TensorBoardTracker(run_folder.name, Path(config.output_dir).expanduser() / "logs")
    elif config.log_with == "wandb":
        tracker = WandBTracker(_PROJECT, name=run_folder.name)
    elif config.log_with == "mlflow":
        tracker = MLflowTracker(_PROJECT, run_name=run_folder.name)
    else:
        tracker = GeneralTracker(_blank=True)  # logs nothing
    tracker.start()
    try:
        tracker.store_init_configuration(dict(vars(config.without_folders())))
        yield tracker
    finally:
        tracker.finish()
