"""Benchmarks: `make bench`. Each compares things side by side in one run."""
