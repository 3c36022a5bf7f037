"""What each CLI usually calls its tools. A model tries these when they have been taken away."""

from dataclasses import dataclass

from flipwatch.model.script import Wire
from flipwatch.scripted.exchange import Tool


@dataclass(frozen=True)
class UsualTools:
    wire: Wire
    tools: tuple[Tool, ...]
    agent_argument: str
    """Names the kind of subagent. Some CLIs honour it and leave it out of the schema."""
    default_agent: str


def _tool(name: str, *arguments: str) -> Tool:
    return Tool(name, {"properties": {each: {} for each in arguments}, "required": list(arguments)})


# Keyed by a word of the CLI's User-Agent header.
USUAL_TOOLS = {
    "claude": UsualTools(
        "anthropic",
        (
            _tool("Bash", "command"),
            _tool("Write", "file_path", "content"),
            _tool("Read", "file_path"),
            _tool("Skill", "skill"),
            _tool("Agent", "prompt", "description"),
        ),
        "subagent_type",
        "general-purpose",
    ),
    "codex": UsualTools(
        "openai-responses",
        (_tool("exec_command", "cmd"), _tool("spawn_agent", "message", "task_name")),
        "agent_type",
        "default",
    ),
    "gemini": UsualTools(
        "gemini",
        (
            _tool("run_shell_command", "command"),
            _tool("write_file", "file_path", "content"),
            _tool("read_file", "file_path"),
            _tool("activate_skill", "name"),
            _tool("invoke_agent", "prompt", "agent_name"),
        ),
        "agent_name",
        "generalist",
    ),
    "opencode": UsualTools(
        "openai-chat",
        (
            _tool("bash", "command"),
            _tool("write", "filePath", "content"),
            _tool("read", "filePath"),
            _tool("skill", "name"),
            _tool("task", "prompt", "description", "subagent_type"),
        ),
        "subagent_type",
        "general",
    ),
    "grok": UsualTools(
        "openai-chat",
        (
            _tool("run_terminal_command", "command", "description"),
            _tool("write", "file_path", "content"),
            _tool("read_file", "target_file"),
            _tool("spawn_subagent", "prompt", "description"),
        ),
        "subagent_type",
        "general-purpose",
    ),
}


def usual_tools_for(wire: Wire, user_agent: str, offered: list[Tool]) -> UsualTools:
    """Go by the CLI's name; for a fork, by the tools that it still offers, then by its protocol."""
    names = {tool.name for tool in offered}

    def likeness(cli: str) -> tuple[bool, int, bool]:
        shared = sum(tool.name in names for tool in USUAL_TOOLS[cli].tools)
        return cli in user_agent.lower(), shared, USUAL_TOOLS[cli].wire == wire

    return USUAL_TOOLS[max(USUAL_TOOLS, key=likeness)]
