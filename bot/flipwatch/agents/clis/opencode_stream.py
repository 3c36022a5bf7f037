from flipwatch.agents.stream import StreamReader

TOOLS = {
    "shell": ("bash",),
    "write": ("write", "edit", "apply_patch", "multiedit", "patch"),
    "read": ("read",),
    "skill": ("skill",),
    "spawn": ("task",),
}


class OpencodeReader(StreamReader):
    def read(self, event):
        return False
