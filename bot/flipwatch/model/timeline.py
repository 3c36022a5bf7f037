"""What cases did over a range of releases: the file that `flipwatch sweep` writes."""

import datetime
from typing import Literal

from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode, TrialError

TIMELINE_FORMAT = 1


class Measurement(Record):
    """One case on one release."""

    version: str
    verdict: Literal["pass", "fail", "flaky"] | None = None
    """None when it could not be judged, and `error` says why."""
    passed: int = 0
    trials: int = 0
    failing: list[str] = []
    """The graders that failed in every trial."""
    reason: str = ""
    """Why a trial failed."""
    error: TrialError | None = None
    at: datetime.datetime | None = None
    """When the last of its trials ended."""
    earlier: int = 0
    """How many of the trials an earlier command had run."""
    evidence: str | None = None
    """The folder of the trial that shows it best, relative to the suite's."""

    @property
    def outcome(self) -> str:
        if self.verdict is None:
            return f"not judged ({self.error})"
        return f"{self.verdict} {self.passed}/{self.trials}"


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
