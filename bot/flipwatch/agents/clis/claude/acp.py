"""Claude Code as an editor runs it, behind `claude-agent-acp`."""

from dataclasses import replace
from functools import partial

from flipwatch.agents import acp
from flipwatch.agents.adapter import Bridge, Job, Launch, Mode
from flipwatch.agents.clis.claude.launch import launch
from flipwatch.agents.clis.claude.reader import ClaudeReader
from flipwatch.agents.events import Event
from flipwatch.agents.npm import Package

# Its optional packages are a second Claude Code. Later releases need a newer Node.js than 20.
_PACKAGE = Package("@agentclientprotocol/claude-agent-acp", "claude-agent-acp", optional=False)
_EVENTS = [{"type": kind} for kind in ("system", "assistant", "user", "result")]


class Reader(acp.AcpReader, ClaudeReader):
    """The bridge passes on the CLI's own events, which have its models, tokens and subagents."""

    reports_all_calls = True

    def read_message(self, message: Event) -> bool:
        if message.text("method") == "_claude/sdkMessage":
            return ClaudeReader.read(self, message["params"]["message"])
        return super().read_message(message)

    def read_update(self, update: Event) -> bool:
        return True

    def read_ask(self, call: Event) -> None:
        request = {"tool_use_id": call.text("toolCallId")}
        ClaudeReader.read(self, Event({"type": "control_request", "request": request}))

    def read_usage(self, counts: Event) -> None:
        """These leave out the subagents."""


def _launch(job: Job) -> Launch:
    # The protocol brings the session, the servers and the mode.
    options = job.options.model_copy(
        update={"permission_mode": job.options.permission_mode and "unset"}
    )
    headless = launch(replace(job, session=None, servers={}, options=options))
    flags = [flag for flag in headless.args if flag != "-p"]
    started = acp.through_bridge(job, headless, "CLAUDE_CODE_EXECUTABLE", flags)
    # The bridge sets the model again, after the flag.
    started.env |= {"ANTHROPIC_MODEL": job.model} if job.model else {}
    started.drive = partial(acp.converse, meta={"claudeCode": {"emitRawSDKMessages": _EVENTS}})
    return started


MODE = Mode(
    _launch,
    Reader,
    offers=(*acp.OFFERS, "plugins", "record_hooks", "dry_shell", "compact"),
    refuses=acp.REFUSES,
    bridge=Bridge(_PACKAGE, "0.49.0"),
)
