"""Runs cases over a range of releases, and finds where their verdicts change."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from flipwatch.decide.kind import enough_trials
from flipwatch.engine.job import CellJob
from flipwatch.model.base import Record
from flipwatch.model.baseline import Tone
from flipwatch.model.case import Case
from flipwatch.model.errors import ErrorKind, ExitCode, Problem, UsageError
from flipwatch.model.trial import Trial
from flipwatch.releases.bisect import Search, bisect
from flipwatch.releases.diff import normalise
from flipwatch.releases.measurement import Ends, Measurement
from flipwatch.releases.runner import Halted, ReleaseRunner, Want
from flipwatch.report import figures
from flipwatch.report.table_rows import cited
from flipwatch.util.records import read_record
from flipwatch.version import VERSION

TIMELINE_FORMAT = 1

Sort = Literal["break", "mend", "change"]


class Shift(Record):
    """A change of verdict between two releases."""

    before: str
    after: str
    last_unchanged: str
    changed_by: str
    """The first release that was seen with the new verdict."""
    first_changed: str | None = None
    """The same as `changed_by`, or None while there are releases between the two."""
    reason: str = ""
    """Why the side that fails does so."""


class TimelineRow(Record):
    case: str
    hypothesis: str = ""
    """For a fact, what it is about."""
    report: str | None = None
    """The address of a report of this behaviour."""
    right: str | None = None
    """The outcome that the report of a fact asks for."""
    fingerprint: str = ""
    conditions: str | None = None
    """A digest of the subject, and of the agent's model and settings."""
    probe: bool = True
    fact: bool = False
    skipped: str | None = None
    """Why the case does not run on this agent. It then has no points."""
    points: list[Measurement] = []
    """Oldest first: the sampled releases, and those that narrowing tried for this case."""
    shifts: list[Shift] = []

    def point(self, version: str) -> Measurement | None:
        return next((each for each in self.points if each.version == version), None)

    @property
    def verdicts(self) -> list[str]:
        """Each that was seen, in the order of its first release."""
        return list(dict.fromkeys(each.verdict for each in self.points if each.verdict))

    def tone(self, verdict: str) -> Tone:
        if self.right and verdict != "flaky":
            return "good" if verdict == self.right else "bad"
        return figures.tone(verdict)

    def sort_of(self, shift: Shift) -> Sort:
        """What begins to work is a mend only if it was seen or reported to be broken."""
        moves = [(self.tone(each.before), self.tone(each.after)) for each in self.shifts]
        index = self.shifts.index(shift)
        if moves[index] == ("good", "bad"):
            return "break"
        was_broken = self.report or ("good", "bad") in moves[:index]
        return "mend" if moves[index] == ("bad", "good") and was_broken else "change"


class Timeline(Record):
    format: int = TIMELINE_FORMAT
    flipwatch: str = ""
    agent: str
    title: str
    """The CLI's name, such as Claude Code."""
    package: str | None = None
    """None where the versions are git commits."""
    releases: list[str] = []
    """Every release of the range, tried or not, oldest first."""
    sampled: list[str] = []
    """Those that were chosen, and not only tried to narrow a change."""
    rows: list[TimelineRow] = []
    installs: int = 0
    stopped: str | None = None
    """Why the sweep ended before it was done."""

    @property
    def points(self) -> list[Measurement]:
        return [point for row in self.rows for point in row.points]

    @property
    def shifts(self) -> list[tuple[TimelineRow, Shift]]:
        """Every row's, newest first."""
        order = {version: index for index, version in enumerate(self.releases)}
        found = [(row, shift) for row in self.rows for shift in row.shifts]
        return sorted(found, key=lambda each: -order.get(each[1].changed_by, 0))

    @property
    def exit_code(self) -> ExitCode:
        if self.stopped or any(point.verdict is None for point in self.points):
            return ExitCode.NOT_JUDGED
        return ExitCode.OK if self.points else ExitCode.NOTHING_RAN

    def part(self, cases: Collection[str], versions: Collection[str]) -> Self:
        rows = [
            row.model_copy(update={"points": [p for p in row.points if p.version in versions]})
            for row in self.rows
            if row.case in cases
        ]
        return self.model_copy(update={"rows": rows})

    def as_stored(self) -> str:
        """A line for each point, so that a renewed file's diff shows what was measured."""
        text = self.model_dump_json(indent=1, exclude_none=True)
        return re.sub(r"\n {5,}|\n {4}(?=})", " ", text) + "\n"


