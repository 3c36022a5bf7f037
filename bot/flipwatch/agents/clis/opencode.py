"""opencode: its `--format json` output and its database, and how it is started."""

import json
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from flipwatch.agents.adapter import (
    RETRIES,
    Adapter,
    Job,
    Launch,
    Layout,
    Tools,
    UsualTools,
    native_tools,
)
from flipwatch.agents.events import Event, provider_error
from flipwatch.agents.home import OWN_FOLDER, Sessions
from flipwatch.agents.npm import Package
from flipwatch.agents.stream import PATCHED_FILE, StreamReader, insert_child_turns
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("bash",),
    "write": ("write", "edit", "apply_patch", "multiedit", "patch"),
    "read": ("read",),
    "skill": ("skill",),
    "spawn": ("task",),
}
_STREAM_ERROR = re.compile(r'stream error.* small=false .*?error[\w.]*="?(.*?)"?$')
_DATABASE = ".local/share/opencode/opencode.db"
_MOST_SQL_STEPS = 50_000_000
_PARTS = """
    select message.session_id, message.id, cast(message.data as blob), cast(part.data as blob)
    from part join message on message.id = part.message_id
    where message.time_created >= (select time_created from message where id = ?)
    order by message.time_created, part.id limit 20000
"""

PROVIDER = "flipwatch"
"""The provider of a model that is named without one, in a probe or at an `endpoint`."""
_KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "XAI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPENCODE_API_KEY",
)
_CONFIG = f"{OWN_FOLDER}/opencode.json"
_RULES = f"{OWN_FOLDER}/rules.md"
_SWITCHED_OFF = ("AUTOUPDATE", "LSP_DOWNLOAD")
_SWITCHED_OFF_AT_A_URL = ("MODELS_FETCH", "DEFAULT_PLUGINS")


class OpencodeReader(StreamReader):
    tools = TOOLS

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._turns: dict[str, Turn] = {}
        self._spawns: dict[str, ToolCall] = {}
        self._faults = 0

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return bool(event.text("sessionID") and event.text("type"))

    def read(self, event: Event) -> bool:
        self.transcript.session_id = self.transcript.session_id or event.text("sessionID") or None
        if event.text("type") != "error":
            return self._part(event["part"].text("messageID"), event["part"])
        error = event["error"]
        message = f"{error.text('name')}: {error['data'].text('message')}"
        self.fail(message, error["data"].count("statusCode") or None)
        return True

    def hear(self, line: str) -> bool:
        """It retries for over a minute, with no setting to shorten that and nothing on stdout."""
        complaint = _STREAM_ERROR.search(line)
        if complaint and (fault := provider_error(complaint[1])):
            self.waiting_on = fault
            self._faults += 1
            if self._faults > RETRIES:
                self.failure = self.failure or fault
        return self.is_over()

    def exited(self, code: int | None) -> None:
        """It also stops, with no last word, when a call needs an approval that it cannot get."""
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
            self._faults, self.failure = 0, None
        turn = self._turns[message_id]
        if kind == "text":
            self.add_text(turn, part.text("text"), "\n")
        elif kind == "tool":
            self._tool(turn, part, part["state"])
        elif kind == "step-finish":
            turn.usage = _usage(part["tokens"])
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
        self.add_result(call.id, state.text("output") or state.text("error"), failed=failed)
        if call.kind == "spawn" and (session := state["metadata"].text("sessionId")):
            self._spawns[session] = call
            child = self.subagent(session, state["input"].text("subagent_type"))
            child.model = state["metadata"]["model"].text("modelID") or None

    def recover(self, sessions: Sessions) -> None:
        children: dict[str, OpencodeReader] = {}
        for session, message_id, data, part in _query(sessions, next(iter(self._turns), "")):
            message, reader = sessions.parse(data), self
            if message.text("role") != "assistant":
                continue
            if session != self.transcript.session_id:
                reader = children.setdefault(session, OpencodeReader())
                reader._part(message_id, sessions.parse(part))
                self.subagent(session, message.text("agent"))
            if turn := reader._turns.get(message_id):
                turn.model = message.text("modelID") or None
        for session, child in children.items():
            turns = child.transcript.turns
            insert_child_turns(self.transcript, session, turns, self._spawns.get(session))

    def finish(self) -> Transcript:
        self.note_missing_children()
        return super().finish()


