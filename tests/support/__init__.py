"""What the tests, the contract suite and the benchmarks share."""
