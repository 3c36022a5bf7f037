"""Gemini CLI's `stream-json` output."""

from flipwatch.agents.stream import StreamReader

TOOLS = {
    "shell": ("run_shell_command",),
    "write": ("write_file", "replace"),
    "read": ("read_file", "read_many_files"),
    "skill": ("activate_skill",),
    "spawn": ("invoke_agent",),
}


class GeminiReader(StreamReader):
    def read(self, event):
        return False
