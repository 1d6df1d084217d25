"""Each stage timed beside a baseline in the same process. docs/results.md has the figures."""
