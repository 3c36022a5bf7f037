"""Codex in a terminal."""

# Patterns have the very signs that are on the screen.
# ruff: noqa: RUF001

import json

from flipwatch.agents.adapter import Job, Launch, Mode
from flipwatch.agents.clis.codex.launch import (
    common_launch,
    key_file,
    session_command,
    session_flags,
)
from flipwatch.agents.clis.codex.reader import Rollout
from flipwatch.agents.clis.codex.server import SANDBOXES, CallsRollout, ServerReader, spelt
from flipwatch.agents.events import Event
from flipwatch.agents.home import Sessions
from flipwatch.agents.ui import OFFERS, REFUSES, Answer, Ui

_ASKS = r"^  (Would you like to|Do you want to approve|Allow the .* MCP server)"

UI = Ui(
    box=r"^─{20}.*\n›.*\n(.*\n)*?─{20}|^› (?!\d+\. )[^›]*(for shortcuts|context left)[^›]*\Z",
    dialog_top=_ASKS,
    titles={"working": "[\u2800-\u28ff]", "idle": ""},
    allow=[Answer(_ASKS, r"(?<=1\. )(Yes|Allow)\b")],
    deny=[
        Answer(_ASKS, r"No, continue without|(?<=\d\. )(Cancel|Deny)\b"),
        Answer(_ASKS, r"No, and tell Codex", ends_turn=True),
    ],
    about_command=r"run the following command",
    held_by={"rule": r"Reason:[\s\S]*by\s+policy"},
    dialogs=[Answer(r"Try new model", r"Use existing model")],
    leave="/exit",
    banner=r"OpenAI Codex \(v",
    busy=r"esc to interrupt",
    local_reply=r"^• Unrecognized command|^/\w+\n+╭",
    declined=r"(?i)hook \((blocked|stopped)\)|blocked by hook",
    spell=spelt,
)


class SessionReader(ServerReader):
    rollout: type[Rollout] = CallsRollout

    def recover(self, sessions: Sessions) -> None:
        for path, entries in sessions.added():
            self.whole(entries)
            thread, first = CallsRollout.thread_of(path), entries[0]
            is_new = first.text("type") == "session_meta"
            if not first["payload"]["source"] if is_new else thread == self.previous.session_id:
                self.transcript.session_id = thread
                for entry in entries:
                    self._entry(entry)
        super().recover(sessions)

    def _entry(self, entry: Event) -> None:
        payload, transcript = entry["payload"], self.transcript
        if entry.text("type") == "turn_context":
            parts = payload.text("approval_policy"), payload["sandbox_policy"].text("type")
            transcript.permission_mode = " ".join(parts).strip()
        elif payload.text("type") == "task_started":
            self.failure = None
        elif payload.text("type") == "error":
            self.fail(payload.text("message"))
        elif payload.text("type") == "task_complete":
            transcript.final_text = payload.text("last_agent_message") or transcript.final_text
            if payload["error"]:
                self.fail(payload["error"].text("message"))


def launch(job: Job) -> Launch:
    started = common_launch(job)
    for word in (job.options.permission_mode or "").split():
        if word != "unset":
            key = "sandbox_mode" if word in SANDBOXES else "approval_policy"
            started.args += ["-c", f"{key}={json.dumps(word)}"]
    started.args = [*session_command(job), *started.args, *session_flags(job), *job.args]
    started.files |= key_file(job, started)
    started.ui = UI
    return started


MODE = Mode(
    launch,
    SessionReader,
    offers=(
        *OFFERS,
        *("mcp_servers", "record_hooks", "dry_shell", "compact", "resume: latest", "resume: fork"),
    ),
    refuses={**REFUSES, "untrusted": "it goes no further than its question about trust"},
)
