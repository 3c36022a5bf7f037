"""Codex's `exec --json` output."""

from flipwatch.agents.stream import StreamReader


class CodexReader(StreamReader):
    def read(self, event):
        return False
