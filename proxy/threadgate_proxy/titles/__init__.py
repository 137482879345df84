"""Writing titles: renames, model titles, and their copy in thread state."""
