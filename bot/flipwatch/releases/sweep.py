"""Runs cases over a range of releases, and finds where their verdicts change."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from flipwatch.decide.kind import enough_trials
from flipwatch.model.base import Record
from flipwatch.model.case import Case
from flipwatch.model.errors import ErrorKind, ExitCode
from flipwatch.model.trial import Trial
from flipwatch.releases.bisect import Search, bisect
from flipwatch.releases.diff import normalise
from flipwatch.releases.measurement import Ends, Measurement
from flipwatch.releases.runner import Halted, ReleaseRunner, Want
from flipwatch.version import VERSION

TIMELINE_FORMAT = 1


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
    fingerprint: str = ""
    probe: bool = True
    skipped: str | None = None
    """Why the case does not run on this agent. It then has no points."""
    points: list[Measurement] = []
    """Oldest first: the sampled releases, and those that narrowing tried for this case."""
    shifts: list[Shift] = []

    def point(self, version: str) -> Measurement | None:
        return next((each for each in self.points if each.version == version), None)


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
    """Those that every case was to run on."""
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


def sample(releases: list[str], every: int) -> list[str]:
    """Every Nth release from the first, and the last."""
    return list(dict.fromkeys([*releases[::every], *releases[-1:]]))


def sweep(
    runner: ReleaseRunner, releases: list[str], *, every: int = 1, narrow: bool = False
) -> Timeline:
    rows = {
        case: TimelineRow(
            case=case,
            hypothesis=job.cell.case.hypothesis,
            fingerprint=job.cell.fingerprint,
            probe=job.scripted,
            skipped=job.skipped,
        )
        for case, job in runner.jobs.items()
    }
    timeline = Timeline(
        flipwatch=VERSION,
        agent=runner.agent,
        title=runner.source.title,
        package=runner.source.package,
        releases=releases,
        sampled=sample(releases, every),
        rows=list(rows.values()),
    )
    cases = {name: job.cell.case for name, job in runner.jobs.items() if not job.skipped}
    try:
        for version in timeline.sampled:
            wants = {name: _want(case, rows[name].points) for name, case in cases.items()}
            for name, point in runner.measure(version, wants).items():
                rows[name].points.append(point)
    except Halted as reason:
        timeline.stopped = str(reason)
    for row in rows.values():
        errors = [point.error for point in row.points if point.error]
        unseen = [error for error in errors if error.kind is ErrorKind.NOT_OBSERVED]
        if unseen and len(unseen) == len(row.points):
            row.skipped, row.points = str(unseen[0]), []
    for name, case in cases.items():
        rows[name].shifts = [_shift(ends, releases) for ends in _changes(case, rows[name].points)]
    if narrow and not timeline.stopped:
        _narrow(runner, timeline)
    timeline.installs = runner.source.installs
    _tidy(timeline)
    return timeline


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


def _shift(ends: Ends, releases: list[str]) -> Shift:
    old, new = ends.old, ends.new
    adjacent = releases.index(new.version) - releases.index(old.version) == 1
    return Shift(
        before=str(old.verdict),
        after=str(new.verdict),
        last_unchanged=old.version,
        changed_by=new.version,
        first_changed=new.version if adjacent else None,
        reason=old.reason if new.verdict == "pass" else new.reason,
    )


def _narrow(runner: ReleaseRunner, timeline: Timeline) -> None:
    releases, shifts = timeline.releases, timeline.shifts
    spans = [
        slice(releases.index(s.last_unchanged), releases.index(s.changed_by) + 1) for _, s in shifts
    ]
    searches = [
        Search(row.case, releases[span]) for (row, _), span in zip(shifts, spans, strict=True)
    ]
    bisection = bisect(runner, searches)
    timeline.stopped = bisection.stopped
    for (row, shift), found in zip(shifts, bisection.cases, strict=True):
        points = {each.version: each for each in [*row.points, *found.measurements]}
        row.points = [points[version] for version in releases if version in points]
        if found.last_unchanged and found.changed_by:
            shift.last_unchanged, shift.changed_by = found.last_unchanged, found.changed_by
            shift.first_changed = found.first_changed
            failing = found.last_unchanged if shift.after == "pass" else found.changed_by
            shift.reason = found.measured(failing).reason
        elif found.status == "same" or any(each.verdict == "flaky" for each in found.measurements):
            row.shifts.remove(shift)  # More trials of its ends did not bear it out.


def _tidy(timeline: Timeline) -> None:
    """A timeline is for keeping and sharing, so it names nothing on this machine."""
    for point in timeline.points:
        point.evidence, point.reason = None, normalise(point.reason)
        if point.error:
            point.error = point.error.model_copy(update={"message": normalise(point.error.message)})
    for _, shift in timeline.shifts:
        shift.reason = normalise(shift.reason)
