"""The event log of a team's trial, for `evaluate`. It holds only what was observed."""

import datetime
from pathlib import Path
from typing import Any

from flipwatch.model.event import EVENTS_FILE, EventType, WorkEvent
from flipwatch.model.team import Role
from flipwatch.sandbox import Secrets
from flipwatch.trial.team.briefing import Rejection
from flipwatch.trial.team.checks import Review


class EventWriter:
    """An event's subject is a role: the work that has to pass that role's checks."""

    def __init__(self, team: str, trial: str) -> None:
        self._team = team
        self._trial = trial
        self._events: list[WorkEvent] = []

    def started(self, role: Role, retry: int, answering: Rejection | None) -> None:
        if answering:
            failure = self._last(answering.role, EventType.VERIFY_FAILED)
            self._add(answering.role, EventType.HEAL_ATTEMPTED, "started", failure, by=role.name)
        self._add(role.name, EventType.STEP_STARTED, "started", None, retry_count=retry)

    def reviewed(self, role: Role, review: Review, retry: int) -> None:
        name = role.name
        cause = self._last(name, EventType.STEP_STARTED)
        if review.changed:
            files = len(review.changed)
            cause = self._add(name, EventType.WRITE_OBSERVED, "written", cause, files=files)
        if review.scope.outcome != "pass":
            facts = {"policy_id": "write-scope", "reason": review.scope.reason}
            self._add(name, EventType.GUARD_BLOCKED, "blocked", cause, **facts)
            self.ended(role, "blocked", review.scope.reason)
            return
        if review.changed and role.writes is not None:
            facts = {"policy_id": "write-scope", "reason": review.scope.reason}
            self._add(name, EventType.GUARD_ALLOWED, "allowed", cause, **facts)
        if (review.claim or review.gate) and not review.final:
            self._add(
                name,
                EventType.VERIFY_PASSED if review.passed else EventType.VERIFY_FAILED,
                "passed" if review.passed else "failed",
                self._last(name, EventType.HEAL_ATTEMPTED) or cause,
                required_checks_passed=review.passed,
                retry_count=retry,
                independent=review.gate is not None,
            )
        self.ended(role, "completed" if review.passed else "failed", "; ".join(review.reasons))

    def ended(self, role: Role, outcome: str, reason: str) -> None:
        start = self._last(role.name, EventType.STEP_STARTED)
        self._add(role.name, EventType(f"step.{outcome}"), outcome, start, reason=reason)

    def write(self, folder: Path, secrets: Secrets) -> None:
        text = "".join(event.model_dump_json() + "\n" for event in self._events)
        (folder / EVENTS_FILE).write_text(secrets.mask(text), encoding="utf-8")

    def _last(self, subject: str, kind: EventType) -> str | None:
        ids = [e.event_id for e in self._events if (e.subject_id, e.event_type) == (subject, kind)]
        return ids[-1] if ids else None

    def _add(
        self, subject: str, kind: EventType, outcome: str, parent: str | None, **facts: Any
    ) -> str:
        event = WorkEvent(
            event_id=f"e{len(self._events) + 1}",
            run_id=self._trial,
            workflow_id=self._team,
            stage=subject,
            event_type=kind,
            subject_id=subject,
            parent_id=parent,
            ts=datetime.datetime.now(datetime.UTC),
            outcome=outcome,
            source="flipwatch",
            evidence_ref=facts,
        )
        self._events.append(event)
        return event.event_id
