"""Plays a script, a step for each request, to the main agent and to each of its children."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import repeat, takewhile

from flipwatch.agents.adapter import Adapter
from flipwatch.agents.agent import fill_all
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import Fault, Spawn, Step
from flipwatch.model.transcript import Usage
from flipwatch.scripted.exchange import Asked, Call, Reply
from flipwatch.scripted.tools import Binder, plain_arguments, sample

FINAL_WORD = "Done."
# Only the token classes that every protocol has, so that the total is the same on every CLI.
DEFAULT_USAGE = {"input": 1000, "cache_read": 200, "output": 40}


def marker(name: str) -> str:
    """Ends a child's prompt, which is how its requests are told from its parent's."""
    return f"[flipwatch {name}]"


class ScriptCursor:
    _binder: Binder
    """For the request being answered. The script's generators read it afresh after each yield."""

    def __init__(
        self,
        name: str | None,
        script: list[Step],
        values: dict[str, str],
        adopt: "Callable[[list[Step]], ScriptCursor]",
        expect_fork: Callable[[list[Step]], None],
    ) -> None:
        self.name = name
        self.held = False
        """A child is held until its parent waits for it, so that the turns never vary."""
        self._values = values
        self._adopt = adopt
        self._expect_fork = expect_fork
        self._script = script
        self._begun = 0
        self._replies = self._play()
        self._last: tuple[object, Reply] | None = None

    @property
    def begun(self) -> bool:
        return self._last is not None

    def answer(self, binder: Binder, conversation: object) -> Reply | Fault:
        """A retry holds the same conversation as the request before, and gets the same reply."""
        if self._last and self._last[0] == conversation:
            return self._last[1]
        self._binder = binder
        reply = next(self._replies, None) or Reply(binder.say(FINAL_WORD), Usage(**DEFAULT_USAGE))
        if isinstance(reply, Reply):
            self._last = (conversation, reply)
        return reply

    def next_message(self) -> None:
        """Go to the user's next step, past any that the CLI did not ask for."""
        while self._begun < len(self._script) and not self._script[self._begun].message:
            self._begun += 1
        if self._begun < len(self._script) and (fork := self._script[self._begun].fork):
            self._expect_fork(fork)
        self._begun += 1
        self._replies = self._play()

    def _play(self) -> Iterator[Reply | Fault]:
        for step in takewhile(lambda each: not each.message, self._script[self._begun :]):
            self._begun += 1
            if fault := step.fault:
                yield from repeat(fault, fault.times) if fault.times else repeat(fault)
                continue
            self._capture(step.capture)
            usage = Usage(**(step.usage.model_dump() if step.usage else DEFAULT_USAGE))
            if step.fork:
                self._expect_fork(step.fork)
            if step.spawn:
                yield from self._spawn(step.spawn, usage)
            elif (action := self._bind(self._filled(step))) is not None:
                yield Reply(action, usage)

    def _bind(self, step: Step) -> str | Call | tuple[Call, ...] | None:
        if step.calls:
            bound = map(self._bind, step.calls)
            return tuple(call for call in bound if isinstance(call, Call)) or None
        if step.edit:
            return self._binder.edit(step.edit)
        if step.mcp:
            return self._binder.mcp(step.mcp)
        if step.shell is not None:
            return self._binder.shell(step.shell)
        if step.write:
            return self._binder.write(step.write)
        if step.read is not None:
            return self._binder.read(step.read)
        if step.skill is not None:
            return self._binder.skill(step.skill)
        if step.tool:
            return self._binder.raw(step.tool)
        return self._binder.say(step.say or "")

    def _spawn(self, spawn: Spawn, usage: Usage) -> Iterator[Reply]:
        """Searching and waiting report no tokens, so the step costs the same on every CLI."""
        if search := self._binder.search_for_spawn():
            yield Reply(search)
        child = self._adopt(spawn.script)
        assert child.name
        spawn = Spawn.model_validate(fill_all(spawn.model_dump(exclude={"script"}), self._values))
        child.held = self._binder.spawns_without_waiting
        prompt = f"{spawn.prompt}\n\n{marker(child.name)}"
        yield Reply(self._binder.spawn(spawn, prompt, child.name.replace("-", "_")), usage)
        child.held = False
        if wait := self._binder.wait():
            yield Reply(wait)

    def _capture(self, patterns: dict[str, str]) -> None:
        results = "\n".join(self._binder.asked.texts("result"))
        for name, pattern in patterns.items():
            if not (found := list(re.finditer(pattern, results))):
                reason = f"no tool result matches `{pattern}`, which was to give `{{{name}}}`"
                raise NotJudged(ErrorKind.SCRIPT, reason)
            self._values[name] = found[-1][1 if found[-1].re.groups else 0] or ""

    def _filled(self, step: Step) -> Step:
        return Step.model_validate(
            fill_all(step.model_dump(exclude={"capture", "fork"}), self._values)
        )


