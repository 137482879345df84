"""Keeping the index a true copy of the Runtime."""
