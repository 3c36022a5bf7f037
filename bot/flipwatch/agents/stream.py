"""Builds a transcript from a program's JSON events, and tells how the program ended."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from typing import TYPE_CHECKING, Any, ClassVar

from flipwatch.agents.events import Event, one_line, other_model_notes
from flipwatch.agents.faults import Faults, provider_error
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.transcript import (
    CHILD_MISSING,
    LONGEST_UNKNOWN_EVENT,
    OUTPUT_CUT,
    Ending,
    GapState,
    Subagent,
    ToolCall,
    ToolKind,
    Transcript,
    Turn,
    Usage,
    is_garbled,
)
from flipwatch.model.trial import ModelRequest
from flipwatch.sandbox import Finished

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Tools
    from flipwatch.agents.home import Sessions


MOST_UNKNOWN_EVENTS = 20
LONGEST_RESULT = 20_000
MOST_KEPT = 8_000_000
"""Characters of one transcript. Past that it has holes, and is not judged."""
_COST_OF_AN_ENTRY = 200
PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_TOOL_EVENT = re.compile(
    r"(tool.?(use|call)|function.?call|command.?exec)(?!.*(progress|summary|delta))", re.IGNORECASE
)
_TARGETS: dict[ToolKind, tuple[str, ...]] = {
    "shell": ("command", "cmd"),
    "write": ("file_path", "filePath", "path", "notebook_path"),
    "read": ("file_path", "filePath", "path", "target_file"),
    "skill": ("skill", "name", "command"),
    "spawn": ("prompt", "message"),
}

DETAIL_LIMIT = 1_000
_MOST_WAITING = 0.25
"""The share of its time that an agent may lose to retries, and still answer for a timeout."""
Waits = list[tuple[TrialError, float]]
"""Each fault that was retried, and the seconds that this took."""


class StreamReader(ABC):
    """A subclass implements `read`, and keeps the attributes that say how the run stands."""

    tools: ClassVar["Tools"] = {}
    """The CLI's own tool names, by portable name."""
    faults: ClassVar[Faults] = {}
    """The CLI's own words for its provider's faults."""
    asides: ClassVar[tuple[str, ...]] = ()
    """Words of its lines on stderr about requests that it can do without."""
    session_files: ClassVar[str | None] = None
    """A glob, in the home, for the JSON Lines files that `recover` needs."""

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        self.transcript = Transcript()
        self.previous = previous or Transcript()
        self.model = self._asked = model
        """The model that the CLI says that it will use, or else the one that was asked for."""
        self.concluded = False
        """The final event has come."""
        self.declined = False
        """The CLI says that it never asked the model, as when a hook blocks the prompt."""
        self.is_looping = False
        """It would go on asking for ever, so it gets no time to exit by itself."""
        self.refused = False
        """It would not go on, and did not say whether a hook or its provider is why."""
        self.gave_final_text = False
        """The CLI said what its final text is, so no earlier text may stand in for an empty one."""
        self.awaits_message = False
        """The user has more to say, so the end of an answer is not the end."""
        self.out_of_turns = False
        self.failure: TrialError | None = None
        """What the CLI gave up on. Its kind is `crashed` unless the provider is the cause."""
        self.waiting_on: TrialError | None = None
        """The provider's fault that the CLI is retrying."""
        self.waits: Waits = []
        self.confusion: str | None = None
        """Why the transcript cannot be trusted to be whole."""
        self.calls: dict[str, ToolCall] = {}
        self.last_heard = time.monotonic()
        self._waiting_since: float | None = None
        self._unknown = 0
        self._lost: tuple[GapState, str] | None = None
        self._room = MOST_KEPT

    @classmethod
    def recognises(cls, event: Event) -> bool:
        """Whether only this CLI writes such an event."""
        return False

    @abstractmethod
    def read(self, event: Event) -> bool:
        """Take in an event. False means that it is of an unknown kind."""

    def feed(self, line: str) -> bool:
        """Take in a line of stdout. True means that nothing more is needed from the program."""
        event, self.last_heard = Event.parse(line), time.monotonic()
        if line.strip() and not (event and self.read(event)):
            self._unknown += 1
            if not event and is_garbled(line):
                self._lose("garbled", f"a line of the output is not JSON: {one_line(line)[:80]}")
            if kind := _tool_event(event):
                self.confusion = f"`{one_line(kind)}` looks like a tool call of an unknown form"
            if self._unknown <= MOST_UNKNOWN_EVENTS:
                whole = event and len(line) <= LONGEST_UNKNOWN_EVENT and line.count("[") < 100
                kept = event.data if whole else line.strip()[:LONGEST_UNKNOWN_EVENT]
                self.transcript.unknown_events.append(kept)
        return self.is_over()

    def _lose(self, state: GapState, detail: str) -> None:
        self._lost = self._lost or (state, detail)
        self.transcript.add_gap(["events"], state, detail)

    def take_losses(self, done: Finished) -> None:
        """Take in what the process's output lost on its way. Call before `finish`."""
        if done.lost_lines:
            self._lose("cut", "a line of the output was too long, or there were too many")
        if done.stdout_cut:
            self.transcript.add_gap(["stream"], "cut", OUTPUT_CUT)

    def hear(self, line: str) -> bool:
        """Like `feed`, for stderr."""
        return self.is_over()

    def exited(self, code: int | None) -> None:  # noqa: B027
        """Take in the exit status, for a CLI that tells a failure's cause by it."""

    def is_busy(self) -> bool:
        """Whether a tool is running."""
        return any(call.result is None for call in self.calls.values())

    def is_over(self) -> bool:
        return (self.concluded and not self.awaits_message) or self.failure is not None

    def recover(self, sessions: "Sessions") -> None:  # noqa: B027
        """Add what the stream leaves out, from the files that the CLI wrote in its home."""

    def whole(self, entries: list[Event]) -> list[Event]:
        """The entries of a session file that no stream vouches for. A broken one is a gap."""
        if not all(entries):
            self._lose("garbled", "a line of the session file is not JSON")
        return entries

    def finish(self) -> Transcript:
        """Fill in whatever follows from the turns."""
        result = self.transcript
        main = [turn for turn in result.turns if turn.subagent is None]
        if not (result.final_text or self.gave_final_text):
            result.final_text = next((turn.text for turn in main[::-1] if turn.text), "")
        if self._lost and not self.gave_final_text:  # the lost line may have been the last text
            result.add_gap(["output"], *self._lost)
        if any(call.result_is_cut for call in result.tool_calls):
            result.add_gap(["results"], "cut", "a tool's result was too long to keep whole")
        for turn in main:
            turn.model = turn.model or self.model
        result.model = main[-1].model if main else None
        for child in result.subagents:
            own = [turn for turn in result.turns if turn.subagent == child.id]
            child.usage = child.usage or Usage.sum(turn.usage for turn in own)
            child.model = next((turn.model for turn in own if turn.model), child.model)
        if not result.usage_by_model:
            for turn in result.turns:
                self.add_usage(turn.model, turn.usage or turn.early_usage)
        result.usage = Usage.sum(result.usage_by_model.values())
        result.notes += other_model_notes(result, self._asked, self.model)
        if self._unknown:
            self.note(f"{self._unknown} line(s) of the output were not understood")
        return result

    def new_turn(self, **fields: Any) -> Turn:
        """Start a reply of the model, which also shows that the provider answers."""
        self.stop_waiting()
        self.concluded = False
        turn = Turn(**fields)
        if self._fits(len(turn.text)):
            self.transcript.turns.append(turn)
        return turn

    def add_text(self, turn: Turn, text: str, separator: str = "") -> None:
        if text and self._fits(len(text), overhead=0):
            turn.text += separator + text if turn.text else text

    def add_call(self, turn: Turn, call_id: str, name: str, arguments: Event) -> ToolCall:
        kinds = [kind for kind, names in self.tools.items() if name in names]
        kind: ToolKind = kinds[0] if kinds else "other"
        target = target_of(kind, arguments)
        call = ToolCall(id=call_id, name=name, kind=kind, arguments=arguments.data, target=target)
        call.exit_unknown = kind == "shell"
        if not name:
            self.confusion = "a tool call has no name"
        if self._fits(len(json.dumps(arguments.data))):
            turn.tool_calls.append(call)
            self.calls[call_id] = call
        return call

    def add_result(self, call_id: str, text: str, *, failed: bool, exit_shown: bool = True) -> None:
        """Without `exit_shown`, a command that has not `failed` may still have gone wrong."""
        if (call := self.calls.get(call_id)) is None:
            self.confusion = self.confusion or "a tool's result came without its call"
            return
        if len(text) > LONGEST_RESULT:
            half = LONGEST_RESULT // 2
            text = f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
        if self._fits(len(text)):
            call.result, call.failed = text, failed
            call.exit_unknown = call.kind == "shell" and not (failed or exit_shown)

    def add_usage(self, model: str | None, usage: Usage | None) -> None:
        totals = self.transcript.usage_by_model
        if usage and usage.total:
            totals[model or "unknown"] = totals.get(model or "unknown", Usage()) + usage

    def subagent(self, child_id: str, name: str = "") -> Subagent:
        children = self.transcript.subagents
        child = next((child for child in children if child.id == child_id), None)
        if child is None:
            child = Subagent(id=child_id)
            if self._fits(len(child_id)):
                children.append(child)
        child.name = child.name or name
        return child

    def fail(
        self,
        message: str,
        status: int | None = None,
        *,
        details: str = "",
        retry_after: float | None = None,
    ) -> None:
        unexplained = TrialError(kind=ErrorKind.CRASHED, message=one_line(message) or "no reason")
        told = provider_error(
            message, status, self.faults, details=details, retry_after=retry_after
        )
        self.failure = told or unexplained
        # A CLI's last word often leaves out the wait that it knew of while it retried.
        if told and self.waiting_on and self.waiting_on.kind == told.kind:
            told.retry_after = told.retry_after or self.waiting_on.retry_after

    def retry(
        self, message: str, status: int | None = None, seconds: float | None = None
    ) -> TrialError | None:
        """The CLI will ask again: in `seconds`, or else the wait is timed until `stop_waiting`."""
        if fault := provider_error(message, status, self.faults):
            self.stop_waiting()
            self.waiting_on = fault
            if seconds is None:
                self._waiting_since = time.monotonic()
            else:
                self._add_wait(fault, seconds)
                fault.retry_after = fault.retry_after or seconds or None
        return fault

    def stop_waiting(self) -> None:
        if self.waiting_on and self._waiting_since is not None:
            self._add_wait(self.waiting_on, time.monotonic() - self._waiting_since)
        self.waiting_on = self._waiting_since = None

    def _add_wait(self, fault: TrialError, seconds: float) -> None:
        if self._fits(len(fault.message)):
            self.waits.append((fault, seconds))

    def note(self, text: str) -> None:
        if text not in self.transcript.notes and self._fits(len(text)):
            self.transcript.notes.append(text)

    def note_missing_children(self) -> None:
        """For a CLI whose totals have only the turns that are known."""
        heard = {turn.subagent for turn in self.transcript.turns}
        if any(child.id not in heard for child in self.transcript.subagents):
            self.note(CHILD_MISSING)
            self.transcript.add_gap(["children"], "unreadable", "a subagent's work is not reported")

    def _fits(self, size: int, overhead: int = _COST_OF_AN_ENTRY) -> bool:
        self._room -= size + overhead
        if self._room < 0:
            self.confusion = f"the transcript is over {MOST_KEPT:,} characters long"
        return self._room >= 0


