"""Make a finished run the bundled model: `python -m lmexplainer.bundled RUN`."""

import argparse
from pathlib import Path

from . import bundle

parser = argparse.ArgumentParser(description=bundle.__doc__)
parser.add_argument("run", type=Path)
bundle(parser.parse_args().run)
