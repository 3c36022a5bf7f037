"""What `flipwatch bisect` found."""

from typing import Literal

from pydantic import computed_field

from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode
from flipwatch.model.timeline import Measurement

BISECTION_FORMAT = 1


class CaseBisection(Record):
    case: str
    old: str
    new: str
    status: Literal["found", "range", "same", "error", "skipped"]
    summary: str
    last_unchanged: str | None = None
    first_changed: str | None = None
    """None unless the status is `found`."""
    changed_by: str | None = None
    """The first release that was seen with the new behaviour."""
    candidates: list[str] = []
    """The releases of which one is the first with the new behaviour."""
    measurements: list[Measurement] = []
    """Oldest release first."""

    def measured(self, version: str | None) -> Measurement:
        return next(each for each in self.measurements if each.version == version)


class Bisection(Record):
    format: int = BISECTION_FORMAT
    agent: str
    releases: int = 0
    """How many there are from the old end to the new one, both included."""
    installs: int = 0
    """Downloads or builds that this command started."""
    stopped: str | None = None
    cases: list[CaseBisection] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def first_changed(self) -> str | None:
        """With several cases, only if it is the same release for all."""
        return _common({each.first_changed for each in self.cases})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def last_unchanged(self) -> str | None:
        return _common({each.last_unchanged for each in self.cases})

    @property
    def exit_code(self) -> ExitCode:
        statuses = {each.status for each in self.cases}
        if statuses & {"range", "error"}:
            return ExitCode.NOT_JUDGED
        if "found" in statuses:
            return ExitCode.OK
        return ExitCode.GATE_NOT_MET if "same" in statuses else ExitCode.NOTHING_RAN


def _common(versions: set[str | None]) -> str | None:
    return versions.pop() if len(versions) == 1 else None
