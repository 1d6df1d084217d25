"""What every reader and writer of CSV and TSV here must agree on."""

from collections.abc import Sequence

DELIMITERS = "\t;,"


def delimiter_of(lines: Sequence[str]) -> str:
    """The first of tab, semicolon and comma to cut the most lines into three cells or more."""
    return max(DELIMITERS, key=lambda mark: sum(line.count(mark) >= 2 for line in lines))


def inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
