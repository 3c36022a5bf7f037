"""Who sent a request: the main agent, one of its children, or the CLI's own housekeeping."""

import json
from collections.abc import Mapping

from flipwatch.model.script import Step
from flipwatch.scripted.exchange import Asked, Call, Reply
from flipwatch.scripted.player import ScriptCursor, marker
from flipwatch.scripted.tools import plain_arguments, sample

_CHILD_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


class RequestRouter:
    def __init__(self, script: list[Step], values: dict[str, str], toolless: bool) -> None:
        self._values = values
        self._toolless = toolless
        self._children: list[ScriptCursor] = []
        self._unscripted: dict[int, ScriptCursor] = {}
        self._main_opening: int | None = None
        self.main = ScriptCursor(None, script, values, self._adopt)

    def _adopt(self, script: list[Step]) -> ScriptCursor:
        child = ScriptCursor(f"child-{len(self._children) + 1}", script, self._values, self._adopt)
        self._children.append(child)
        return child

    def next_prompt(self) -> None:
        self._main_opening = None

    def sender(self, asked: Asked, headers: Mapping[str, str]) -> ScriptCursor | None:
        """None for a side request."""
        flagged = any(name in headers for name in _CHILD_HEADERS)
        if _is_housekeeping(asked, headers) or not (asked.tools or flagged or self._toolless):
            return None
        if child := self._marked(asked, flagged):
            return child
        opening = _opening(asked)
        if self._main_opening is None and not flagged:
            self._main_opening = opening
        # A hook or a workflow can start an agent that no step asked for. It must take no step.
        afresh = self.main.begun and opening != self._main_opening and not asked.texts("model")
        if opening not in self._unscripted and (flagged or afresh):
            self._unscripted[opening] = self._adopt([])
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


def _is_housekeeping(asked: Asked, headers: Mapping[str, str]) -> bool:
    return (
        asked.forced_tool is not None
        or headers.get("x-grok-req-id", "").startswith("xai-turn-summary")
        # Claude Code 2.0 primes its subagents' prompt caches.
        or asked.texts("user")[-1:] == ["Warmup"]
    )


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
