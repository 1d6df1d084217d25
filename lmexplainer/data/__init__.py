"""Questions, the benchmarks and their downloads, and the bundled sample."""
