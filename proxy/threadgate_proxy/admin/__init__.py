"""The operator's commands, other than `serve` and `token`."""
