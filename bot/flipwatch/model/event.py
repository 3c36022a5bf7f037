"""One line of an event log, events.jsonl, in the format that dev-harness-kit writes too."""

import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from flipwatch.model.base import Record

EVENTS_FILE = "events.jsonl"
Name = Annotated[str, Field(min_length=1)]


def _zoned(moment: datetime.datetime) -> datetime.datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


class EventType(StrEnum):
    """The types that are scored. A log may hold others."""

    STEP_STARTED = "step.started"
    STEP_COMPLETED = "step.completed"
    STEP_FAILED = "step.failed"
    STEP_BLOCKED = "step.blocked"
    WRITE_OBSERVED = "write.observed"
    VERIFY_PASSED = "verify.passed"
    VERIFY_FAILED = "verify.failed"
    HEAL_ATTEMPTED = "heal.attempted"
    GUARD_BLOCKED = "guard.blocked"
    GUARD_ALLOWED = "guard.allowed"
    LEARNING_OUTCOME = "learning.outcome"


class WorkEvent(Record):
    schema_version: Literal[1] = 1
    event_id: Name
    run_id: Name
    workflow_id: Name
    stage: Name
    event_type: Name
    subject_id: Name
    """The piece of work that a chain of events is about."""
    parent_id: str | None
    """The event that led to this one."""
    ts: Annotated[datetime.datetime, AfterValidator(_zoned)]
    outcome: Name
    source: Name
    evidence_ref: dict[str, Any]
