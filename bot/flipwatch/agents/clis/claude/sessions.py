"""The sessions that Claude Code keeps in a person's home."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from flipwatch.agents.clis.claude.terminal import SessionReader
from flipwatch.agents.events import Event
from flipwatch.agents.sessions import Header, SessionStore, configured_folder

_NOT_TYPED = ("<task-notification>", "<local-command-", "<bash-std", "[Request interrupted")


class _Reader(SessionReader):
    def _entry(self, entry: Event, child: str | None) -> None:
        # Totals are written only as it exits, so those of a resumed session may be out of date.
        if entry.text("type") != "cost-state":
            super()._entry(entry, child)


class _Store(SessionStore):
    reader = _Reader

    def in_home(self) -> Iterable[Path]:
        return configured_folder("CLAUDE_CONFIG_DIR", "~/.claude").glob("projects/*/*.jsonl")

    def header(self, path: Path, entry: Event) -> Header | None:
        session, cwd = entry.text("sessionId"), entry.text("cwd")
        if not session or "isSidechain" not in entry.data:
            return None
        if entry.flag("isSidechain") and (child := entry.text("agentId")):
            return Header(child, f"agent-{child}.jsonl", parent=session, cwd=cwd)
        return Header(session, f"{session}.jsonl", cwd=cwd)

    def near(self, path: Path, header: Header) -> Iterable[Path]:
        yield from (path.parent / path.stem).glob("subagents/**/agent-*.jsonl")
        yield from path.parent.glob("agent-*.jsonl")  # where early releases put them

    def prompts(self, entries: Sequence[Event]) -> Iterable[str]:
        for entry in entries:
            text = entry["message"].content("content")
            added = entry.flag("isMeta") or entry.flag("isCompactSummary")
            if entry.text("type") == "user" and not (added or text.startswith(_NOT_TYPED)):
                yield text


STORE = _Store()
