"""Each stage timed beside a baseline in the same process. docs/performance.md has the figures."""
