"""Reaching GitHub: its REST API and its git server."""
