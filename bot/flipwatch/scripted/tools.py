"""Turns a portable step into a call. Tools are known by name and schema, to survive a rename."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import Any

from flipwatch.agents.adapter import Adapter, UsualTools
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import Edit, McpCall, RawTool, Spawn, Write
from flipwatch.model.transcript import ToolKind
from flipwatch.model.trial import Wire
from flipwatch.scripted.exchange import Asked, Call, Json, Tool

# What each argument goes by, most likely first, without case or underscores.
COMMAND = ("command", "cmd", "commandline")
PATH = ("filepath", "path", "targetfile", "absolutepath", "file", "filename")
CONTENT = ("content", "contents", "filetext", "text")
OLD = ("oldstring", "oldstr", "oldtext", "search")
NEW = ("newstring", "newstr", "newtext", "replace")
SKILL = ("skill", "skillname", "name", "command")
PROMPT = ("prompt", "message", "task", "instructions")
AGENT = ("subagenttype", "agenttype", "agentname", "agent")
BACKGROUND = ("runinbackground", "background", "isbackground")

_SHELLS = {"bash", "sh", "shell", "terminal", "exec", "execute", "command"}
_AGENTS = {"agent", "subagent", "task"}
_STARTS = {"spawn", "invoke", "launch", "start", "run", "new", "delegate", "dispatch", "to"}

_WAIT_MS = 600_000


def _words(tool: Tool) -> frozenset[str]:
    return _words_of(tool.name, tool.namespace or "")


@lru_cache(maxsize=1024)  # Each request offers the same tools again.
def _words_of(name: str, namespace: str) -> frozenset[str]:
    # A server's tool is never the CLI's own, whatever it is called.
    if "__" in name or name.startswith("mcp_") or namespace.startswith("mcp_"):
        return frozenset()
    return frozenset(map(str.lower, re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)))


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


def replaces_text(tool: Tool) -> bool:
    return bool(_edits_files(tool) and all(parameter(tool, each) for each in (PATH, OLD, NEW)))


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


def usual_tools_for(
    clis: Mapping[str, Adapter],
    wire: Wire,
    user_agent: str,
    offered: list[Tool],
    expected: str | None,
) -> UsualTools:
    """Go by the CLI's name; for a fork, by the tools that it still offers, then by its protocol."""
    known = {name: cli.usual_tools for name, cli in clis.items() if cli.usual_tools}
    names = {tool.name for tool in offered}

    def likeness(cli: str) -> tuple[int, ...]:
        return (
            cli in user_agent.lower(),
            len(names & known[cli].tools.keys()),
            known[cli].wire == wire,
            cli == expected,
            len(known[cli].tools),
        )

    return known[max(known, key=likeness)]


def _tool(name: str, arguments: tuple[str, ...]) -> Tool:
    return Tool(name, {"properties": {each: {} for each in arguments}, "required": list(arguments)})


