"""Gemini CLI in a terminal."""

# Patterns have the very signs that are on the screen.
# ruff: noqa: RUF001

from flipwatch.agents.adapter import Job, Launch, Mode
from flipwatch.agents.clis.gemini.launch import common_launch
from flipwatch.agents.clis.gemini.reader import GeminiReader
from flipwatch.agents.events import Event
from flipwatch.agents.home import Sessions
from flipwatch.agents.ui import OFFERS, REFUSES, Answer, Ui

_ASKS = r"\d\. Allow once"

UI = Ui(
    box=r"^─{20}.*\n(.*\n){0,6}?(?P<typed> [>*] (.*\n)*?)( ?[▀─╰]{20}|\n workspace |.*\Z)",
    dialog_top=r"^ ?╭",
    titles={"idle": "◇", "working": "[✦⏲]", "blocked": "✋"},
    allow=[Answer(_ASKS, r"Allow once")],
    deny=[Answer(r"\d\. No, suggest changes", press=["Esc"], ends_turn=True)],
    about_command=r"\? +Shell ",
    dialogs=[
        Answer(r"Do you trust", r"Don't trust"),
        Answer(r"New Agents Discovered", r"Acknowledge and Enable"),
    ],
    leave="/quit",
    banner=r"Gemini CLI v\d",
    started=r"Gemini CLI v\d",
    busy=r"Executing Hooks?:|Compressing chat|esc to cancel, \d",
    local_reply=r"^ > /.*\n[\s▀▄]*^[✦ℹ✕⚠╭]",
    declined=r"Agent execution (blocked|stopped)",
    fault=r"^✕ .*(\n  .*)*(?=\s*ℹ This request failed(?![\s\S]*^( > \S|✦)))"
    r"|^│ Usage limit reached.*(?=(\n│.*)*Keep trying)",
    modes={
        "yolo": r"^ YOLO\b",
        "auto_edit": r"^ auto-accept edits",
        "plan": r"^ plan\b",
        "default": "",
    },
    spell=lambda message: "/compress" if message == "/compact" else message,
)


class SessionReader(GeminiReader):
    def recover(self, sessions: Sessions) -> None:
        for path, entries in sessions.added():
            self.whole(entries)
            if path.parent.name == "chats":
                header = Event.parse(sessions.read(path).partition(b"\n")[0])
                self.transcript.session_id = header.text("sessionId") or None
                for entry in entries:
                    if entry.text("type") == "error":
                        self.fail(entry.content("content"))
                    elif entry["tokens"]:
                        self.failure = None
        super().recover(sessions)


def launch(job: Job) -> Launch:
    started = common_launch(job)
    started.ui = UI
    return started


MODE = Mode(
    launch,
    SessionReader,
    offers=(*OFFERS, "mcp_servers", "record_hooks", "dry_shell", "compact", "resume: latest"),
    refuses=REFUSES,
)
