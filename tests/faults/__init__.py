"""A seeded run of users and faults on real processes: `python -m tests.faults --help`."""
