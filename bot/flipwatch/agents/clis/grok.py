"""Grok Build: its `streaming-json` output, which marks no child, and how it is started."""

import json
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from flipwatch.agents.adapter import (
    RETRIES,
    Adapter,
    Job,
    Launch,
    Layout,
    Tools,
    UsualTools,
    common_hook_events,
    native_tools,
)
from flipwatch.agents.events import Event, anthropic_usage, usage_by_model
from flipwatch.agents.home import OWN_FOLDER, Sessions
from flipwatch.agents.npm import Package
from flipwatch.agents.stream import StreamReader
from flipwatch.model.transcript import Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("run_terminal_command",),
    "write": ("write", "search_replace"),
    "read": ("read_file",),
    "spawn": ("spawn_subagent",),
}

_CONFIG = ".grok/config.toml"
_KEY = "XAI_API_KEY"
# Its flags know some tools by other names than the model does.
_TOOL_IDS = {"run_terminal_command": "run_terminal_cmd", "spawn_subagent": "Agent"}
_ALWAYS_OFFERED = ("search_tool", "use_tool")
_PROMPT = f"{OWN_FOLDER}/prompt.json"


class GrokReader(StreamReader):
    tools = TOOLS
    session_files = ".grok/sessions/*/*/updates.jsonl"

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._open: Turn | None = None
        self._awaited: list[str] = []
        """The spawn calls that have not returned. Until they do, a child is speaking."""
        self._totals: dict[str, Usage] = {}
        self._reasoning = 0

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return event.text("type") in ("available_commands", "tool_call_update") or (
            event.text("type") == "end" and "stopReason" in event.data
        )

    def read(self, event: Event) -> bool:
        match event.text("type"):
            case "text":
                self.add_text(self._turn(), event.text("data"))
            case "thought":
                self._turn()
            case "usage":
                self._turn().usage, self._open = anthropic_usage(event["usage"]), None
            case "tool_call":
                turn = (self.transcript.turns or [self._turn()])[-1]
                name = event.text("toolName") or event.text("title")
                call = self.add_call(turn, event.text("toolCallId"), name, event["rawInput"])
                self._awaited += [call.id] if call.kind == "spawn" else []
            case "tool_call_update":
                if event.text("status") in ("completed", "failed"):
                    self._settle(event)
            case "max_turns_reached":
                self.out_of_turns = True
            case "error":
                self.fail(event.text("message"))
            case "end":
                self._end(event)
            case other:
                return other in ("available_commands", "plan")
        return True

    def _turn(self) -> Turn:
        self._open = self._open or self.new_turn(subagent=next(reversed(self._awaited), None))
        return self._open

    def _settle(self, event: Event) -> None:
        call_id, output = event.text("toolCallId"), event["rawOutput"]
        text = "\n".join(part["content"].text("text") for part in event.each("content"))
        failed = event.text("status") == "failed" or bool(output.count("exit_code"))
        self.add_result(call_id, text, failed=failed)
        self._open = self._open if self._open and not self._open.tool_calls else None
        if call_id in self._awaited:
            self._awaited.remove(call_id)
        if child := output.text("subagent_id"):
            self.subagent(child, output.text("subagent_type"))
            for turn in self.transcript.turns:
                turn.subagent = child if turn.subagent == call_id else turn.subagent

    def _end(self, event: Event) -> None:
        self.transcript.session_id = event.text("sessionId") or None
        self._totals = usage_by_model(event["modelUsage"])
        self._reasoning = event["usage"].count("reasoning_tokens")
        if self.model not in self._totals:
            self.model = next(iter(self._totals), self.model)
        if event.text("stopReason").lower() == "cancelled" and not self.out_of_turns:
            self.note("Grok Build cancelled the turn, as it does when a tool is not approved")
        self.concluded = True

    def recover(self, sessions: Sessions) -> None:
        """Each session's own file tells whose a turn was, even among children that overlap."""
        threads = {
            path.parent.name: [entry["params"]["update"] for entry in entries]
            for path, entries in sessions.added()
        }
        main = self.transcript.session_id
        if len(threads) < 2 or main not in threads:
            return
        owners: dict[str, str] = {}
        for thread, updates in sorted(threads.items(), key=lambda item: item[0] == main):
            owners |= dict.fromkeys((update.text("toolCallId") for update in updates), thread)
            owners |= dict.fromkeys(_messages(updates), thread)
            if thread != main:
                self._describe_child(thread, updates)
        models = {child.id: child.model for child in self.transcript.subagents}
        for turn in self.transcript.turns:
            key = turn.tool_calls[0].id if turn.tool_calls else turn.text
            if key and key in owners:
                turn.subagent = None if owners[key] == main else owners[key]
                turn.model = models.get(owners[key])
        self.transcript.final_text = next(reversed(_messages(threads[main])), "")

    def _describe_child(self, thread: str, updates: list[Event]) -> None:
        child = self.subagent(thread)
        for update in updates:
            child.model = child.model or update["_meta"].text("modelId") or None
            for model, counts in update["usage"]["modelUsage"].members():
                usage = Usage.from_totals(
                    cached_in_input=True,
                    input=counts.count("inputTokens"),
                    cache_read=counts.count("cachedReadTokens"),
                    cache_write=counts.count("cacheCreationTokens"),
                    output=counts.count("outputTokens"),
                    reasoning=counts.count("reasoningTokens"),
                )
                child.model, child.usage = model, Usage.sum([child.usage, usage])

    def finish(self) -> Transcript:
        # The totals by model have the reasoning in their output.
        reasoning = dict.fromkeys(self._totals, 0)
        for child in self.transcript.subagents:
            if child.model in reasoning and child.usage:
                reasoning[child.model] += child.usage.reasoning
        if self.model in reasoning:
            reasoning[self.model] += max(0, self._reasoning - sum(reasoning.values()))
        for model, usage in self._totals.items():
            moved = min(reasoning[model], usage.output)
            self.add_usage(model, usage - Usage(output=moved) + Usage(reasoning=moved))
        return super().finish()