def target_of(kind: ToolKind, arguments: Event) -> str:
    return next(filter(None, map(arguments.text, _TARGETS.get(kind, ()))), "")


def _tool_event(event: Event) -> str | None:
    """The type of an unknown event whose loss could let a "did not call" grader pass."""
    kinds = (each.text("type") for each in (event, event["item"], event["part"]))
    return next((kind for kind in kinds if _TOOL_EVENT.search(kind)), None)


def adopt_turns(transcript: Transcript, recorded: list[Turn]) -> bool:
    """Take the main agent's turns from its session file, which has more detail than the stream.

    The agent can edit that file, so it is passed over unless it has every call of the stream.
    """

    def tally(calls: list[ToolCall]) -> Counter[tuple[str, str]]:
        return Counter((call.kind, call.target if call.kind == "shell" else "") for call in calls)

    calls = [call for turn in recorded for call in turn.tool_calls]
    if not recorded or tally(transcript.tool_calls) - tally(calls):
        return False
    said = (turn.text for turn in transcript.turns[::-1] if turn.text)
    transcript.final_text = transcript.final_text or next(said, "")
    transcript.turns = recorded
    return True


def insert_child_turns(
    transcript: Transcript, child: str, turns: list[Turn], spawned_by: ToolCall | None
) -> None:
    """Put a child's turns after the call that spawned it, and after those that it already has."""
    related = [
        index
        for index, turn in enumerate(transcript.turns)
        if turn.subagent == child or any(call is spawned_by for call in turn.tool_calls)
    ]
    for turn in turns:
        turn.subagent = child
    place = related[-1] + 1 if related else len(transcript.turns)
    transcript.turns[place:place] = turns


