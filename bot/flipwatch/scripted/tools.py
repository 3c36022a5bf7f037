"""Recognising a tool by the words of its name and by its schema, so that a rename is survived."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from flipwatch.model.transcript import ToolKind
from flipwatch.scripted.exchange import Json, Tool

# What each argument goes by, most likely first, without case or underscores.
COMMAND = ("command", "cmd", "commandline")
PATH = ("filepath", "path", "targetfile", "absolutepath", "file", "filename")
CONTENT = ("content", "contents", "filetext", "text")
SKILL = ("skill", "skillname", "name", "command")
PROMPT = ("prompt", "message", "task", "instructions")
AGENT = ("subagenttype", "agenttype", "agentname", "agent")
BACKGROUND = ("runinbackground", "background", "isbackground")

_SHELLS = {"bash", "sh", "shell", "terminal", "exec", "execute", "command"}
_AGENTS = {"agent", "subagent", "task"}
_STARTS = {"spawn", "invoke", "launch", "start", "run", "new", "delegate", "dispatch", "to"}


def _words(tool: Tool) -> set[str]:
    # A server's tool is never the CLI's own, whatever it is called.
    if "__" in tool.name or any(n.startswith("mcp_") for n in (tool.name, tool.namespace or "")):
        return set()
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", tool.name)}


def parameter(tool: Tool, names: Iterable[str]) -> str | None:
    """The tool's own spelling of the first of these arguments that it takes."""
    spellings = {name.lower().replace("_", ""): name for name in tool.properties}
    return next((spellings[name] for name in names if name in spellings), None)


def runs_commands(tool: Tool) -> bool:
    return bool(_words(tool) & _SHELLS and parameter(tool, COMMAND))


def writes_files(tool: Tool) -> bool:
    named = _words(tool) & {"write", "create", "save", "put"}
    return bool(named and parameter(tool, PATH) and parameter(tool, CONTENT))


def applies_patches(tool: Tool) -> bool:
    return "patch" in _words(tool) and (tool.form == "text" or len(tool.required) == 1)


def _edits_files(tool: Tool) -> bool:
    return bool(_words(tool) & {"edit", "replace"} and parameter(tool, (*PATH, "notebookpath")))


def reads_files(tool: Tool) -> bool:
    words = _words(tool) - {"file", "text"}
    return bool(words and words <= {"read", "view", "open", "cat"} and parameter(tool, PATH))


def loads_skills(tool: Tool) -> bool:
    return bool("skill" in _words(tool) and parameter(tool, SKILL))


def spawns_agents(tool: Tool) -> bool:
    words = _words(tool) - _STARTS
    return bool(words and words <= _AGENTS and parameter(tool, PROMPT))


def waits_for_agents(tool: Tool) -> bool:
    return "wait" in _words(tool) and bool(_words(tool) & _AGENTS)


def completes_task(tool: Tool) -> bool:
    return _words(tool) == {"complete", "task"}


_KINDS: dict[ToolKind, tuple[Callable[[Tool], bool], ...]] = {
    "shell": (runs_commands,),
    "write": (writes_files, applies_patches, _edits_files),
    "read": (reads_files,),
    "skill": (loads_skills,),
    "spawn": (spawns_agents,),
}


def kind_of(tool: Tool) -> ToolKind:
    return next((kind for kind, tests in _KINDS.items() if any(t(tool) for t in tests)), "other")


def plain_arguments(tool: Tool, text: str = "probe") -> Json:
    arguments: Json = sample(tool.parameters | {"type": "object"}, text)
    return arguments


def sample(schema: Json, text: str = "probe") -> Any:
    """The plainest value that fits a schema, for arguments that a step does not care about."""
    if choices := schema.get("enum"):
        return choices[0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return sample(options[0], text)
    kind = schema.get("type") or ("object" if "properties" in schema else "string")
    kind = (kind[0] if isinstance(kind, list) else kind).lower()
    if kind == "object":
        shapes = schema.get("properties") or {}
        return {name: sample(shapes.get(name, {}), text) for name in schema.get("required") or []}
    if kind in ("integer", "number"):
        return schema.get("minimum", 1)
    return {"boolean": False, "array": [], "null": None}.get(kind, text)