def _messages(updates: list[Event]) -> list[str]:
    runs = groupby(updates, lambda update: update.text("sessionUpdate") == "agent_message_chunk")
    return ["".join(chunk["content"].text("text") for chunk in run) for said, run in runs if said]


def launch(job: Job) -> Launch:
    options = job.options
    args = ["--prompt-file", str(job.home / _PROMPT), "--output-format", "streaming-json"]
    args += job.default("--model", job.model, unless=["-m"])
    args += job.default("--max-turns", options.max_turns)
    args += job.default("--resume", job.session)
    args += job.default("--cwd", job.missing_directory)
    args += job.default("--always-approve", unless=["--yolo", "--permission-mode"])
    args += [f"--rules={job.rules}"] if job.rules and not job.has_flag("--rules") else []
    if job.trusted:
        args += job.default("--trust")
    args += _tool_flags(job)
    blocks = [{"type": "text", "text": job.prompt}]
    blocks += [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in job.images]
    env = {"GROK_MAX_RETRIES": str(RETRIES), "GROK_TURN_TRANSIENT_RETRY": "0"}
    if job.v1_url:
        env["GROK_XAI_API_BASE_URL"] = job.v1_url
    files = {_PROMPT: json.dumps(blocks)}
    return Launch([*args, *job.args], env, settings={_CONFIG: _settings(job)}, files=files)


def _tool_flags(job: Job) -> list[str]:
    def ids(names: list[str]) -> list[str]:
        return [_TOOL_IDS.get(tool, tool) for tool in native_tools(names, TOOLS)]

    flags, denied = [], ids(job.options.deny_tools)
    if job.options.allow_tools is not None:
        allowed = ids(job.options.allow_tools)
        if "read_file" not in allowed:
            # It will not start with this tool and no way to read.
            allowed = [tool for tool in allowed if tool != "search_replace"]
        # It ignores an empty list, or one with a name that it does not know.
        listed = [tool for tool in allowed if tool not in _ALWAYS_OFFERED]
        flags = job.default("--tools", ",".join(listed or ["read_file"]))
        denied += [tool for tool in ("read_file", *_ALWAYS_OFFERED) if tool not in allowed]
    return flags + job.default("--disallowed-tools", ",".join(denied) or None)


def _settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "cli": {"auto_update": False},
        "features": {"telemetry": False, "turn_summary": False},
    }
    if job.url:
        # A model that the case declares, such as a child's, cannot know the scripted model's port.
        names = [*filter(None, [job.model]), *job.read_settings(_CONFIG).get("model", {})]
        served = {"base_url": job.v1_url, "env_key": _KEY}
        settings["model"] = {name: {"model": name, **served} for name in names}
    return settings


def _is_summary(headers: Mapping[str, str], _: str) -> bool:
    return headers.get("x-grok-req-id", "").startswith("xai-turn-summary")


ADAPTER = Adapter(
    title="Grok Build",
    package=Package("@xai-official/grok", "grok", native="bin/grok"),
    launch=launch,
    reader=GrokReader,
    key_variables=(_KEY,),
    login_file=".grok/auth.json",
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"),
        (".grok/skills", ".agents/skills", ".claude/skills"),
        (".grok/hooks/*.json", ".claude/settings.json"),
        common_hook_events(shell=("Bash",), write=("Write",), read=("Read", "read_file")),
    ),
    refuses={"tool: skill": "it reads a skill as a file, with no tool of its own"},
    login_hint="run `grok login`",
    usual_tools=UsualTools(
        "openai-chat",
        {
            "run_terminal_command": ("command", "description"),
            "write": ("file_path", "content"),
            "search_replace": ("file_path", "old_string", "new_string"),
            "read_file": ("target_file",),
            "spawn_subagent": ("prompt", "description"),
        },
        agent_argument="subagent_type",
        default_agent="general-purpose",
    ),
    is_housekeeping=_is_summary,
    litter=("/tmp/sessions/",),
)
