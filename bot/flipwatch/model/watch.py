"""What `flipwatch watch` found."""

from typing import Literal

from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode

WATCH_FORMAT = 1


class NewRelease(Record):
    agent: str
    version: str
    pinned: str | None = None
    """The release that the agent stays on. None when it follows new ones."""
    run: str
    """The folder of the run of its probes."""
    verdict: Literal["safe", "not safe", "not judged"]
    reasons: list[str] = []
    """Why it is not known to be safe."""
    exit_code: int = 0


class WatchResult(Record):
    format: int = WATCH_FORMAT
    seen: dict[str, str] = {}
    """The release of each agent that has now been dealt with."""
    releases: list[NewRelease] = []
    errors: dict[str, str] = {}
    """Why an agent's releases could not be listed."""

    @property
    def exit_code(self) -> ExitCode:
        codes = {each.exit_code for each in self.releases}
        if ExitCode.FLIP in codes:
            return ExitCode.FLIP
        if self.errors or ExitCode.NOT_JUDGED in codes:
            return ExitCode.NOT_JUDGED
        return ExitCode.NOTHING_RAN if codes == {ExitCode.NOTHING_RAN} else ExitCode.OK


class Seen(Record):
    """What earlier watches on this machine have dealt with."""

    format: int = WATCH_FORMAT
    agents: dict[str, str] = {}
