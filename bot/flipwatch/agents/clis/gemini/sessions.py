"""The sessions that Gemini CLI keeps in a person's home."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from flipwatch.agents.clis.gemini.terminal import SessionReader
from flipwatch.agents.events import Event
from flipwatch.agents.sessions import Header, SessionStore, configured_folder, lines_of
from flipwatch.model.transcript import Turn


class _Reader(SessionReader):
    def _turns_of(self, entries: list[Event]) -> list[Turn]:
        """A reply with no count is taken for a copy. In a whole file, its calls tell."""
        counted = {c.text("id") for it in entries if it["tokens"] for c in it.each("toolCalls")}

        def kept(entry: Event) -> Event:
            is_new = any(call.text("id") not in counted for call in entry.each("toolCalls"))
            return Event(entry.data | {"tokens": {"total": 0}}) if is_new else entry

        return super()._turns_of([kept(entry) for entry in entries])


class _Store(SessionStore):
    reader = _Reader

    def in_home(self) -> Iterable[Path]:
        return configured_folder("GEMINI_CLI_HOME", "~").glob(".gemini/tmp/*/chats/*.jsonl")

    def header(self, path: Path, entry: Event) -> Header | None:
        if not ((session := entry.text("sessionId")) and entry.text("projectHash")):
            return None
        folder = path.absolute().parent
        if entry.text("kind") == "subagent":
            return Header(session, f"subagents/{session}.jsonl", parent=folder.name)
        marker = folder.parent / ".project_root"
        cwd = next(lines_of(marker), "").strip() if marker.is_file() else ""
        return Header(session, f"chats/{session}.jsonl", cwd=cwd)

    def near(self, path: Path, header: Header) -> Iterable[Path]:
        return (path.parent / Path(header.id).name).glob("*.jsonl")

    def prompts(self, entries: Sequence[Event]) -> Iterable[str]:
        sent = {it.text("id"): it.content("content") for it in entries if it.text("type") == "user"}
        return (text for text in sent.values() if not text.startswith("<session_context>"))


STORE = _Store()
