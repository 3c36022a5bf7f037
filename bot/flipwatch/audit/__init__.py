"""The audit: what the real CLI does with a repository's whole setup, as facts to watch."""
