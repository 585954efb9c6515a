"""Benchmarks and Monte Carlo studies. Their results are in docs/performance.md and docs/validation.md."""
