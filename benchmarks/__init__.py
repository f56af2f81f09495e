"""Benchmarks. Each compares within one run; docs/benchmarks.md has the figures."""
