"""How nbval compares these notebooks. Cells with trained values are tagged `nbval-ignore-output`."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        # stderr has progress bars. HTML has pictures in it, and each output's plain text is still compared.
        collector.skip_compare += ("stderr", "text/html")
