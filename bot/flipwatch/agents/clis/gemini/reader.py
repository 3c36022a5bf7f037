"""Gemini CLI's `stream-json` output and session files."""

import re

from flipwatch.agents.adapter import (
    Tools,
)
from flipwatch.agents.events import Event, one_line
from flipwatch.agents.faults import Cause, Faults, wait_in_words
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import StreamReader, adopt_turns, insert_child_turns
from flipwatch.model.errors import ErrorKind
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("run_shell_command",),
    "write": ("write_file", "replace"),
    "read": ("read_file", "read_many_files"),
    "skill": ("activate_skill",),
    "spawn": ("invoke_agent",),
}
FAULTS: Faults = {
    Cause.REFUSED: ("response was blocked due to",),
    Cause.DAILY_QUOTA: ("exhausted your daily quota",),
    Cause.BAD_KEY: ("set an Auth method", r"must specify the \w+_API_KEY"),
    Cause.THROTTLED: (r"exceeded your current quota(?!.*(limit: 0\b|per.?day))",),
}
# It exits with the HTTP status, of which the system keeps the low byte.
_STATUS_BY_EXIT = {status % 256: status for status in (401, 403, 404, 429, 500, 502, 503, 504)}
_COMMAND_FAILED = re.compile(r"^(Exit Code|Command exited with code): [1-9]", re.MULTILINE)
_COMMAND_ENDED = re.compile(r"^Process Group PGID: ", re.MULTILINE)
_KILLED = re.compile(r"^Signal: \w", re.MULTILINE)
_BY_HOOK = "Tool execution blocked"
_BY_RULE = re.compile(r"Tool execution denied by policy|Tool \S+ not found|.*ignore patterns")
_OUTSIDE = "Path not in workspace"


