"""One trial, from its sandbox to its grades."""
