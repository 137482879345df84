"""The index: every query and migration."""
