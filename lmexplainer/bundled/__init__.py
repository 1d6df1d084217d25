"""The trained LMExplainer that ships inside the package. Its card is the README.md beside it."""

from pathlib import Path

BUNDLED = Path(__file__).parent