def read_timeline(path: Path) -> Timeline:
    """People edit these files, so what could not be drawn is refused by name."""
    timeline = read_record(path, Timeline)
    try:
        timeline.model_dump_json()
    except ValueError:
        raise UsageError(Problem("damaged: it holds half of a character", str(path))) from None
    for row in timeline.rows:
        if any(point.verdict == "" for point in row.points):
            raise UsageError(Problem(f"damaged at `{row.case}`: a verdict is empty", str(path)))
    return timeline


def sample(releases: list[str], every: int) -> list[str]:
    """Every Nth release from the first, and the last."""
    return list(dict.fromkeys([*releases[::every], *releases[-1:]]))


def sweep(
    runner: ReleaseRunner,
    releases: list[str],
    *,
    every: int = 1,
    narrow: bool = False,
    stored: Timeline | None = None,
    only: Sequence[str] = (),
    fresh: bool = False,
) -> Timeline:
    """`only` picks among the releases. What `stored` holds is kept, and run again if `fresh`."""
    source = runner.source
    chosen = sample([each for each in releases if each in only or not only], every)
    stored = stored or Timeline(agent=runner.agent, title=source.title, package=source.package)
    if (stored.agent, stored.package) != (runner.agent, source.package):
        raise UsageError(f"that timeline is of {stored.title}, as the agent `{stored.agent}`")
    old_rows = {row.case: row for row in stored.rows}
    rows = {case: _row(runner, job, old_rows.get(case)) for case, job in runner.jobs.items()}
    whole = runner.covering([*stored.releases, *releases]) if stored.releases else releases
    timeline = Timeline(
        flipwatch=VERSION,
        agent=runner.agent,
        title=source.title,
        package=source.package,
        releases=whole,
        sampled=[each for each in whole if each in chosen or each in stored.sampled],
        rows=sorted((old_rows | rows).values(), key=lambda row: (row.fact, row.case)),
    )
    for _, shift in timeline.shifts:
        # A registry may list releases today that it did not when the change was traced.
        if (shift.last_unchanged, shift.changed_by) not in pairwise(whole):
            shift.first_changed = None
    running = [row for row in rows.values() if not runner.jobs[row.case].skipped]
    try:
        for version in chosen:
            lacking = [row for row in running if fresh or not _holds(row, version, stored)]
            _measure(runner, lacking, version, whole)
    except Halted as reason:
        timeline.stopped = str(reason)
    for row in running:
        if row.points and all(map(_is_unobserved, row.points)):
            row.skipped, row.points = str(row.points[0].error), []
    if narrow and not timeline.stopped:
        _narrow(runner, timeline, running, releases, stored)
    timeline.installs = source.installs
    _tidy(timeline)
    return timeline


def _row(runner: ReleaseRunner, job: CellJob, stored: TimelineRow | None) -> TimelineRow:
    """An edited case is not drift, so its row starts afresh."""
    cell = job.cell
    conditions = json.dumps([cell.subject, cell.spec.model, cell.settings], sort_keys=True)
    claim, report = cited(cell.case.hypothesis)
    row = TimelineRow(
        case=cell.id,
        hypothesis=claim,
        report=report,
        fingerprint=cell.fingerprint,
        conditions=hashlib.sha256(conditions.encode()).hexdigest()[:12],
        probe=job.scripted,
        fact=job.kind.has_facts,
        skipped=job.skipped,
    )
    if stored is None:
        return row
    if row.fact:  # It has no file of its own to say these.
        row.hypothesis, row.report, row.right = stored.hypothesis, stored.report, stored.right
    if stored.fingerprint != row.fingerprint or stored.conditions not in (None, row.conditions):
        runner.observer.notice(f"{row.case} or what it tests was edited, so its row starts afresh")
    elif not job.skipped:
        kept = stored.model_copy(deep=True)
        row.points, row.shifts = kept.points, kept.shifts
        row.skipped = kept.skipped if row.fact else None
    return row


def _is_unobserved(point: Measurement) -> bool:
    return point.error is not None and point.error.kind is ErrorKind.NOT_OBSERVED


def _holds(row: TimelineRow, version: str, stored: Timeline) -> bool:
    """An error is tried again. A fact that a release does not show would only cost a launch."""
    if row.skipped:
        return version in stored.sampled
    point = row.point(version)
    return point is not None and (point.verdict is not None or _is_unobserved(point))


def _measure(
    runner: ReleaseRunner, rows: list[TimelineRow], version: str, releases: list[str]
) -> None:
    older = releases[: releases.index(version)]
    wants = {
        row.case: _want(_case(runner, row), [each for each in row.points if each.version in older])
        for row in rows
    }
    found = runner.measure(version, wants)
    for row in rows:
        _add(row, [found[row.case]], releases)
        row.skipped = None
        row.hypothesis = row.hypothesis or runner.about(row.case, version)
        _find_shifts(runner, row, releases)


