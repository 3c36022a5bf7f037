"""Codex's session files and its `exec --json` output."""

import re
import shlex
from pathlib import Path
from typing import Self

from flipwatch.agents.adapter import (
    Tools,
)
from flipwatch.agents.events import Event, one_line
from flipwatch.agents.faults import Cause, Faults
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import PATCHED_FILE, StreamReader, adopt_turns, insert_child_turns
from flipwatch.model.transcript import Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("exec_command", "shell_command", "shell"),
    "write": ("apply_patch",),
    "spawn": ("spawn_agent",),
}
FAULTS: Faults = {
    Cause.TOO_LONG: ("ran out of room in the model's context window",),
    Cause.REFUSED: ("flagged for possible",),
    Cause.NO_CREDIT: (r"Quota exceeded\. Check your plan", "out of credits", "hit your spend cap"),
    Cause.USAGE_LIMIT: ("hit your usage limit",),
    Cause.BAD_KEY: (
        "missing environment variable",
        "token could not be refreshed",
        "To use Codex with your ChatGPT plan",
    ),
    Cause.DOWN: ("model is at capacity", "capacity is unavailable"),
}
_THREAD_ID_LENGTH = 36
_SUCCESS = re.compile(r"exit(ed with)?[ _]code\W+0\b|running with session|^Success", re.I | re.M)
# The first of these is Codex's own. A later one is part of what the command printed.
_STATUS = re.compile(r"exit(?:ed with)?[ _]code\W+(\d+)|running with session", re.I)

_THREAD = "thread"
_NO_CALL = ("reasoning", "todo_list")


def codex_usage(usage: Event) -> Usage:
    return Usage.from_totals(
        cached_in_input=True,
        input=usage.count("input_tokens"),
        cache_read=usage.count("cached_input_tokens"),
        cache_write=usage.count("cache_write_input_tokens"),
        output=usage.count("output_tokens"),
        reasoning=usage.count("reasoning_output_tokens"),
    )


def exited_well(item: Event) -> bool:
    return item.data.get("exit_code") == 0