class RequestRouter:
    def __init__(self, script: list[Step], values: dict[str, str], toolless: bool) -> None:
        self._values = values
        self._toolless = toolless
        self._children: list[ScriptCursor] = []
        self._unscripted: dict[int, ScriptCursor] = {}
        self._main_opening: int | None = None
        self.forks: list[list[Step]] = []
        """Scripts for agents that the CLI starts by itself, so that no prompt can mark them."""
        self.main = ScriptCursor(None, script, values, self._adopt, self.forks.append)

    def _adopt(self, script: list[Step]) -> ScriptCursor:
        name = f"child-{len(self._children) + 1}"
        child = ScriptCursor(name, script, self._values, self._adopt, self.forks.append)
        self._children.append(child)
        return child

    def next_prompt(self) -> None:
        self._main_opening = None

    def sender(
        self, asked: Asked, headers: Mapping[str, str], clis: Collection[Adapter]
    ) -> ScriptCursor | None:
        """None for a side request. `clis` are those that may have sent it."""
        flagged = any(cli.child_header in headers for cli in clis)
        if _is_housekeeping(asked, headers, clis) or not (asked.tools or flagged or self._toolless):
            if asked.texts("model"):  # a summary of the conversation may now take its place
                self._main_opening = None
            return None
        if child := self._marked(asked, flagged):
            return child
        opening = _opening(asked)
        # Without a header, a fork at the start of a user's message would pass for the main agent.
        forked = bool(self.forks) and not asked.texts("model")
        if self._main_opening is None and not (flagged or forked or opening in self._unscripted):
            self._main_opening = opening
        # A hook or a workflow can start an agent that no step asked for. It must take no step.
        afresh = self.main.begun and opening != self._main_opening and not asked.texts("model")
        if opening not in self._unscripted and (flagged or afresh):
            self._unscripted[opening] = self._adopt(self.forks.pop() if self.forks else [])
        return self._unscripted.get(opening, self.main)

    def _marked(self, asked: Asked, flagged: bool) -> ScriptCursor | None:
        """The newest child whose marker was put to this agent.

        A parent may be shown its child's prompt again, but it also holds the call that it made.
        So does a child that inherits its parent's turns, which only a header gives away.
        """
        told, said = "\n".join(asked.texts("user")), "\n".join(asked.texts("model"))
        for child in reversed(self._children):
            mark = marker(child.name or "")
            if mark in told and (flagged or mark not in said):
                return child
        return None


def _is_housekeeping(asked: Asked, headers: Mapping[str, str], clis: Collection[Adapter]) -> bool:
    last = "".join(asked.texts("user")[-1:])
    tests = filter(None, (cli.is_housekeeping for cli in clis))
    return asked.forced_tool is not None or any(test(headers, last) for test in tests)


def _opening(asked: Asked) -> int:
    """Stands for what was said before the model's first turn."""
    roles = [message.role for message in asked.messages]
    before = asked.messages[: roles.index("model")] if "model" in roles else asked.messages
    return hash(tuple(message.text for message in before if message.role == "user"))


def side_reply(asked: Asked) -> Reply:
    """Anything of the shape asked for. It reports no tokens, so totals are the script's alone."""
    if tool := next((tool for tool in asked.tools if tool.name == asked.forced_tool), None):
        return Reply(Call(tool, plain_arguments(tool)))
    return Reply(json.dumps(sample(asked.reply_schema)) if asked.reply_schema else "Probe")
