"""Agents: a prompt goes in, and a transcript comes out."""
