"""Lists, answered from the index."""