def unwrapped(command: str) -> str:
    """The model's own command, out of the `bash -lc '...'` that Codex runs it in."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else command


class Rollout(StreamReader):
    tools = TOOLS

    def __init__(self, thread: str) -> None:
        super().__init__()
        self.thread = thread
        self.role = ""
        self._open: Turn | None = None
        self._settled: set[str] = set()

    @staticmethod
    def thread_of(path: Path) -> str:
        return path.stem[-_THREAD_ID_LENGTH:]

    @classmethod
    def of(cls, path: Path, entries: list[Event]) -> Self:
        rollout = cls(cls.thread_of(path))
        # A forked child's file begins with a copy of its parent's history.
        forked = bool(entries and entries[0]["payload"].text("forked_from_id"))
        starts = [n for n, entry in enumerate(entries) if _starts_own_work(entry, rollout.thread)]
        for entry in entries[:1] + entries[max(starts[0], 1) if forked and starts else 1 :]:
            rollout.read(entry)
        return rollout

    def read(self, event: Event) -> bool:
        payload = event["payload"]
        match event.text("type"), payload.text("type"):
            case "session_meta", _:
                self.role = self.role or payload.text("agent_role")
            case "turn_context", _:
                self.model = payload.text("model") or self.model
            case "token_usage_record", _:
                self._turn().usage = codex_usage(payload["usage"])
                self._turn().model = payload.text("model") or self.model
            case "event_msg", "token_count" if self._open and payload["info"]:
                last = codex_usage(payload["info"]["last_token_usage"])
                self._open.usage, self._open = self._open.usage or last, None
            case "event_msg", "item_completed":
                self._item(payload["item"])
            case "response_item", "message" if payload.text("role") == "assistant":
                self.add_text(self._turn(), payload.content("content"), "\n")
            case "response_item", "function_call" | "custom_tool_call" | "tool_search_call":
                self._call(payload)
            case "response_item", "web_search_call":
                self.add_call(self._turn(), payload.text("id"), "web_search", payload["action"])
            case "response_item", "function_call_output" | "custom_tool_call_output":
                self._output(payload.text("call_id"), payload.content("output"))
        return True

    def _turn(self) -> Turn:
        self._open = self._open or self.new_turn(model=self.model)
        return self._open

    def _call(self, payload: Event) -> None:
        name, call_id, text = payload.text("name"), payload.text("call_id"), payload.text("input")
        arguments = Event({"input": text}) if text else Event.parse(payload.text("arguments"))
        if (server := payload.text("namespace")).startswith("mcp__"):
            name = f"{server.removesuffix('__')}__{name}"
        if name == "apply_patch":
            for index, path in enumerate(PATCHED_FILE.findall(text) or [""]):
                each = Event({"path": path, "input": text})
                self.add_call(self._turn(), f"{call_id}.{index}" if index else call_id, name, each)
        else:
            self.add_call(self._turn(), call_id, name or "tool_search", arguments)

    def _item(self, item: Event) -> None:
        """What ran. In code mode this is all that shows of the tools that a script called."""
        item_id, failed = item.text("id"), item.text("status") in ("failed", "declined")
        if item.text("type") == "CommandExecution":
            command = unwrapped(shlex.join(item.texts("command")))
            name, calls, output = "exec_command", [{"cmd": command}], item.text("aggregated_output")
        elif item.text("type") == "FileChange":
            calls = [{"path": path, **change.data} for path, change in item["changes"].members()]
            name, output = "apply_patch", item.text("stdout") + item.text("stderr")
        else:
            return
        turn = self._open or (self.transcript.turns or [self._turn()])[-1]
        for index, arguments in enumerate(calls):
            if (call_id := f"{item_id}.{index}" if index else item_id) not in self.calls:
                turn.tool_calls[:] = [call for call in turn.tool_calls if call.name != "exec"]
                self.add_call(turn, call_id, name, Event(arguments))
            self.add_result(call_id, output, failed=failed, exit_shown=exited_well(item))
            self._settled.add(call_id)

    def _output(self, call_id: str, text: str) -> None:
        if (call := self.calls.get(call_id)) and call_id not in self._settled:
            failed = call.kind in ("shell", "write") and not _SUCCESS.search(text)
            shown = bool((status := _STATUS.search(text)) and status[1] == "0")
            failed = failed or text.startswith("Script failed")
            self.add_result(call_id, text, failed=failed, exit_shown=shown)


def _starts_own_work(entry: Event, thread: str) -> bool:
    return entry["payload"].text("thread_id") == thread


class CodexReader(StreamReader):
    tools = TOOLS
    faults = FAULTS
    asides = ("/models?client_version=", "MCP server unavailable")
    session_files = ".codex/sessions/**/*.jsonl"
    rollout: type[Rollout] = Rollout

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._open: Turn | None = None

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return event.text("type") in ("thread.started", "turn.started", "item.completed")

    def read(self, event: Event) -> bool:
        match event.text("type"):
            case "thread.started":
                self.transcript.session_id = event.text("thread_id") or None
            case "item.started" | "item.updated" | "item.completed" as kind:
                return self._item(event["item"], done=kind == "item.completed")
            case "error":
                self.retry(event.text("message"))
            case "turn.failed":
                self.fail(event["error"].text("message"))
            case "turn.completed":
                self.concluded = True
                self.transcript.session_usage = {_THREAD: codex_usage(event["usage"])}
            case other:
                return other == "turn.started"
        return True

    def _turn(self) -> Turn:
        self.stop_waiting()
        self._open = self._open or self.new_turn()
        return self._open

    def _item(self, item: Event, *, done: bool) -> bool:
        kind, item_id = item.text("type"), item.text("id")
        if kind == "error":
            if "bypass-hook-trust" not in item.text("message"):
                self.note(f"Codex warned: {one_line(item.text('message'))}")
        elif kind in _NO_CALL:
            self._turn()
        elif kind == "agent_message":
            if done:
                self._open = None if self._open and self._open.text else self._open
                self.add_text(self._turn(), item.text("text"))
        elif calls := self._calls_of(item):
            for index, (name, arguments) in enumerate(calls):
                if (call_id := f"{item_id}.{index}") not in self.calls:
                    self.add_call(self._turn(), call_id, name, Event(arguments))
                if done:
                    failed = item.text("status") in ("failed", "declined")
                    output = item.text("aggregated_output")
                    self.add_result(call_id, output, failed=failed, exit_shown=exited_well(item))
            self._open = None if done else self._open
        else:
            return False
        return True

    def _calls_of(self, item: Event) -> list[tuple[str, object]]:
        match item.text("type"):
            case "command_execution":
                return [("exec_command", {"cmd": unwrapped(item.text("command"))})]
            case "file_change":
                return [("apply_patch", change.data) for change in item.each("changes")]
            case "mcp_tool_call":
                return [
                    (f"mcp__{item.text('server')}__{item.text('tool')}", item["arguments"].data)
                ]
            case "web_search":
                return [("web_search", {"query": item.text("query")})]
            case "collab_tool_call":
                if item.text("tool") == "spawn_agent":
                    for child in item.texts("receiver_thread_ids"):
                        self.subagent(child)
                return [(item.text("tool"), {"message": item.text("prompt")})]
        return []

    def recover(self, sessions: Sessions) -> None:
        children = []
        for path, entries in sessions.added():
            rollout = self.rollout.of(path, entries)
            if rollout.thread == self.transcript.session_id:
                self.model = rollout.model or self.model
                adopt_turns(self.transcript, rollout.finish().turns)
            else:
                children.append(rollout)
        spawns = (
            call for call in self.transcript.tool_calls if call.kind == "spawn" and not call.failed
        )
        for rollout in children:
            turns = rollout.finish().turns
            self.subagent(rollout.thread, rollout.role).model = rollout.model
            insert_child_turns(self.transcript, rollout.thread, turns, next(spawns, None))

    def finish(self) -> Transcript:
        turns = self.transcript.turns
        main = Usage.sum(turn.usage for turn in turns if turn.subagent is None)
        if main is None and (total := self.transcript.session_usage.get(_THREAD)):
            # The stream counts on across a resume.
            self.add_usage(self.model, total - self.previous.session_usage.get(_THREAD, Usage()))
        for turn in turns:
            self.add_usage(turn.model, turn.usage)
        self.note_missing_children()
        return super().finish()
