from flipwatch.agents.stream import StreamReader

TOOLS = {
    "shell": ("run_terminal_command",),
    "write": ("write", "search_replace"),
    "read": ("read_file",),
    "spawn": ("spawn_subagent",),
}


class GrokReader(StreamReader):
    def read(self, event):
        return False
