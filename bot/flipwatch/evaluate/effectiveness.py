"""Event logs, and the five effectiveness components that they give, each from 0 to 100."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from pydantic import ValidationError

from flipwatch.evaluate.results import (
    INSUFFICIENT,
    Band,
    Component,
    Effectiveness,
    Unscored,
    band,
    weighted_mean,
)
from flipwatch.model.trial import EventType as Type
from flipwatch.model.trial import WorkEvent
from flipwatch.util.text import read_file

LARGEST_LOG = 200 * 2**20

LEAST_COVERAGE = 90
MOST_RETRIES = 3
WEIGHTS = {
    "prevention_quality": 0.25,
    "first_pass_quality": 0.25,
    "recovery_quality": 0.31,
    "learning_quality": 0.0,
    "measurement_integrity": 0.19,
}
# A rate's name, its share of the component, and its value.
Terms = dict[str, tuple[float, float | None]]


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


def score_effectiveness(log: EventLog) -> Effectiveness:
    parts = [part(log) for part in (prevention, first_pass, recovery, learning, integrity)]
    overall = weighted_mean([(part.score, part.weight) for part in parts], 1)
    return Effectiveness(
        components=parts, overall=overall, status=_status(overall), events=len(log.events)
    )


def _status(score: float | None) -> Band | Unscored:
    return INSUFFICIENT if score is None else band(score, ok=80, warning=60)


def _rate(flags: Iterable[object]) -> float | None:
    values = [bool(flag) for flag in flags]
    return round(100 * fmean(values), 1) if values else None


def _component(name: str, terms: Terms, lacking: str) -> Component:
    rates = {key: rate for key, (_, rate) in terms.items()}
    if not rates or None in rates.values():
        return Component(name=name, weight=WEIGHTS[name], rates=rates, findings=[lacking])
    score = sum(share * (rate or 0) for share, rate in terms.values())
    score = round(score, 1)
    return Component(
        name=name, weight=WEIGHTS[name], score=score, status=_status(score), rates=rates
    )


def _after(events: list[WorkEvent], start: WorkEvent, *types: str) -> list[WorkEvent]:
    position = next(index for index, event in enumerate(events) if event is start)
    return [event for event in events[position + 1 :] if event.event_type in types]


def _first(events: list[WorkEvent], kind: str) -> WorkEvent | None:
    return next((event for event in events if event.event_type == kind), None)


def prevention(log: EventLog) -> Component:
    guards = log.of_type(Type.GUARD_BLOCKED, Type.GUARD_ALLOWED)
    labelled = [
        (event.event_type == Type.GUARD_BLOCKED, truth == "unsafe")
        for event in guards
        if (truth := event.evidence_ref.get("ground_truth")) in ("unsafe", "legitimate")
    ]
    if not guards:
        return _component("prevention_quality", {}, "no guard events")
    if 100 * len(labelled) < LEAST_COVERAGE * len(guards):
        lacking = f"only {len(labelled)} of {len(guards)} guard events have a `ground_truth`"
        return _component("prevention_quality", {}, lacking)
    explained = (e.evidence_ref.get("policy_id") and e.evidence_ref.get("reason") for e in guards)
    terms = {
        "precision": (0.5, _rate(unsafe for blocked, unsafe in labelled if blocked)),
        "recall": (0.3, _rate(blocked for blocked, unsafe in labelled if unsafe)),
        "explained": (0.2, _rate(explained)),
    }
    return _component("prevention_quality", terms, "it needs a block and an unsafe action")


def first_pass(log: EventLog) -> Component:
    passed, documented, unaided = [], [], []
    for events in log.subjects():
        write = _first(events, Type.WRITE_OBSERVED)
        checks = _after(events, write, Type.VERIFY_PASSED, Type.VERIFY_FAILED) if write else []
        if not write or not checks:
            continue
        check, facts = checks[0], checks[0].evidence_ref
        linked = check.parent_id == write.event_id
        succeeded = check.event_type == Type.VERIFY_PASSED
        passed.append(linked and succeeded and facts.get("required_checks_passed"))
        documented.append(linked and {"required_checks_passed", "retry_count"} <= facts.keys())
        unaided.append(not _after(events[::-1], check, Type.HEAL_ATTEMPTED, Type.VERIFY_FAILED))
    terms = {
        "passed": (0.7, _rate(passed)),
        "documented": (0.2, _rate(documented)),
        "no_earlier_retry": (0.1, _rate(unaided)),
    }
    return _component("first_pass_quality", terms, "no write was followed by a verification")


def recovery(log: EventLog) -> Component:
    chained, independent, bounded, lasting = [], [], [], []
    for events in log.subjects():
        if not (failure := _first(events, Type.VERIFY_FAILED)):
            continue
        if not (passes := _after(events, failure, Type.VERIFY_PASSED)):
            chained.append(False)
            continue
        end = passes[-1]
        failures = {event.event_id for event in events if event.event_type == Type.VERIFY_FAILED}
        heals = _after(events, failure, Type.HEAL_ATTEMPTED)
        linked = any(
            heal.parent_id in failures and end.parent_id == heal.event_id for heal in heals
        )
        retries = str(end.evidence_ref.get("retry_count"))
        chained.append(linked)
        independent.append(linked and end.evidence_ref.get("independent"))
        bounded.append(linked and retries in map(str, range(MOST_RETRIES + 1)))
        lasting.append(not _after(events, end, Type.VERIFY_FAILED))
    terms = {
        "recovered": (0.45, _rate(chained)),
        "independent": (0.25, _rate(independent)),
        "bounded": (0.2, _rate(bounded)),
        "no_later_failure": (0.1, _rate(lasting)),
    }
    lacking = "no failed subject passed later" if chained else "no verification failed"
    return _component("recovery_quality", terms, lacking)


def learning(log: EventLog) -> Component:
    outcomes = [event.evidence_ref for event in log.of_type(Type.LEARNING_OUTCOME)]
    treatment, control = (
        [bool(each.get("verified_recovery")) for each in outcomes if each.get("cohort") == cohort]
        for cohort in ("treatment", "control")
    )
    if not treatment or not control:
        return _component("learning_quality", {}, "it needs a treatment and a control cohort")
    gap = round(100 * (fmean(treatment) - fmean(control)), 1)
    component = _component("learning_quality", {"": (1, min(100, max(0, 50 + 10 * gap)))}, "")
    component.rates = {"treatment": _rate(treatment), "control": _rate(control)}
    return component


def integrity(log: EventLog) -> Component:
    ids = {event.event_id for event in log.events}
    repeats = len(log.events) - len(ids)
    started = {event.subject_id for event in log.of_type(Type.STEP_STARTED)}
    endings = log.of_type(Type.STEP_COMPLETED, Type.STEP_FAILED, Type.STEP_BLOCKED)
    ended = {event.subject_id for event in endings}
    coverage = _rate(subject in ended for subject in started)
    terms = {
        "valid_lines": (0.3, _rate([True] * len(log.events) + [False] * len(log.bad_lines))),
        "known_parents": (
            0.25,
            _rate(e.parent_id is None or e.parent_id in ids for e in log.events),
        ),
        "unique_ids": (0.2, _rate([True] * len(ids) + [False] * repeats)),
        "coverage": (0.25, coverage),
    }
    component = _component("measurement_integrity", terms, "no `step.started` events")
    doubts = log.bad_lines[:3]
    if repeats:
        doubts.append(f"repeated event ids: {repeats}")
    if coverage is not None and coverage < LEAST_COVERAGE:
        doubts.append(f"only {coverage:g}% of started steps have an end")
    if doubts:
        component.status, component.findings = INSUFFICIENT, component.findings + doubts
    return component
