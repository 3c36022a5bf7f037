"""Plumbing that knows nothing of agents: text, files, JSON records and git."""
