"""A regression bot for coding agents."""
