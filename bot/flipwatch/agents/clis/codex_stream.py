"""Codex's `exec --json` output, which has no model, no turns and nothing of a child."""

from flipwatch.agents.clis.codex_session import TOOLS, Rollout, codex_usage, unwrapped
from flipwatch.agents.events import Event
from flipwatch.agents.faults import one_line, provider_error
from flipwatch.agents.home import Sessions
from flipwatch.agents.recovery import adopt_turns, insert_child_turns
from flipwatch.agents.stream import StreamReader
from flipwatch.model.transcript import Transcript, Turn
from flipwatch.model.usage import Usage

_THREAD = "thread"
_NO_CALL = ("reasoning", "todo_list")


class CodexReader(StreamReader):
    tools = TOOLS
    session_files = ".codex/sessions/**/*.jsonl"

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
                self.waiting_on = provider_error(event.text("message"))
            case "turn.failed":
                self.fail(event["error"].text("message"))
            case "turn.completed":
                self.concluded = True
                self.transcript.session_usage = {_THREAD: codex_usage(event["usage"])}
            case other:
                return other == "turn.started"
        return True

    def _turn(self) -> Turn:
        self.waiting_on = None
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
                    self.add_result(call_id, item.text("aggregated_output"), failed=failed)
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
            rollout = Rollout.of(path, entries)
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
