"""opencode's `--format json` output, and its database."""

import re
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from flipwatch.agents.acp import AcpReader
from flipwatch.agents.adapter import (
    RETRIES,
    Tools,
)
from flipwatch.agents.events import Event
from flipwatch.agents.faults import Cause, Faults, wait_in_headers
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import PATCHED_FILE, insert_child_turns
from flipwatch.model.errors import ErrorKind
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("bash",),
    "write": ("write", "edit", "apply_patch", "multiedit", "patch"),
    "read": ("read",),
    "skill": ("skill",),
    "spawn": ("task",),
}
FAULTS: Faults = {
    Cause.TOO_LONG: ("ContextOverflowError",),
    Cause.REFUSED: ("ContentFilterError",),
    Cause.NO_CREDIT: ("CreditsError", "insufficient balance"),
    Cause.USAGE_LIMIT: ("(Free|Go)UsageLimitError",),
    Cause.BAD_KEY: ("ProviderAuthError",),
}
_STREAM_ERROR = re.compile(r'stream error.* small=false .*?error[\w.]*="?(.*?)"?$')
_DATABASE = ".local/share/opencode/opencode.db"
_MOST_SQL_STEPS = 50_000_000
_PARTS = """
    select message.session_id, message.id, cast(message.data as blob), cast(part.data as blob)
    from part join message on message.id = part.message_id
    where message.time_created >= coalesce((select time_created from message where id = ?), ?)
    order by message.time_created, part.id limit 20000
"""
_REFUSED = re.compile(r"The user has specified a rule which prevents|.*unavailable tool")