def _case(runner: ReleaseRunner, row: TimelineRow) -> Case:
    return runner.jobs[row.case].cell.case


def _add(row: TimelineRow, more: list[Measurement], releases: list[str]) -> None:
    """A release that cannot be judged today keeps the verdict that it had."""
    points = {each.version: each for each in row.points}
    points |= {each.version: each for each in more if each.verdict or not _judged(row, each)}
    row.points = [points[version] for version in releases if version in points]


def _judged(row: TimelineRow, point: Measurement) -> bool:
    return any(each.version == point.version and each.verdict for each in row.points)


def _find_shifts(runner: ReleaseRunner, row: TimelineRow, releases: list[str]) -> None:
    row.shifts = [_shift(row, ends, releases) for ends in _changes(_case(runner, row), row.points)]


def _want(case: Case, points: list[Measurement]) -> Want:
    """A probe's trial is repeated only where it differs from the release before."""
    before = next((each.verdict for each in reversed(points) if each.verdict), None)

    def more(judged: Sequence[Trial]) -> int:
        if case.is_probe and before and all(trial.verdict == before for trial in judged):
            return 1 - len(judged)
        return enough_trials(case) - len(judged)

    return more


def _changes(case: Case, points: list[Measurement]) -> Iterator[Ends]:
    """A flaky probe, or a live rate that may be chance, is drawn but is no change."""
    unusable = (None, "flaky") if case.is_probe else (None,)
    usable = [each for each in points if each.verdict not in unusable]
    settled = usable[0] if usable else None
    for previous, point in pairwise(usable):
        if settled and previous.verdict == settled.verdict:
            settled = previous
        if settled and point.verdict != settled.verdict:
            ends = Ends(case, settled, point)
            if ends.compare() == "differ":
                yield ends
                settled = point


def _shift(row: TimelineRow, ends: Ends, releases: list[str]) -> Shift:
    old, new = ends.old, ends.new
    adjacent = releases.index(new.version) - releases.index(old.version) == 1
    return Shift(
        before=str(old.verdict),
        after=str(new.verdict),
        last_unchanged=old.version,
        changed_by=new.version,
        first_changed=new.version if adjacent else None,
        reason=old.reason if row.tone(str(new.verdict)) == "good" else new.reason,
    )


def _narrow(
    runner: ReleaseRunner,
    timeline: Timeline,
    rows: list[TimelineRow],
    span: list[str],
    stored: Timeline,
) -> None:
    """Each change of these rows that lies in the span, but for those already traced."""
    traced = [(row.case, shift.first_changed) for row, shift in stored.shifts]
    shifts = [
        (row, shift)
        for row, shift in timeline.shifts
        if row in rows and shift.last_unchanged in span and shift.changed_by in span
        if not shift.first_changed or (row.case, shift.changed_by) not in traced
    ]
    searches = [
        Search(row.case, span[span.index(shift.last_unchanged) : span.index(shift.changed_by) + 1])
        for row, shift in shifts
    ]
    bisection = bisect(runner, searches)
    timeline.stopped = bisection.stopped
    for (row, shift), found in zip(shifts, bisection.cases, strict=True):
        _add(row, found.measurements, timeline.releases)
        if row.fact:  # A release in between may have a third outcome.
            _find_shifts(runner, row, timeline.releases)
        elif found.last_unchanged and found.changed_by:
            shift.last_unchanged, shift.changed_by = found.last_unchanged, found.changed_by
            shift.first_changed = found.first_changed
            failing = found.last_unchanged if shift.after == "pass" else found.changed_by
            shift.reason = found.measured(failing).reason
        elif found.status == "same" or any(each.verdict == "flaky" for each in found.measurements):
            row.shifts.remove(shift)  # More trials of its ends did not bear it out.


def _tidy(timeline: Timeline) -> None:
    """A timeline is for keeping and sharing, so it names nothing on this machine."""
    for point in timeline.points:
        point.evidence, point.reason = None, _shareable(point.reason)
        if point.error:
            point.error = point.error.model_copy(
                update={"message": _shareable(point.error.message)}
            )
    for _, shift in timeline.shifts:
        shift.reason = _shareable(shift.reason)


def _shareable(text: str) -> str:
    """A path that was cut short is no longer known for a sandbox's, so it goes."""
    return re.sub(r"(?<!\S)/\S*…", "…", normalise(text))
