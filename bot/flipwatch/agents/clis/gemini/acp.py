"""Gemini CLI as an editor runs it."""

import re
from dataclasses import replace
from functools import partial

from flipwatch.agents import acp
from flipwatch.agents.adapter import Job, Launch, Mode
from flipwatch.agents.clis.gemini.launch import launch
from flipwatch.agents.clis.gemini.reader import GeminiReader
from flipwatch.agents.events import Event

_TOOL_IN_ID = re.compile(r"(\w+?)(__|-\d)")


class Reader(acp.AcpReader, GeminiReader):
    """Its updates have no arguments and no exit status, which the session file then gives."""

    reports_all_calls = True

    def name_of(self, report: Event) -> str:
        found = _TOOL_IN_ID.match(report.text("toolCallId"))
        return found[1] if found else super().name_of(report)

    def read_call(self, update: Event) -> None:
        super().read_call(update)
        if (call := self.calls.get(update.text("toolCallId"))) and call.kind == "shell":
            call.target = call.target or update.text("title")


def _launch(job: Job) -> Launch:
    # Here it can be answered, and the protocol brings the session and the servers.
    options = job.options.model_copy(update={"on_ask": job.options.on_ask and "deny"})
    started = launch(replace(job, session=None, servers={}, options=options))
    at = started.args.index("--output-format")
    started.args[at : at + 2] = ["--acp"]
    started.drive = partial(acp.converse, sets_mode=False)
    return started


MODE = Mode(_launch, Reader, (*acp.OFFERS, "record_hooks", "dry_shell"), acp.REFUSES)
