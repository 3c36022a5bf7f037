"""Playing one script, the main agent's or a child's, a step for each request."""

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import Fault, Spawn, Step
from flipwatch.model.usage import Usage
from flipwatch.scripted.binding import Binder
from flipwatch.scripted.exchange import Call, Reply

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
    ) -> None:
        self.name = name
        self.held = False
        """A child is held until its parent waits for it, so that the turns never vary."""
        self._values = values
        self._adopt = adopt
        self._replies = self._play(script)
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

    def _play(self, script: list[Step]) -> Iterator[Reply | Fault]:
        for step in script:
            if fault := step.fault:
                yield from repeat(fault, fault.times) if fault.times else repeat(fault)
                continue
            self._capture(step.capture)
            usage = Usage(**(step.usage.model_dump() if step.usage else DEFAULT_USAGE))
            if step.spawn:
                yield from self._spawn(step.spawn, usage)
            elif (action := self._bind(self._filled(step))) is not None:
                yield Reply(action, usage)

    def _bind(self, step: Step) -> str | Call | None:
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
        spawn = Spawn.model_validate(self._fill(spawn.model_dump(exclude={"script"})))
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
        return Step.model_validate(self._fill(step.model_dump(exclude={"capture"})))

    def _fill(self, value: Any) -> Any:
        """Other braces, and the shell's `${work}`, are left as they are."""
        if isinstance(value, str):
            return re.sub(r"(?<!\$)\{(\w+)\}", lambda m: self._values.get(m[1], m[0]), value)
        if isinstance(value, dict):
            return {key: self._fill(item) for key, item in value.items()}
        return [self._fill(item) for item in value] if isinstance(value, list) else value