def process_ending(done: Finished) -> Ending:
    """What the process alone shows. One that was ended for lingering has no status of its own."""
    detail = done.stderr.strip()[-DETAIL_LIMIT:]
    if done.lingered:
        return Ending()
    if done.timed_out:
        return Ending(kind="timeout", detail=detail)
    if done.exit_code:
        return Ending(kind="exit", exit_code=done.exit_code, detail=detail)
    return Ending(exit_code=0)


def stream_ending(reader: StreamReader, process: Ending, seen: TrialError | None = None) -> Ending:
    """`seen` is a fault of the provider that shows outside the stream. Call after `finish`."""

    def error(cause: TrialError) -> Ending:
        return process.model_copy(update={"kind": "error", "error": cause})

    failure, transcript = reader.failure, reader.transcript
    if failure and failure.kind != ErrorKind.CRASHED:
        return error(failure)
    if not (reader.concluded or reader.out_of_turns):
        early = process.kind == "exit" and not transcript.turns
        lines = process.detail.splitlines()
        told = "\n".join(line for line in lines if not any(it in line for it in reader.asides))
        said = provider_error(told, own=reader.faults) if early else None
        if cause := seen or reader.waiting_on or said:
            return error(cause)
    if failure and process.kind == "exit":
        return process.model_copy(update={"detail": failure.message})
    if failure:
        return error(failure)
    if reader.out_of_turns:
        ending = process.model_copy(update={"kind": "max_turns"})
    elif process.kind == "timeout" and reader.concluded:
        ending = Ending()
    else:
        ending = process
    if problem := reader.confusion or (ending.kind == "finished" and _gap(reader)):
        message = f"cannot understand the agent's output: {problem}"
        return error(TrialError(kind=ErrorKind.UNREADABLE, message=message))
    return ending


