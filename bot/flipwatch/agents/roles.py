"""The JSON Lines events by which a `command` agent reports roles, turns, tool calls and usage."""

import time
from collections.abc import Callable
from typing import get_args

from flipwatch.agents.ending import stream_ending
from flipwatch.agents.events import Event
from flipwatch.agents.faults import one_line
from flipwatch.agents.stream import StreamReader
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.transcript import Ending, ToolKind, Transcript, Turn
from flipwatch.model.usage import Usage

EVENTS_FORMAT = 1
MOST_ROLES = 200
_ERRORS = (ErrorKind.AUTH, ErrorKind.RATE_LIMIT, ErrorKind.MODEL_MISSING, ErrorKind.PROVIDER_DOWN)


class _OneRole(StreamReader):
    tools = {kind: (kind,) for kind in get_args(ToolKind)}

    def read(self, event: Event) -> bool:
        if event.count("format") > EVENTS_FORMAT:
            self.confusion = f"format {event.count('format')} needs a later flipwatch"
        match event.text("type"):
            case "turn":
                counts = {name: event["usage"].count(name) for name in Usage.model_fields}
                usage = Usage(**counts) if event["usage"] else None
                if unknown := sorted(event["usage"].data.keys() - counts.keys()):
                    self.confusion = f"unknown key `{one_line(unknown[0])}` in `usage`"
                model = event.text("model") or self.model
                self.new_turn(text=event.text("text"), model=model, usage=usage)
            case "tool":
                self._tool(event, (self.transcript.turns or [self.new_turn()])[-1])
            case "error":
                self.fail(event.text("message"))
                if (kind := event.text("kind")) in _ERRORS:
                    message = one_line(event.text("message") or kind)
                    self.failure = TrialError(kind=ErrorKind(kind), message=message)
            case "max_turns":
                self.out_of_turns = True
            case _:
                return event.text("type") == "role"
        return True

    def _tool(self, event: Event, turn: Turn) -> None:
        kind = event.text("kind") if event.text("kind") in self.tools else event.text("name")
        call = self.add_call(turn, str(len(self.calls)), kind, event["arguments"])
        call.name = event.text("name") or kind
        call.target = event.text("target") or call.target
        self.add_result(call.id, event.text("result"), failed=event.flag("failed"))


class RoleReader:
    """Starts a new transcript at each `role` event."""

    def __init__(self, model: str | None = None, clock: Callable[[], float] = time.monotonic):
        self._model = model
        self._clock = clock
        self._roles = [_OneRole(model)]
        self._starts = [clock()]

    @staticmethod
    def recognises(event: Event) -> bool:
        return event.text("type") in ("role", "turn")

    def feed(self, line: str) -> bool:
        event, current = Event.parse(line), self._roles[-1]
        if event.text("type") == "role":
            if len(self._roles) >= MOST_ROLES:
                current.confusion = f"it reports more than {MOST_ROLES} roles"
                return False
            if current.transcript.role or current.transcript.turns:
                self._roles.append(current := _OneRole())
                self._starts.append(self._clock())
            current.model = event.text("model") or self._model
            current.transcript.role = one_line(event.text("name")) or "unnamed"
            current.transcript.prompt = event.text("prompt")
        current.feed(line)
        return False

    def transcripts(self, process: Ending, seconds: float) -> list[Transcript]:
        """The process's ending belongs to the last role."""
        transcripts = [role.finish() for role in self._roles]
        offsets = [min(start - self._starts[0], seconds) for start in self._starts] + [seconds]
        spoke = any(each.final_text or each.tool_calls for each in transcripts)
        for index, role in enumerate(self._roles):
            own = process if role is self._roles[-1] else Ending()
            # The format has no final event, and one role may be silent where another was not.
            role.concluded, role.declined = own.kind != "timeout", spoke
            role.transcript.ending = stream_ending(role, own)
            role.transcript.seconds = offsets[index + 1] - offsets[index]
        return transcripts
