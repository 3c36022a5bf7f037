"""The Agent Client Protocol: what its messages tell, and how a launch comes to speak it."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from flipwatch.agents.adapter import Job, Launch
from flipwatch.agents.events import Event, one_line
from flipwatch.agents.faults import provider_error
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.agents.stream import StreamReader, target_of
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.transcript import (
    REPLY_CUT,
    UNNAMED,
    ToolCall,
    ToolKind,
    Transcript,
    Turn,
    Usage,
)
from flipwatch.sandbox import Process

OFFERS = ("permission_mode", "on_ask", "mcp_servers", "command", "conversation")
"""What the protocol itself can do."""
REFUSES = {"directory: missing": "the session's folder must exist"}

_ASKS = "session/request_permission"
_PROMPT = "session/prompt"
_BRIDGED = f"{OWN_FOLDER}/bridged"
# A bridge may exit while its CLI still runs the hooks of the session's end.
_OUTLASTS_THE_CLI = """\
{bridge}
status=$?
while kill -0 "$(cat {pid})"; do sleep 0.05; done 2> /dev/null
exit $status
"""
_ERRORS = {-32000: ErrorKind.AUTH, -32003: ErrorKind.RATE_LIMIT, -32004: ErrorKind.PROVIDER_DOWN}
_KINDS: dict[str, ToolKind] = {
    "execute": "shell",
    "read": "read",
    **dict.fromkeys(("edit", "delete", "move"), "write"),
}
# The protocol has no kind for these, so only their usual names tell them.
_BY_NAME: dict[str, ToolKind] = {"agent": "spawn", "task": "spawn", "skill": "skill"}
_NO_SUBAGENT = (*_KINDS, "search", "fetch", "switch_mode")
_PASSED_OVER = re.compile(
    r"(available_commands|compaction|config_option|cursor|prompt_suggestions|session_info|usage)"
    r"_update|plan(_update|_removed)?|(user_message|compaction_summary)_chunk|notice"
)


class AcpReader(StreamReader):
    """Reads the protocol's standard messages. A CLI's own reader extends it."""

    reports_all_calls = False
    """The protocol lets an agent leave out a call, as some do with one that they refuse."""
    sees_images = False
    """For a CLI that takes them though it says that it does not."""

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self.over_acp = False
        """False while a CLI that can do both writes its own events."""
        self.awaited: str | None = None
        """The method of our latest request."""
        self.prompted: set[str] = set()
        """The calls that the user was asked about."""
        self.user_denies = False
        self.modes: list[str] = []
        self.mode_option: str | None = None
        """The setting that holds the mode, for an agent that has no other way to set it."""
        self.reports: dict[str, Event] = {}
        """All that was told of each call. An update gives only what has changed."""
        self.open_turn: Turn | None = None
        self._speaker: str | None = None
        self._with_input: set[str] = set()
        self._silent: set[str] = set()
        """The calls that ended with no word of their output."""
        self._totals_told: list[Usage | None] = []
        self._last_words = self._last_complaint = ""

    def feed(self, line: str) -> bool:
        self._last_words = line.strip() or self._last_words
        return super().feed(line)

    def hear(self, line: str) -> bool:
        self._last_complaint = line.strip() or self._last_complaint
        return super().hear(line)

    def read(self, event: Event) -> bool:
        return "jsonrpc" in event.data and self.read_message(event)

    def read_message(self, message: Event) -> bool:
        self.over_acp = True
        method, params = message.text("method"), message["params"]
        if method == _ASKS:
            self.prompted.add(params["toolCall"].text("toolCallId"))
            self.read_ask(params["toolCall"])
        elif params["update"].text("sessionUpdate") == "current_mode_update":
            if not self.transcript.turns:
                self.transcript.permission_mode = params["update"].text("currentModeId") or None
        elif method:
            if self.awaited not in (None, _PROMPT):  # A session that is loaded tells its past.
                return True
            session, main = params.text("sessionId"), self.transcript.session_id
            child = session if main and session != main else ""
            self._speaker = child or params["update"]["_meta"].text("parentToolCallId") or None
            return self.read_update(params["update"]) or method != "session/update"
        elif message.data.get("error") is not None:
            self._read_error(message["error"])
        else:
            self.read_answer(message["result"])
        return True

    def read_update(self, update: Event) -> bool:
        """Take in what a session tells of its work. False means that it is of an unknown kind."""
        match update.text("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" as kind:
                said = update["content"].text("text") if kind == "agent_message_chunk" else ""
                self.add_text(self.turn(), said)
                if usage := _usage(update["_meta"]["usage"]):
                    self.turn().usage = Usage.sum([self.turn().usage, usage])
            case "tool_call" | "tool_call_update":
                self.read_call(update)
            case "token_usage":
                self.add_usage(update.text("model") or self.model, _usage(update["usage"]))
            case "subagent_update":
                self.subagent(update.text("sessionId"), update.text("title"))
            case other:
                if "tool" in other and "delta" not in other:
                    self.confusion = (
                        f"`{one_line(other)}` looks like a tool call of an unknown form"
                    )
                return bool(_PASSED_OVER.fullmatch(other))
        return True

    def read_ask(self, call: Event) -> None:
        """Take in the call that a prompt is about. It may be all that is told of that call."""
        self.read_call(call)

    def read_call(self, update: Event) -> None:
        if not (call_id := update.text("toolCallId")):
            self.confusion = "a tool call has no id"
            return
        if self.starts_anew(update):
            self.calls.pop(call_id, None)
            self.reports.pop(call_id, None)
        earlier = self.reports.get(call_id, Event()).data
        told = {key: value for key, value in update.data.items() if value not in (None, "", {})}
        report = self.reports[call_id] = Event(earlier | told)
        call = self.calls.get(call_id) or self.add_call(
            self.turn_for_call(), call_id, self.name_of(report), Event()
        )
        if isinstance(update.data.get("rawInput"), dict):
            self._with_input.add(call_id)
        # The arguments often come after the call.
        if call_id in self.calls and {"rawInput", "kind", "title", "locations"} & told.keys():
            self._describe(call, report)
        if update.text("status") in ("completed", "failed"):
            self.settle(call, report)
        if call.result is not None or call_id not in self.calls:  # Output would only fill memory.
            self.reports[call_id] = Event({"kind": report.text("kind")})

    def starts_anew(self, update: Event) -> bool:
        """Some providers give every call the same id."""
        known = self.calls.get(update.text("toolCallId"))
        is_start = "tool_call" in (update.text("sessionUpdate"), update.text("type"))
        return known is None or (is_start and known.result is not None)

    def name_of(self, report: Event) -> str:
        """A title is for people, and need not be the tool's name."""
        name = report.text("name") or report["_meta"].text("toolName")
        return one_line(name or f"{UNNAMED} {report.text('title')[:60]}")

    def _describe(self, call: ToolCall, report: Event) -> None:
        if call.result is not None:
            return
        if not any(call.name in names for names in self.tools.values()):
            call.kind = _KINDS.get(report.text("kind")) or _BY_NAME.get(call.name.lower(), "other")
        arguments = report["rawInput"]
        if arguments.data != call.arguments and self._fits(len(json.dumps(arguments.data))):
            call.arguments = arguments.data
        places = (
            each.text("path") for each in (*report.each("locations"), *report.each("content"))
        )
        place = next(filter(None, places), "") if call.kind in ("read", "write") else ""
        call.target = target_of(call.kind, arguments) or place or call.target

    def shows_exit(self, call: ToolCall, report: Event) -> bool:
        """Some agents call a command `completed` whatever its status."""
        return 0 in (report["rawOutput"].data.get(key) for key in ("exit_code", "exitCode"))

    def settle(self, call: ToolCall, report: Event) -> None:
        """Take in the end of a call."""
        output = report["rawOutput"]
        texts = (part["content"].text("text") for part in report.each("content"))
        text = "\n".join(filter(None, texts)) or report.content("rawOutput")
        exited = bool(output.count("exit_code") or output.count("exitCode"))
        completed = report.text("status") == "completed"
        shown = self.shows_exit(call, report)
        self.add_result(call.id, text, failed=exited or not completed, exit_shown=shown)
        if not (text or any(part.text("type") == "diff" for part in report.each("content"))):
            self._silent.add(call.id)
        # A failure alone may be a refusal, or a call that went wrong. The protocol does not say.
        call.permission = "allowed" if completed or exited else None
        if self.open_turn and self.open_turn.tool_calls:
            self.open_turn = None

    def turn(self) -> Turn:
        """The protocol does not mark replies. A new one is taken to start after a call's end."""
        if self.open_turn is None or self.open_turn.subagent != self._speaker:
            self.open_turn = self.new_turn(subagent=self._speaker)
            if self._speaker:
                self.subagent(self._speaker)
        return self.open_turn

    def turn_for_call(self) -> Turn:
        return self.turn()

    def read_answer(self, result: Event) -> None:
        """Take in the result of a request."""
        known = self.transcript.session_id or self.previous.session_id
        self.transcript.session_id = result.text("sessionId") or known
        if reason := result.text("stopReason"):
            self._read_stop(reason)
            self.read_usage(result["usage"])
            return
        mode = result["modes"].text("currentModeId")
        self.modes = [m.text("id") for m in result["modes"].each("availableModes")] or self.modes
        for option in [] if mode else result.each("configOptions"):
            if option.text("category") == "mode":
                mode, self.mode_option = option.text("currentValue"), option.text("id")
                self.modes = [each.text("value") for each in option.each("options")]
        self.transcript.permission_mode = mode or self.transcript.permission_mode

    def read_usage(self, counts: Event) -> None:
        """Take in a prompt's tokens, unless they were told on the way."""
        if not (self.transcript.usage_by_model or any(t.usage for t in self.transcript.turns)):
            self._totals_told.append(_usage(counts))

    def _read_stop(self, reason: str) -> None:
        self.concluded, self.open_turn = True, None
        self.out_of_turns |= reason == "max_turn_requests"
        self.declined |= reason in ("refusal", "cancelled")
        if reason == "max_tokens":
            self.note(REPLY_CUT)
            self.transcript.add_gap(["output"], "cut", REPLY_CUT)
        elif reason == "refusal":
            self.refused = True
            self.note("the agent refused to go on")
        elif reason == "cancelled":
            self.note("the agent cancelled the turn, as some do when a tool is not approved")

    def _read_error(self, error: Event) -> None:
        if self.failure and self.failure.kind != ErrorKind.CRASHED:
            return
        code, data = error.data.get("code"), error.data.get("data")
        code = code if isinstance(code, int) else 0
        said = f"{error.text('message')} {json.dumps(data) if data else ''}"
        message = said if self.awaited in (None, _PROMPT) else f"`{self.awaited}` failed: {said}"
        # Some give the provider's status as the code, and 500 for any fault of their own.
        self.fail(message, code if 400 <= code < 600 and code != 500 else None)
        # The protocol has no code for a quota or a bad request, and its codes carry no wait.
        exact = (_ERRORS.get(code), ErrorKind.QUOTA, ErrorKind.REQUEST)
        if code in _ERRORS and not (self.failure and self.failure.kind in exact):
            self.failure = TrialError(kind=_ERRORS[code], message=one_line(message))

    def went_unanswered(self, request: Event) -> None:
        """A prompt that got an error was not answered as the case says."""
        if request.text("method") == _ASKS:
            message = "it asked for a permission, with no option that fits the case's answer"
            self.failure = TrialError(kind=ErrorKind.UNREADABLE, message=message)

    def exited(self, code: int | None) -> None:
        """Without a session there was no trial, even if the program only ran out of time."""
        super().exited(code)
        if self.failure or self.awaited in (None, _PROMPT) or (code and self._last_complaint):
            return
        words = one_line(self._last_complaint or ("" if self.over_acp else self._last_words))
        when = "in time" if code is None else "before it exited"
        message = f"it did not answer ACP's `{self.awaited}` {when}"
        message += f"; its last words: {words[:200]}" if words else ""
        unknown = TrialError(kind=ErrorKind.UNREADABLE, message=message)
        self.failure = provider_error(message, own=self.faults) or unknown

    def tell_permission(self, call: ToolCall) -> None:
        """Called for each call once all is read."""
        if call.id in self.prompted:
            call.permission = "asked"
            call.failed |= self.user_denies and call.result is None  # Some say no more of it.

    def finish(self) -> Transcript:
        transcript = self.transcript
        if None not in self._totals_told and not any(turn.usage for turn in transcript.turns):
            self.add_usage(self.model, Usage.sum(self._totals_told))
        if self.over_acp:
            self.note_what_is_untold()
        transcript = super().finish()
        for call in transcript.tool_calls if self.over_acp else ():
            self.tell_permission(call)
        return transcript

    def note_what_is_untold(self) -> None:
        """Nothing is known to be absent from what an agent need not report."""
        transcript = self.transcript
        if not self.reports_all_calls:
            detail = "over ACP a call may go unreported; see `reports_all_calls`"
            transcript.add_gap(["events"], "unreadable", detail)
        heard = any(turn.subagent for turn in transcript.turns)
        for call in transcript.tool_calls:
            if call.kind == "other":
                whole = bool(call.arguments or self.tools) or call.id in self._with_input
            else:
                whole = bool(call.arguments and call.target)
            if call.id in self.reports and not whole:
                detail = f"the agent did not report all the arguments of `{call.name}`"
                transcript.add_gap(["events"], "unreadable", detail)
            if call.id in self._silent and not self.tools:
                call.result = None
            kind = self.reports.get(call.id, Event()).text("kind")
            unknown = (
                not self.tools and kind not in _NO_SUBAGENT and not call.name.startswith("mcp")
            )
            if unknown or (call.kind == "spawn" and not call.failed and not heard):
                detail = f"the work of a subagent that `{call.name}` may have started is not known"
                transcript.add_gap(["children"], "unreadable", detail)