def _usage(tokens: Event) -> Usage:
    return Usage(
        input=tokens.count("input"),
        cache_read=tokens["cache"].count("read"),
        cache_write=tokens["cache"].count("write"),
        output=tokens.count("output"),
        reasoning=tokens.count("reasoning"),
    )


def _query(sessions: Sessions, first_message: str) -> list[tuple[str, str, bytes, bytes]]:
    """Ask a copy, and not for long: the agent could have replaced the database."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-") as folder, suppress(sqlite3.Error):
        for suffix in ("", "-wal"):
            Path(folder, f"db{suffix}").write_bytes(sessions.read(_DATABASE + suffix))
        with closing(sqlite3.connect(Path(folder, "db"))) as database:
            database.set_progress_handler(lambda: 1, _MOST_SQL_STEPS)
            rows = database.execute(_PARTS, [first_message])
            return [(str(s), str(m), data or b"", part or b"") for s, m, data, part in rows]
    return []


def launch(job: Job) -> Launch:
    config: dict[str, Any] = {"share": "disabled"}
    model = job.model
    if job.url:
        model = model if model and "/" in model else f"{PROVIDER}/{model or 'scripted'}"
        config["provider"] = _provider(job, model)
    args = ["run", "--format", "json", "--print-logs", "--log-level", "ERROR"]
    # A title saves the request that would ask for one.
    args += job.default("--title", "flipwatch") + job.default("--auto")
    args += job.default("--model", model, unless=["-m"])
    args += job.default("--session", job.session)
    args += job.default("--dir", job.missing_directory)
    args += [f"--file={image.path}" for image in job.images]
    off = _SWITCHED_OFF + (_SWITCHED_OFF_AT_A_URL if job.url else ())
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    env["OPENCODE_CONFIG"] = str(job.home / _CONFIG)
    if permissions := _permissions(job):
        env["OPENCODE_PERMISSION"] = json.dumps(permissions)
    files = {}
    if job.rules:
        files[_RULES], config["instructions"] = job.rules, [str(job.home / _RULES)]
    return Launch([*args, *job.args], env, job.prompt, files=files | {_CONFIG: json.dumps(config)})


def _provider(job: Job, model: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    key = next((variable for variable in _KEYS if variable in job.env), None)
    options = {"baseURL": job.v1_url} | ({"apiKey": f"{{env:{key}}}"} if key else {})
    declared = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
    return {provider: {"options": options, "models": {name: declared}}}


def _permissions(job: Job) -> dict[str, str]:
    def rules(names: list[str], action: str) -> dict[str, str]:
        # One permission covers all of the tools that change files.
        tools = native_tools(names, TOOLS)
        return {"edit" if tool in TOOLS["write"] else tool: action for tool in tools}

    allowed = job.options.allow_tools
    only = {} if allowed is None else {"*": "deny"} | rules(allowed, "allow")
    return only | rules(job.options.deny_tools, "deny")


ADAPTER = Adapter(
    title="opencode",
    package=Package("opencode-ai", "opencode", native="bin/opencode"),
    launch=launch,
    reader=OpencodeReader,
    key_variables=_KEYS,
    login_file=".local/share/opencode/auth.json",
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"), (".opencode/skills", ".agents/skills", ".claude/skills")
    ),
    refuses={
        "max_turns": "it tells the model of a limit, but does not enforce it",
        "untrusted": "it trusts every folder",
    },
    login_hint="run `opencode auth login`",
    usual_tools=UsualTools(
        "openai-chat",
        {
            "bash": ("command",),
            "write": ("filePath", "content"),
            "edit": ("filePath", "oldString", "newString"),
            "read": ("filePath",),
            "skill": ("name",),
            "task": ("prompt", "description", "subagent_type"),
        },
        agent_argument="subagent_type",
        default_agent="general",
    ),
    child_header="x-parent-session-id",
)
