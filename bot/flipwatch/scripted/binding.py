"""Turning a portable step into a call of a tool that the request offers."""

import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import RawTool, Spawn, Write
from flipwatch.scripted import tools
from flipwatch.scripted.exchange import Asked, Call, Json, Tool
from flipwatch.scripted.habits import UsualTools

_WAIT_MS = 600_000


@dataclass(frozen=True)
class Binder:
    asked: Asked
    usual_tools: UsualTools
    cwd: str | None
    """None for a subagent, which may work somewhere else."""

    def offered(self, test: Callable[[Tool], bool]) -> Tool | None:
        usual = {tool.name for tool in self.usual_tools.tools}
        fitting = [tool for tool in self.asked.tools if test(tool)]
        return min(fitting, key=lambda t: (t.name not in usual, bool(t.through)), default=None)

    def _offered_or_usual(self, test: Callable[[Tool], bool]) -> Tool | None:
        """A tool that was taken away is still tried, because the refusal is the finding."""
        return self.offered(test) or next(filter(test, self.usual_tools.tools), None)

    def say(self, text: str) -> str | Call:
        if not (tool := self.offered(tools.completes_task)):
            return text
        return Call(tool, tools.plain_arguments(tool, text))

    def shell(self, command: str) -> Call:
        tool = self._offered_or_usual(tools.runs_commands)
        assert tool, "every CLI has a usual shell tool"
        name = _name(tool, tools.COMMAND)
        as_words = tool.properties[name].get("type") == "array"
        return _call(tool, {name: ["bash", "-c", command] if as_words else command})

    def write(self, write: Write) -> Call:
        patcher = self.offered(tools.applies_patches)
        find = self.offered if patcher else self._offered_or_usual
        if tool := find(tools.writes_files):
            content = {_name(tool, tools.CONTENT): write.content}
            return _call(tool, self._path(tool, write.path) | content)
        lines = write.content.removesuffix("\n").split("\n") if write.content else []
        added = "".join(f"+{line}\n" for line in lines)
        patch = f"*** Begin Patch\n*** Add File: {write.path}\n{added}*** End Patch\n"
        if not patcher:
            # Codex keeps its patch tool from models that it does not know, as a shell command.
            return self.shell(f"apply_patch <<'END_OF_PATCH'\n{patch}END_OF_PATCH\n")
        return Call(patcher, patch if patcher.form == "text" else {patcher.required[0]: patch})

    def read(self, path: str) -> Call:
        if tool := self._offered_or_usual(tools.reads_files):
            return _call(tool, self._path(tool, path))
        return self.shell(f"cat -- {shlex.quote(path)}")

    def skill(self, name: str) -> Call | None:
        """Without a skill tool, read the file that the CLI listed. None if it listed none."""
        if tool := self._offered_or_usual(tools.loads_skills):
            return _call(tool, {_name(tool, tools.SKILL): name})
        text = "\n".join(self.asked.texts("system", "user"))
        listed = re.search(rf"(?:file|path): (.*/{re.escape(name)}/SKILL\.md)", text)
        if not listed:
            return None
        alias, _, rest = listed[1].partition("/")
        root = re.search(rf"`{re.escape(alias)}` = `(.+)`", text)
        return self.read(f"{root[1]}/{rest}" if root else listed[1])

    def search_for_spawn(self) -> Call | None:
        """Codex defers its subagent tools until the model searches for them."""
        search = self.offered(lambda tool: tool.form == "search")
        if not search or self.offered(tools.spawns_agents):
            return None
        return Call(search, {"query": "spawn_agent wait_agent"})

    def spawn(self, spawn: Spawn, prompt: str, task_name: str) -> Call:
        tool = self._offered_or_usual(tools.spawns_agents)
        assert tool, "every CLI has a usual spawn tool"
        arguments: Json = {_name(tool, tools.PROMPT): prompt}
        agent = tools.parameter(tool, tools.AGENT) or self.usual_tools.agent_argument
        if spawn.agent or agent in tool.required:
            arguments[agent] = spawn.agent or self.usual_tools.default_agent
        # The plain case everywhere: a child that starts afresh, and a parent that waits for it.
        plain = {
            tools.parameter(tool, tools.BACKGROUND): False,
            "fork_turns": "none",
            "task_name": task_name,
        }
        arguments |= {key: value for key, value in plain.items() if key and key in tool.properties}
        return _call(tool, arguments | spawn.args)

    @property
    def spawns_without_waiting(self) -> bool:
        return self.offered(tools.waits_for_agents) is not None

    def wait(self) -> Call | None:
        """Wait for the child just spawned, on a CLI whose spawn tool cannot."""
        if not (tool := self.offered(tools.waits_for_agents)):
            return None
        arguments: Json = {"timeout_ms": _WAIT_MS} if "timeout_ms" in tool.properties else {}
        receipt = "".join(self.asked.texts("result")[-1:])
        if not (child := re.search(r'"(?:agent_id|task_name)":\s*"([^"]+)"', receipt)):
            return None
        if targets := tools.parameter(tool, ("targets", "ids")):
            arguments[targets] = [child[1]]
        return Call(tool, arguments)

    def raw(self, raw: RawTool) -> Call:
        named = self.offered(lambda tool: raw.name in (tool.name, f"{tool.namespace}.{tool.name}"))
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
        name = _name(tool, tools.PATH)
        about = tool.properties[name].get("description", "").lower()
        if self.cwd and "absolute path" in about and "relative path" not in about:
            path = posixpath.normpath(posixpath.join(self.cwd, path))
        return {name: path}


def _name(tool: Tool, names: tuple[str, ...]) -> str:
    name = tools.parameter(tool, names)
    assert name, "the tool was chosen for having this argument"
    return name


def _call(tool: Tool, arguments: Json) -> Call:
    return Call(tool, tools.plain_arguments(tool) | arguments)
