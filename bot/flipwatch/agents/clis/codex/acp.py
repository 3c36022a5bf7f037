"""Codex as an editor runs it, behind `codex-acp`."""

import json
from dataclasses import replace
from itertools import pairwise

from flipwatch.agents import acp
from flipwatch.agents.adapter import Bridge, Job, Launch, Mode
from flipwatch.agents.clis.codex.launch import KEYS, launch
from flipwatch.agents.clis.codex.server import CallsRollout, ServerReader, complaint
from flipwatch.agents.events import Event
from flipwatch.agents.home import Sessions
from flipwatch.agents.npm import Package
from flipwatch.agents.stream import StreamReader
from flipwatch.sandbox import Process

# Its optional packages are a second Codex.
_PACKAGE = Package("@agentclientprotocol/codex-acp", "codex-acp", optional=False)
# The bridge's modes, by Codex's own words for them. It has no other mix of policy and sandbox.
_MODES = {
    **dict.fromkeys(("on-request", "on-request workspace-write"), "workspace-write"),
    **dict.fromkeys(("danger-full-access", "never danger-full-access"), "agent-full-access"),
    "on-request read-only": "read-only",
}


class Reader(acp.AcpReader, ServerReader):
    """The bridge leaves out a refused call, so the turns are taken from the session file."""

    rollout = CallsRollout
    _broken = False

    def read_update(self, update: Event) -> bool:
        """It passes most faults off as the model's text, and then ends the turn as usual."""
        told = update["_meta"]["codex"]
        if told["threadStatus"]:
            self._broken = told["threadStatus"].text("type") == "systemError"
        if told["error"].flag("willRetry"):
            self.retry(complaint(told["error"]))
        elif update.text("sessionUpdate") == "agent_message_chunk" and self._broken:
            self.fail(update["content"].text("text"))
            return True
        elif update.text("sessionUpdate") == "tool_call":
            self.stop_waiting()
        return super().read_update(update)

    def read_call(self, update: Event) -> None:
        """Only the calls that the file can be checked against. It renames the others."""
        is_plain = update["rawInput"].text("command") or update.text("kind") == "edit"
        if is_plain or update.text("toolCallId") in self.calls:
            super().read_call(update)

    def read_ask(self, call: Event) -> None:
        call_id, given = call.text("toolCallId"), call["rawInput"]
        self._paths[call_id] = [place.text("path") for place in call.each("locations")]
        self._asks.append(("", Event(given.data | {"itemId": call_id})))

    def read_usage(self, counts: Event) -> None:
        """These leave out the subagents."""

    def recover(self, sessions: Sessions) -> None:
        streamed = self.transcript.turns
        super().recover(sessions)
        self.reports_all_calls = self.transcript.turns is not streamed


def _launch(job: Job) -> Launch:
    own = launch(replace(job, session=None, args=[]))
    overrides = [value for flag, value in pairwise(own.args) if flag == "-c"]
    overrides += [f"model={json.dumps(job.model)}"] if job.model else []
    flags = [word for each in overrides for word in ("-c", each)]
    started = acp.through_bridge(job, own, "CODEX_PATH", [*flags, *job.args])
    started.env["CODEX_CONFIG"] = json.dumps({"bypass_hook_trust": True})
    if not job.url and KEYS[0] in started.env:
        started.env["DEFAULT_AUTH_REQUEST"] = json.dumps({"methodId": "api-key"})
    if not job.options.permission_mode:
        # In its default mode a second model answers the prompts, and not the user.
        mode = "workspace-write" if job.options.on_ask else "agent-full-access"
        started.env["INITIAL_AGENT_MODE"] = mode
    started.drive = _converse
    return started


def _converse(job: Job, process: Process, reader: StreamReader) -> None:
    # The servers are in its settings. What other CLIs call a command is a skill, named with `$`.
    said = [f"${m[1:]}" if m.startswith("/") and m != "/compact" else m for m in job.messages]
    mode = job.options.permission_mode
    options = job.options.model_copy(update={"permission_mode": _MODES.get(mode or "", mode)})
    acp.converse(replace(job, servers={}, messages=said, options=options), process, reader)


MODE = Mode(
    _launch,
    Reader,
    offers=(*acp.OFFERS, "record_hooks", "dry_shell", "compact"),
    refuses={**acp.REFUSES, "untrusted": "`codex-acp` trusts every folder"},
    bridge=Bridge(_PACKAGE, "2.13.0"),
)