@dataclass(frozen=True)
class Binder:
    asked: Asked
    usual_tools: UsualTools
    cwd: str | None
    """None for a subagent, which may work somewhere else."""

    def offered(self, test: Callable[[Tool], bool]) -> Tool | None:
        usual = self.usual_tools.tools
        fitting = [tool for tool in self.asked.tools if test(tool)]
        return min(fitting, key=lambda t: (t.name not in usual, bool(t.through)), default=None)

    def _offered_or_usual(self, test: Callable[[Tool], bool]) -> Tool | None:
        """A tool that was taken away is still tried, because the refusal is the finding."""
        usual = starmap(_tool, self.usual_tools.tools.items())
        return self.offered(test) or next(filter(test, usual), None)

    def say(self, text: str) -> str | Call:
        if not (tool := self.offered(completes_task)):
            return text
        return Call(tool, plain_arguments(tool, text))

    def shell(self, command: str) -> Call:
        tool = self._offered_or_usual(runs_commands)
        assert tool, "every CLI has a usual shell tool"
        name = _name(tool, COMMAND)
        as_words = tool.properties[name].get("type") == "array"
        return _call(tool, {name: ["bash", "-c", command] if as_words else command})

    def write(self, write: Write) -> Call:
        patcher = self.offered(applies_patches)
        find = self.offered if patcher else self._offered_or_usual
        if tool := find(writes_files):
            content = {_name(tool, CONTENT): write.content}
            return _call(tool, self._path(tool, write.path) | content)
        patch = self._patch(f"*** Add File: {write.path}\n{_marked('+', write.content)}")
        redirect = f"printf %s {shlex.quote(write.content)} > {shlex.quote(write.path)}"
        return patch or self.shell(redirect)

    def edit(self, edit: Edit) -> Call:
        find = self.offered if self.offered(applies_patches) else self._offered_or_usual
        if tool := find(replaces_text):
            texts = {_name(tool, OLD): edit.old, _name(tool, NEW): edit.new}
            return _call(tool, self._path(tool, edit.path) | texts)
        hunk = f"@@\n{_marked('-', edit.old)}{_marked('+', edit.new)}"
        if patch := self._patch(f"*** Update File: {edit.path}\n{hunk}"):
            return patch
        raise NotJudged(ErrorKind.SCRIPT, "the CLI has no tool that edits a file; use `write`")

    def _patch(self, change: str) -> Call | None:
        patch = f"*** Begin Patch\n{change}*** End Patch\n"
        if patcher := self.offered(applies_patches):
            return Call(patcher, patch if patcher.form == "text" else {patcher.required[0]: patch})
        if command := self.usual_tools.patch_command:
            return self.shell(f"{command} <<'END_OF_PATCH'\n{patch}END_OF_PATCH\n")
        return None

    def mcp(self, call: McpCall) -> Call:
        """A deferred tool is only named in the text, and is called all the same."""
        server = re.sub(r"[^A-Za-z0-9]", ".", call.server)
        wanted = re.escape(call.tool) if call.tool else r"[\w-]+"
        text = "\n".join(self.asked.texts("system", "user"))
        for owner in ("", r"plugin_[\w-]+_"):  # A plugin's server may have the same name.
            for tool in self.asked.tools:
                if re.fullmatch(rf"(mcp_+{owner})?{server}[_.]+{wanted}", _full_name(tool)):
                    return Call(tool, plain_arguments(tool) | call.args)
            if named := re.search(rf"\bmcp__{owner}{server}__{wanted}(?![\w-])", text):
                return Call(Tool(named[0]), call.args)
        own = self.usual_tools.mcp_tool.format(server=server, tool=wanted)
        if fitting := self.offered(lambda each: bool(re.fullmatch(own, each.name))):
            return Call(fitting, plain_arguments(fitting) | call.args)
        usual = self.usual_tools.mcp_tool.format(server=call.server, tool=call.tool or "any")
        return Call(Tool(usual), call.args)

    def read(self, path: str) -> Call:
        if tool := self._offered_or_usual(reads_files):
            return _call(tool, self._path(tool, path))
        return self.shell(f"cat -- {shlex.quote(path)}")

    def skill(self, name: str) -> Call | None:
        """Without a skill tool, read the file that the CLI listed. None if it listed none."""
        if tool := self._offered_or_usual(loads_skills):
            return _call(tool, {_name(tool, SKILL): name})
        text = "\n".join(self.asked.texts("system", "user"))
        listed = re.search(rf"(?:file|path): (.*/{re.escape(name)}/SKILL\.md)", text)
        if not listed:
            return None
        alias, _, rest = listed[1].partition("/")
        root = re.search(rf"`{re.escape(alias)}` = `(.+)`", text)
        return self.read(f"{root[1]}/{rest}" if root else listed[1])

    def search_for_spawn(self) -> Call | None:
        """A CLI may defer its subagent tools until the model searches for them."""
        search = self.offered(lambda tool: tool.form == "search")
        if not search or self.offered(spawns_agents):
            return None
        return Call(search, {"query": "spawn_agent wait_agent"})

    def spawn(self, spawn: Spawn, prompt: str, task_name: str) -> Call:
        tool = self._offered_or_usual(spawns_agents)
        assert tool, "every CLI has a usual spawn tool"
        arguments: Json = {_name(tool, PROMPT): prompt}
        agent = parameter(tool, AGENT) or self.usual_tools.agent_argument
        # The schema of a deferred tool is not known, and may require it.
        if spawn.agent or agent in tool.required or tool not in self.asked.tools:
            arguments[agent] = spawn.agent or self.usual_tools.default_agent
        # The plain case everywhere: a child that starts afresh, and a parent that waits for it.
        plain = {
            parameter(tool, BACKGROUND): False,
            "fork_turns": "none",
            "task_name": task_name,
        }
        if "oneOf" in tool.properties.get("fork_turns", {}):
            del plain["fork_turns"]  # Where its values are listed, none is for a fresh start.
        arguments |= {key: value for key, value in plain.items() if key and key in tool.properties}
        return _call(tool, arguments | spawn.args)

    @property
    def spawns_without_waiting(self) -> bool:
        return self.offered(waits_for_agents) is not None

    def wait(self) -> Call | None:
        """Wait for the child just spawned, on a CLI whose spawn tool cannot."""
        if not (tool := self.offered(waits_for_agents)):
            return None
        arguments: Json = {"timeout_ms": _WAIT_MS} if "timeout_ms" in tool.properties else {}
        receipt = "".join(self.asked.texts("result")[-1:])
        if not (child := re.search(r'"(?:agent_id|task_name)":\s*"([^"]+)"', receipt)):
            return None
        if targets := parameter(tool, ("targets", "ids")):
            arguments[targets] = [child[1]]
        return Call(tool, arguments)

    def raw(self, raw: RawTool) -> Call:
        named = self.offered(lambda tool: raw.name in (tool.name, _full_name(tool)))
        tool = named or Tool(raw.name)
        if tool.form == "hosted":
            reason = f"`{raw.name}` is run by the provider, so a script cannot call it"
            raise NotJudged(ErrorKind.SCRIPT, reason)
        if tool.form != "text":
            return Call(tool, raw.args)
        if not isinstance(text := raw.args.get("input"), str):
            reason = f"`{raw.name}` takes free text; give it as `args: {{input: ...}}`"
            raise NotJudged(ErrorKind.SCRIPT, reason)
        return Call(tool, text)

    def _path(self, tool: Tool, path: str) -> Json:
        name = _name(tool, PATH)
        about = tool.properties[name].get("description", "").lower()
        takes_relative = re.search(r"relative path(?!s are not)", about)
        if self.cwd and "absolute path" in about and not takes_relative:
            path = posixpath.normpath(posixpath.join(self.cwd, path))
        return {name: path}


def _full_name(tool: Tool) -> str:
    return f"{tool.namespace}.{tool.name}" if tool.namespace else tool.name


def _marked(sign: str, text: str) -> str:
    """Lines of a patch."""
    return "".join(f"{sign}{line}\n" for line in text.removesuffix("\n").split("\n") if text)


def _name(tool: Tool, names: tuple[str, ...]) -> str:
    name = parameter(tool, names)
    assert name, "the tool was chosen for having this argument"
    return name


def _call(tool: Tool, arguments: Json) -> Call:
    return Call(tool, plain_arguments(tool) | arguments)
