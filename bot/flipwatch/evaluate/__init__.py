"""Scores work that was already recorded. It runs no agent."""