class GeminiReader(StreamReader):
    tools = TOOLS
    faults = FAULTS
    session_files = ".gemini/tmp/*/chats/**/*.jsonl"

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._open: Turn | None = None
        self._last_error = ""

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return event.text("type") == "init" and "session_id" in event.data

    def read(self, event: Event) -> bool:
        match event.text("type"):
            case "init":
                self.transcript.session_id = event.text("session_id") or None
                model = event.text("model")
                self.model = None if model.startswith("auto") else model or self.model
            case "message":
                if event.text("role") == "assistant":
                    self.add_text(self._turn(), event.text("content"))
            case "tool_use":
                name = event.text("tool_name")
                self.add_call(self._turn(), event.text("tool_id"), name, event["parameters"])
            case "tool_result":
                output = event.text("output") or event["error"].text("message")
                self._settle(event.text("tool_id"), output, event.text("status"))
                self._open = None
            case "error":
                self.note(f"Gemini CLI warned: {one_line(event.text('message'))}")
                if event.text("severity") == "error":
                    self._last_error = event.text("message")
                self._open = None
            case "result":
                self._result(event)
            case _:
                return False
        return True

    def hear(self, line: str) -> bool:
        if line.startswith("YOLO mode is enabled"):
            self.transcript.permission_mode = "yolo"
        if re.match(r"Attempt \d+ failed", line):
            self.retry(line)
        elif self.waiting_on and line.startswith("Suggested retry"):
            self.waiting_on.retry_after = wait_in_words(line)
        return self.is_over()

    def exited(self, code: int | None) -> None:
        if self.failure and self.failure.kind == ErrorKind.CRASHED and code in _STATUS_BY_EXIT:
            self.fail(self.failure.message, _STATUS_BY_EXIT[code])

    def finish(self) -> Transcript:
        for call in self.transcript.tool_calls:
            self._tell_permission(call)
        return super().finish()

    def _tell_permission(self, call: ToolCall) -> None:
        """Headless, it refuses what it would ask in the words of a denial. `yolo` does not ask."""
        text = call.result or ""
        if call.result is not None and (not call.failed or _COMMAND_FAILED.search(text)):
            call.permission = "allowed"
        elif text.startswith(_BY_HOOK):
            call.permission, call.held_by = "blocked", "hook"
        elif _OUTSIDE in text:
            call.permission = "blocked"
        elif self.transcript.permission_mode and call.kind != "other" and _BY_RULE.match(text):
            call.permission, call.held_by = "blocked", "rule"

    def _turn(self) -> Turn:
        self.stop_waiting()
        self._open = self._open or self.new_turn()
        return self._open

    def _settle(self, call_id: str, output: str, status: str, *, shown: bool = False) -> None:
        """The stream says `success` whatever a command's status. Only the session file has it."""
        shell = call_id in self.calls and self.calls[call_id].kind == "shell"
        failed = status != "success" or bool(shell and _COMMAND_FAILED.search(output))
        self.add_result(call_id, output, failed=failed, exit_shown=shown)

    def _result(self, event: Event) -> None:
        stats, error = event["stats"], event["error"]
        for model, counts in stats["models"].members():
            # Reasoning shows only in the total.
            prompt, output = counts.count("input_tokens"), counts.count("output_tokens")
            thoughts = max(0, counts.count("total_tokens") - prompt - output)
            self.add_usage(model, _usage(prompt, counts.count("cached"), output, thoughts))
        used = self.transcript.usage_by_model
        busiest = max(used, key=lambda model: used[model].total, default=None)
        for turn in self.transcript.turns:
            turn.model = self.model if self.model in used else busiest
        self.transcript.seconds = stats.count("duration_ms") / 1000
        if stats.count("tool_calls") and not self.calls:
            self.confusion = "it counts tool calls that it does not show"
        if error.text("type") == "FatalTurnLimitedError":
            self.out_of_turns = True
        elif event.text("status") == "success":
            self.concluded = True
        else:
            status = re.search(r"API Error:.*?\b([45]\d\d)\b", error.text("message"))
            self.fail(error.text("message") or self._last_error, int(status[1]) if status else None)

    def recover(self, sessions: Sessions) -> None:
        chats = [(path, self._turns_of(entries), entries) for path, entries in sessions.added()]
        for path, turns, _ in chats:
            if path.parent.name == "chats":
                adopt_turns(self.transcript, turns)
        children = [chat for chat in chats if chat[0].parent.name != "chats"]
        spawns = (c for c in self.transcript.tool_calls if c.kind == "spawn" and not c.failed)
        for path, turns, _ in sorted(children, key=lambda chat: chat[2][0].text("startTime")):
            call = next(spawns, None)
            self.subagent(path.stem, Event(call.arguments).text("agent_name") if call else "")
            insert_child_turns(self.transcript, path.stem, turns, call)

    def _turns_of(self, entries: list[Event]) -> list[Turn]:
        # A message is written again each time that it changes.
        replies = {entry.text("id"): entry for entry in entries if entry.text("type") == "gemini"}
        chat = GeminiReader()
        for reply in replies.values():
            if not (tokens := reply["tokens"]):
                continue
            counts = (tokens.count(name) for name in ("input", "cached", "output", "thoughts"))
            turn = chat.new_turn(model=reply.text("model") or None, usage=_usage(*counts))
            chat.add_text(turn, reply.content("content"))
            for call in reply.each("toolCalls"):
                chat.add_call(turn, call.text("id"), call.text("name"), call["args"])
                for part in call.each("result")[:1]:
                    response = part["functionResponse"]["response"]
                    output = response.text("output") or response.text("error")
                    shown = bool(_COMMAND_ENDED.search(output) and not _KILLED.search(output))
                    chat._settle(call.text("id"), output, call.text("status"), shown=shown)
        return chat.transcript.turns


def _usage(prompt: int, cached: int, output: int, thoughts: int) -> Usage:
    fresh = max(0, prompt - cached)
    return Usage(input=fresh, cache_read=cached, output=output, reasoning=thoughts)
