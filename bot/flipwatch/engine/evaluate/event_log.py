"""Reads event logs, counting what is wrong with them instead of stopping at it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from flipwatch.model.event import WorkEvent
from flipwatch.suite.text import read_file

LARGEST_LOG = 200 * 2**20


@dataclass
class EventLog:
    events: list[WorkEvent] = field(default_factory=list)
    bad_lines: list[str] = field(default_factory=list)
    """Each as file:line: cause."""

    def of_type(self, *types: str) -> list[WorkEvent]:
        return [event for event in self.events if event.event_type in types]

    def subjects(self) -> list[list[WorkEvent]]:
        """Each subject's events by time, and in the file's order where times are equal."""
        grouped = defaultdict(list)
        for event in sorted(self.events, key=lambda event: event.ts):
            grouped[event.subject_id].append(event)
        return list(grouped.values())


def read_event_logs(paths: Sequence[Path]) -> EventLog:
    log = EventLog()
    for index, path in enumerate(paths):
        text = read_file(path, limit=LARGEST_LOG, lenient=True).text
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            try:
                event = WorkEvent.model_validate_json(line.encode(errors="replace"))
            except ValidationError as error:
                first = error.errors()[0]
                cause = f"`{first['loc'][0]}`: {first['msg']}" if first["loc"] else "not an event"
                log.bad_lines.append(f"{path.name}:{number}: {cause.lower()}")
                continue
            log.events.append(_scoped(event, f"{index}:"))
    return log


def _scoped(event: WorkEvent, prefix: str) -> WorkEvent:
    """Each trial has its own log, and two of them may use the same ids."""
    ids = {name: getattr(event, name) for name in ("event_id", "subject_id", "parent_id")}
    return event.model_copy(update={k: prefix + v for k, v in ids.items() if v is not None})
