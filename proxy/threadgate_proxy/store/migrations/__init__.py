"""Alembic revisions, one for each format of the index. A released one never changes."""