def _usage(counts: Event) -> Usage | None:
    """Agents differ on what the input and the output include. Their total shows it."""
    if not {"inputTokens", "outputTokens"} <= counts.data.keys():
        return None
    told = Usage(
        input=counts.count("inputTokens"),
        cache_read=counts.count("cachedReadTokens"),
        cache_write=counts.count("cachedWriteTokens"),
        output=counts.count("outputTokens"),
        reasoning=counts.count("thoughtTokens"),
    )
    total = counts.count("totalTokens")
    if total == told.total:
        return told
    return Usage.from_totals(cached_in_input=total != told.total - told.reasoning, **dict(told))


def converse(
    job: Job,
    process: Process,
    reader: StreamReader,
    *,
    meta: Mapping[str, Any] | None = None,
    sets_mode: bool = True,
) -> None:
    """Open a session, send each of the user's messages, and answer each prompt.

    `meta` goes with the session, and is the CLI's own affair. Without `sets_mode`, the launch has
    seen to `permission_mode`.
    """
    from flipwatch.agents.acp_client import Editor

    assert isinstance(reader, AcpReader)
    mode = job.options.permission_mode
    Editor(job, reader, meta or {}).run(process, mode if sets_mode and mode != "unset" else None)
    reader.awaits_message = False


def through_bridge(job: Job, started: Launch, variable: str, flags: Sequence[str]) -> Launch:
    """Start the bridge instead. `variable` names the CLI to it, which also gets `flags`."""
    pid, cli = (shlex.quote(str(path)) for path in (job.home / f"{_BRIDGED}.pid", job.program))
    script = f'#!/bin/sh\necho $$ > {pid}\nexec {cli} "$@" {shlex.join(flags)}\n'
    args = ["-c", _OUTLASTS_THE_CLI.format(bridge=shlex.quote(str(job.bridge)), pid=pid)]
    env = started.env | {variable: str(job.home / _BRIDGED)}
    files = started.files | {_BRIDGED: script}
    return replace(
        started, args=args, env=env, stdin=None, files=files, drive=converse, program="/bin/sh"
    )
