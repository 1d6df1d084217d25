"""How nbval compares these notebooks. Cells with trained values are tagged `nbval-ignore-output`."""

import os

os.environ["TQDM_DISABLE"] = "1"  # progress bars differ from run to run


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        # stderr has warnings. HTML has pictures in it, and each output's plain text is still compared.
        collector.skip_compare += ("stderr", "text/html")