class OpencodeReader(AcpReader):
    tools = TOOLS
    faults = FAULTS
    reports_all_calls = True

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._turns: dict[str, Turn] = {}
        self._spawns: dict[str, ToolCall] = {}
        self._faults = 0
        self._overflows = 0
        """Since the last tool call. It compacts and asks again, for ever if that does not help."""
        self._costs: list[float] = []
        self._started = int(time.time() * 1000)

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return bool(event.text("sessionID") and event.text("type"))

    def read(self, event: Event) -> bool:
        if "jsonrpc" in event.data:
            return self.read_message(event)
        self.transcript.session_id = self.transcript.session_id or event.text("sessionID") or None
        if event.text("type") != "error":
            return self._part(event["part"].text("messageID"), event["part"])
        data = event["error"]["data"]
        headers = data["responseHeaders"]
        self.fail(
            f"{event['error'].text('name')}: {data.text('message')}",
            data.count("statusCode") or None,
            details=data.text("responseBody"),
            retry_after=wait_in_headers({name: headers.text(name) for name in headers.data}),
        )
        return True

    def read_update(self, update: Event) -> bool:
        """Its updates leave out too much, so the turns are taken from the database."""
        if update.text("sessionUpdate") in ("agent_message_chunk", "tool_call"):
            self._faults = 0
            self.stop_waiting()
        if update.text("sessionUpdate") == "tool_call":
            self._overflows = 0
        return True

    def read_answer(self, result: Event) -> None:
        super().read_answer(result)
        if result.text("stopReason") == "refusal":
            self.fail("ContentFilterError")

    def read_ask(self, call: Event) -> None:
        """The database has the call."""

    def read_usage(self, counts: Event) -> None:
        """These are only the last reply's."""

    def tell_permission(self, call: ToolCall) -> None:
        # A path outside the project is asked about first, and a rule can still refuse it then.
        if call.permission != "blocked":
            super().tell_permission(call)

    def hear(self, line: str) -> bool:
        """It retries for over a minute, with no setting to shorten that and nothing on stdout."""
        complaint = _STREAM_ERROR.search(line)
        if complaint and (fault := self.retry(complaint[1])):
            self._faults += 1
            if fault.kind is ErrorKind.REQUEST:
                self._overflows += 1
                self.stop_waiting()
            if max(self._faults, self._overflows) > RETRIES:
                self.failure = self.failure or fault
            self.is_looping = self._overflows > RETRIES
        return super().hear(line)

    def exited(self, code: int | None) -> None:
        """It also stops, with no last word, when a call needs an approval that it cannot get."""
        super().exited(code)
        calls = [call for turn in self.transcript.turns[-1:] for call in turn.tool_calls]
        if code == 0 and any(c.failed and "rejected permission" in str(c.result) for c in calls):
            self.concluded = True
            self.note("opencode stopped at a call that was not approved")

    def is_busy(self) -> bool:
        # A call shows only when it has ended.
        return any(turn.usage is None for turn in self.transcript.turns[-1:])

    def _part(self, message_id: str, part: Event) -> bool:
        kind = part.text("type")
        if kind not in ("step-start", "text", "reasoning", "tool", "step-finish"):
            return False
        if kind == "step-start" or message_id not in self._turns:
            self._turns[message_id] = self.new_turn()
            self._faults = 0
            self.failure = self.failure if self._overflows > RETRIES else None
        turn = self._turns[message_id]
        if kind == "text":
            self.add_text(turn, part.text("text"), "\n")
        elif kind == "tool":
            self._tool(turn, part, part["state"])
            self._overflows = 0
        elif kind == "step-finish":
            turn.usage = _usage(part["tokens"])
            self._costs += [part.amount("cost")] if turn.usage.total else []
            # It has no closing event, and goes on after any step that called a tool.
            self.concluded = part.text("reason") != "tool-calls" and not turn.tool_calls
        return True

    def _tool(self, turn: Turn, part: Event, state: Event) -> None:
        # A call to a tool that is not offered becomes a call to `invalid`.
        invalid = part.text("tool") == "invalid"
        name = state["input"].text("tool") if invalid else part.text("tool")
        call = self.add_call(turn, part.text("callID"), name, state["input"])
        if patched := PATCHED_FILE.search(state["input"].text("patchText")):
            call.target = patched[1]
        failed = invalid or state.text("status") == "error" or bool(state["metadata"].count("exit"))
        text, shown = (
            state.text("output") or state.text("error"),
            state["metadata"].data.get("exit") == 0,
        )
        self.add_result(call.id, text, failed=failed, exit_shown=shown)
        if self.over_acp and state.text("status") == "completed" and not invalid:
            call.permission = "allowed"
        elif self.over_acp and _REFUSED.match(call.result or ""):
            call.permission, call.held_by = "blocked", "rule"
        if call.kind == "spawn" and (session := state["metadata"].text("sessionId")):
            self._spawns[session] = call
            child = self.subagent(session, state["input"].text("subagent_type"))
            child.model = state["metadata"]["model"].text("modelID") or None

    def recover(self, sessions: Sessions) -> None:
        children: dict[str, OpencodeReader] = {}
        since = (next(iter(self._turns), ""), self._started if self.over_acp else None)
        ending = self.concluded, self.failure, self.waiting_on
        for session, message_id, data, part in _query(sessions, *since):
            message, reader = sessions.parse(data), self
            if message.text("role") != "assistant":
                continue
            if session != self.transcript.session_id:
                reader = children.setdefault(session, OpencodeReader())
                reader.over_acp = self.over_acp
                self.subagent(session, message.text("agent"))
            if reader is not self or self.over_acp:
                reader._part(message_id, sessions.parse(part))
            if turn := reader._turns.get(message_id):
                turn.model = message.text("modelID") or None
        self.concluded, self.failure, self.waiting_on = ending
        for session, child in children.items():
            turns = child.transcript.turns
            self._costs += child._costs
            insert_child_turns(self.transcript, session, turns, self._spawns.get(session))

    def finish(self) -> Transcript:
        self.note_missing_children()
        # A step on a model that it has no price for costs nothing.
        self.transcript.stated_dollars = sum(self._costs) if all(self._costs) else None
        return super().finish()


def _usage(tokens: Event) -> Usage:
    return Usage(
        input=tokens.count("input"),
        cache_read=tokens["cache"].count("read"),
        cache_write=tokens["cache"].count("write"),
        output=tokens.count("output"),
        reasoning=tokens.count("reasoning"),
    )


def _query(
    sessions: Sessions, first_message: str, or_since: int | None
) -> list[tuple[str, str, bytes, bytes]]:
    """Ask a copy, and not for long: the agent could have replaced the database."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-") as folder, suppress(sqlite3.Error):
        for suffix in ("", "-wal"):
            Path(folder, f"db{suffix}").write_bytes(sessions.read(_DATABASE + suffix))
        with closing(sqlite3.connect(Path(folder, "db"))) as database:
            database.set_progress_handler(lambda: 1, _MOST_SQL_STEPS)
            rows = database.execute(_PARTS, [first_message, or_since])
            return [(str(s), str(m), data or b"", part or b"") for s, m, data, part in rows]
    return []
