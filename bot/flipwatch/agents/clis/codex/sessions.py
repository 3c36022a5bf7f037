"""The sessions that Codex keeps in a person's home."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from flipwatch.agents.clis.codex.reader import Rollout
from flipwatch.agents.clis.codex.terminal import SessionReader
from flipwatch.agents.events import Event
from flipwatch.agents.sessions import Header, SessionStore, configured_folder

_BY_DAY = "[0-9][0-9][0-9][0-9]/[0-9][0-9]/[0-9][0-9]/*.jsonl"


class _Reader(SessionReader):
    # A hosted model's scripts make several calls, so go by what ran.
    rollout = Rollout


class _Store(SessionStore):
    reader = _Reader

    def in_home(self) -> Iterable[Path]:
        return configured_folder("CODEX_HOME", "~/.codex").glob("sessions/**/*.jsonl")

    def header(self, path: Path, entry: Event) -> Header | None:
        payload = entry["payload"]
        if entry.text("type") != "session_meta" or not (thread := payload.text("id")):
            return None
        parent = ""
        if source := payload["source"]:
            spawn = source["subagent"]["thread_spawn"]
            parent = payload.text("parent_thread_id") or spawn.text("parent_thread_id") or "unknown"
        return Header(thread, f"{thread}.jsonl", parent, payload.text("cwd"))

    def near(self, path: Path, header: Header) -> Iterable[Path]:
        whole = path.absolute()
        if not whole.match(_BY_DAY):
            return path.parent.glob("*.jsonl")
        # A session that goes on past midnight has subagents in the folders of later days.
        return (each for each in whole.parents[3].glob(_BY_DAY) if each.parent >= whole.parent)

    def prompts(self, entries: Sequence[Event]) -> Iterable[str]:
        for payload in (entry["payload"] for entry in entries):
            if payload["item"].text("type") == "UserMessage":
                yield payload["item"].content("content")
            elif payload.text("type") == "user_message":
                yield payload.text("message")


STORE = _Store()