def scripted_fault(requests: list[ModelRequest]) -> TrialError | None:
    """The fault that the scripted model last gave, if it has not answered since."""
    last = next((each for each in requests[::-1] if each.sender != "side"), None)
    return _fault_of(last) if last else None


def scripted_waits(requests: list[ModelRequest]) -> Waits:
    """The scripted model sees every wait, whether or not the CLI shows it."""
    return [(fault, each.waited) for each in requests if each.waited and (fault := _fault_of(each))]


def _fault_of(request: ModelRequest) -> TrialError | None:
    if request.status < 400 and not request.complaint:
        return None
    said = f"the model answered {request.status}: {request.complaint}".removesuffix(": ")
    return provider_error(said, request.status)


def throttling(waits: Waits, timeout: float) -> TrialError | None:
    """Why an agent that ran out of time did not have its time, if it did not."""
    lost = min(sum(seconds for _, seconds in waits), timeout)
    if not waits or lost < timeout * _MOST_WAITING:
        return None
    last = waits[-1][0]
    message = f"it waited {lost:.0f} of its {timeout:g} s on its provider: {last.message}"
    return last.model_copy(update={"message": one_line(message)})


def _gap(reader: StreamReader) -> str | None:
    transcript = reader.transcript
    if not reader.concluded:
        return "it has no final event"
    said = transcript.final_text or any(turn.text for turn in transcript.turns)
    if not (said or transcript.tool_calls or reader.declined):
        return "it has no text and no tool call"
    return None
