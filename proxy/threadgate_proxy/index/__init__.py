"""The index: a copy of what lists need, in SQLite or PostgreSQL."""
