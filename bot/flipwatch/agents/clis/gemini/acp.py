"""Gemini CLI as an editor runs it."""

import re
from dataclasses import replace
from functools import partial

from flipwatch.agents import acp
from flipwatch.agents.adapter import Job, Launch, Mode
from flipwatch.agents.clis.gemini.launch import common_launch
from flipwatch.agents.clis.gemini.reader import GeminiReader
from flipwatch.agents.events import Event
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import LONGEST_RESULT

_TOOL_IN_ID = re.compile(r"(\w+?)(__|-\d)")


class Reader(acp.AcpReader, GeminiReader):
    """Its updates lack arguments, statuses and some refused calls, which its session file has."""

    def name_of(self, report: Event) -> str:
        found = _TOOL_IN_ID.match(report.text("toolCallId"))
        return found[1] if found else super().name_of(report)

    def read_call(self, update: Event) -> None:
        super().read_call(update)
        if (call := self.calls.get(update.text("toolCallId"))) and call.kind == "shell":
            call.target = call.target or update.text("title")

    def recover(self, sessions: Sessions) -> None:
        entries = [entry for _, added in sessions.added() for entry in added]
        for recorded in (call for entry in entries for call in entry.each("toolCalls")):
            # A refused command has no title, and another's may say more than the command.
            call, command = self.calls.get(recorded.text("id")), recorded["args"].text("command")
            if call and command and (not call.target or call.target.startswith(f"{command} ")):
                call.target = command
        streamed = self.transcript.turns
        super().recover(sessions)
        self.reports_all_calls = self.transcript.turns is not streamed
        # Why a call never started is only in the answer that the model got.
        parts = (part["functionResponse"] for entry in entries for part in entry.each("content"))
        errors = {part.text("id"): part["response"].text("error") for part in parts}
        for call in self.transcript.tool_calls:
            if call.result is None and errors.get(call.id):
                call.result, call.failed = errors[call.id][:LONGEST_RESULT], True


def _launch(job: Job) -> Launch:
    # The protocol brings the session and the servers.
    started = common_launch(replace(job, session=None, servers={}))
    started.args.insert(0, "--acp")
    started.drive = partial(acp.converse, sets_mode=False)
    return started


MODE = Mode(_launch, Reader, (*acp.OFFERS, "record_hooks", "dry_shell"), acp.REFUSES)
