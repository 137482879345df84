"""The proxy that stands in front of the Runtime."""
