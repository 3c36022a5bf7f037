"""Claude Code in a terminal."""

# Patterns have the very signs that are on the screen.
# ruff: noqa: RUF001

import re
from datetime import UTC, datetime

from flipwatch.agents.adapter import Job, Launch, Mode
from flipwatch.agents.clis.claude.launch import common_launch
from flipwatch.agents.clis.claude.reader import NO_MODEL, ClaudeReader
from flipwatch.agents.events import Event, anthropic_usage, usage_by_model
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import insert_child_turns
from flipwatch.agents.ui import OFFERS, REFUSAL, REFUSES, Answer, Ui
from flipwatch.model.transcript import ToolCall, Usage

_ASKS = r"^ Do you want to |^ Would you like to proceed|^ Use skill "
_YES, _NO = r"(?<=1\. )Yes\b|(?<=^ [❯ ] )Yes$", r"((?<=\d\. )|(?<=^ [❯ ] ))No\b"
_KEY_END = 20


UI = Ui(
    box=r"^─{20}.*\n[❯>].*\n(.*\n)*?─{20}",
    dialog_top=r"^─{20}",
    titles={"idle": "✳", "working": "[\u2800-\u28ff◐◑]"},
    allow=[Answer(_ASKS, _YES)],
    # A bare No would also cancel the turn's other calls.
    deny=[
        Answer(r"(?i)tab to amend", _NO, ("Tab", REFUSAL, "Enter")),
        Answer(_ASKS, _NO, ends_turn=True),
    ],
    about_command=r"^ Bash command",
    held_by={"hook": r"^ Hook\b", "rule": r"^ (Permission r|Ask r|R)ule \w"},
    dialogs=[
        Answer(r"MCP servers? found", r"Use this MCP server"),
        Answer(r"MCP servers found", r"Enable selected"),
        Answer(r"Make auto mode your default", r"No, keep \w+ mode"),
        Answer(r"enter to stay in auto mode"),
        Answer(r"Bypass Permissions mode", r"Yes, I accept"),
        Answer(r"Allow external CLAUDE\.md file imports", r"Yes, allow external imports"),
    ],
    leave="/exit",
    # It would hand a longer paste to the model as a quotation, and not as the user's own words.
    piece=r"(?=[\s\S])(?:\n?.{0,350}){2}",
    banner=r"Claude Code v\d",
    busy=r"esc to interrupt",
    local_reply=r"^❯ /.*\n +⎿",
    crashed=r"^ +ERROR +\S",
    declined=r"blocked by hook",
)


class SessionReader(ClaudeReader):
    """A session file has the messages of the stream, each in another envelope."""

    def recover(self, sessions: Sessions) -> None:
        since = datetime.fromtimestamp(sessions.since, UTC).isoformat(timespec="milliseconds")[:-6]
        files = sorted(sessions.added(), key=lambda file: file[0].name.startswith("agent-"))
        running: set[str] = set()
        for path, entries in files:
            # A fork begins with a copy of the earlier session.
            new = [e for e in self.whole(entries) if (e.text("timestamp") or since) >= since]
            if path.name.startswith("agent-"):
                self._child(path.stem.removeprefix("agent-"), new)
                continue
            self.transcript.session_id = path.stem
            for entry in new:
                self._entry(entry, None)
                if entry["toolUseResult"].flag("isAsync"):
                    running.add(entry["toolUseResult"].text("agentId"))
                elif running and entry.text("type") in ("user", "attachment"):
                    running -= set(re.findall(r"<task-id>(\w+)", repr(entry.data)))
        # A child in the background wakes its parent again.
        self.awaits_message = bool(running)
        if self.transcript.session_usage:
            main = (turn.usage for turn in self.transcript.turns if turn.subagent is None)
            self._main_usage = Usage.sum(main) or Usage()

    def _child(self, name: str, entries: list[Event]) -> None:
        prompt = entries[0]["message"].content("content") if entries else ""
        spawns = (c for c in self.calls.values() if c.kind == "spawn" and c.target == prompt)
        child = self._children.get(name) or next((call.id for call in spawns), name)
        turns = self.transcript.turns
        first = len(turns)
        for entry in entries:
            self._entry(entry, child)
        own, turns[first:] = turns[first:], []
        if own:
            self.subagent(child)
            insert_child_turns(self.transcript, child, own, self.calls.get(child))

    def _entry(self, entry: Event, child: str | None) -> None:
        transcript, message = self.transcript, entry["message"]
        match entry.text("type"):
            case "assistant" if message.text("model") != NO_MODEL:
                self._assistant(entry, child)
                self.failure = self.failure if child else None
                if turn := self._turns.get(message.text("id")):
                    turn.usage = anthropic_usage(message["usage"])
            case "assistant" if entry.flag("isApiErrorMessage") and child is None:
                self.fail(message.content("content"), entry.count("apiErrorStatus") or None)
            case "user":
                self._user(Event({**entry.data, "tool_use_result": entry["toolUseResult"].data}))
                if entry.text("toolDenialKind"):
                    self._denied |= {each.text("tool_use_id") for each in message.each("content")}
            case "system" if entry.text("subtype") == "api_error":
                status = entry["error"].count("status") or None
                cause = f"status {status}" if status else "connection failed"
                self.retry(f"it was retrying: {cause}", status, entry.amount("retryInMs") / 1000)
            case "cost-state":
                transcript.session_usage = usage_by_model(entry["modelUsage"])
                transcript.session_dollars = entry.amount("totalCostUSD")
        if child is None and not transcript.turns:
            transcript.permission_mode = entry.text("permissionMode") or transcript.permission_mode

    def _tell_permission(self, call: ToolCall) -> None:
        """A call that is cancelled with one that the user refused has met no permission."""
        if not (call.failed and (call.result or "").startswith("The user doesn't want")):
            super()._tell_permission(call)


def launch(job: Job) -> Launch:
    started = common_launch(job)
    started.args += job.args
    started.ui = UI
    started.env["CLAUDE_CODE_FORCE_SYNC_OUTPUT"] = "1"  # It then marks where each frame ends.
    key = job.env.get("ANTHROPIC_API_KEY", "")
    started.secrets = [key[-_KEY_END:]]
    started.settings[".claude.json"] |= {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "customApiKeyResponses": {"approved": [key[-_KEY_END:]]} if key else None,
    }
    if job.options.permission_mode != "unset":
        # It would start in `auto`, where a model decides. The project's own mode outranks this.
        started.settings[".claude/settings.json"] = {"permissions": {"defaultMode": "default"}}
    return started


MODE = Mode(
    launch,
    SessionReader,
    offers=(
        *OFFERS,
        *("plugins", "mcp_servers", "record_hooks", "dry_shell", "compact"),
        *("resume: latest", "resume: fork"),
    ),
    refuses={**REFUSES, "untrusted": "it goes no further than its question about trust"},
)
