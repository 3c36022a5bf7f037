"""What the bot knows between runs: state.json on the data branch."""

import datetime
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from flipwatch.github import markers
from flipwatch.github.markers import Item
from flipwatch.github.objects import Issue
from flipwatch.model.base import Record
from flipwatch.model.report import CellResult

STATE_FORMAT = 1
Reason = Literal["recovered", "accepted", "removed", "judged again", "withdrawn"]


def change_of(cell: CellResult) -> str:
    """What is news about a cell, without anything that varies from run to run."""
    if cell.status == "error":
        return cell.error.kind.replace("_", " ") if cell.error else "not judged"
    now = cell.verdict or cell.observed or (cell.proposed and cell.proposed.expected) or "unknown"
    if cell.expected in (None, now):
        # A flip need not change the verdict: a failing case can lose the graders that it met.
        return f"{now}, but differently" if cell.status == "flipped" else now
    return f"{cell.expected} → {now}"


def item_of(cell: CellResult, episode: int = 0) -> Item:
    return Item(cell.case, cell.agent, cell.status, change_of(cell), episode)


class CellRecord(Record):
    """A cell as it was first reported. Later runs that agree leave it so, and cause no edit."""

    cell: CellResult
    episode: int = 0
    day: datetime.date | None = None
    run_url: str | None = None
    latest_version: str | None = None
    announced: bool = False
    """The webhook has been told."""

    @property
    def item(self) -> Item:
        return item_of(self.cell, self.episode)


class RecordEnding(Record):
    count: int
    reason: str


class CellRecords(Record):
    """Findings of one sort, by agent and case, and how the earlier ones ended."""

    standing: dict[str, dict[str, CellRecord]] = {}
    ended: dict[str, dict[str, RecordEnding]] = {}

    def findings(self) -> Iterator[CellRecord]:
        for agent in sorted(self.standing):
            yield from self.of_agent(agent)

    def of_agent(self, agent: str) -> list[CellRecord]:
        return [finding for _, finding in sorted(self.standing.get(agent, {}).items())]

    def get(self, case: str, agent: str) -> CellRecord | None:
        return self.standing.get(agent, {}).get(case)

    def put(self, finding: CellRecord) -> None:
        cell = finding.cell
        finding.episode = self._endings(cell.case, cell.agent)
        self.standing.setdefault(cell.agent, {})[cell.case] = finding

    def end(self, cell: CellResult, reason: Reason) -> None:
        if self.standing.get(cell.agent, {}).pop(cell.case, None):
            ending = RecordEnding(count=self._endings(cell.case, cell.agent) + 1, reason=reason)
            self.ended.setdefault(cell.agent, {})[cell.case] = ending
            if not self.standing[cell.agent]:
                del self.standing[cell.agent]

    def reason(self, item: Item) -> str | None:
        """How an item ended, if it has."""
        ending = self.ended.get(item.agent, {}).get(item.case)
        return ending.reason if ending and ending.count > item.episode else None

    def _endings(self, case: str, agent: str) -> int:
        ending = self.ended.get(agent, {}).get(case)
        return ending.count if ending else 0


class Upgrade(Record):
    """What a newer release did, for an agent that is pinned."""

    pinned: str
    version: str
    judged: int = 0
    obstacles: list[CellRecord] = []
    """The cells that flipped on it, or could not be judged."""

    @property
    def verdict(self) -> Literal["safe", "not safe", "not judged"]:
        if any(each.cell.status == "flipped" for each in self.obstacles):
            return "not safe"
        return "safe" if self.judged and not self.obstacles else "not judged"


class PostState(Record):
    """An issue or pull request of the bot's, and what people have been told there."""

    number: int | None = None
    """None from just before it is opened, so that a crash cannot leave it forgotten."""
    items: list[Item] = []
    closed: bool = False

    def shown(self, post: Issue) -> list[Item]:
        """What the post reports: by its marker, unless somebody has tampered with that."""
        marked = markers.read(post)
        if marked and marked.intact and not marked.marker.partial:
            return marked.marker.items
        if self.number == post.number:
            return self.items
        return marked.marker.items if marked else []


class BotState(Record):
    format: int = STATE_FORMAT
    heartbeat: datetime.datetime | None = None
    """When the last complete run began."""
    watched_since: datetime.datetime | None = None
    overdue_hours: float | None = None
    """The limit that the watchdog found exceeded. The next run clears it."""
    flips: CellRecords = Field(default_factory=CellRecords)
    proposals: CellRecords = Field(default_factory=CellRecords)
    errors: CellRecords = Field(default_factory=CellRecords)
    upgrades: dict[str, Upgrade] = {}
    releases: dict[str, str] = {}
    """The last release of each agent that the release watch has seen."""
    threads: dict[str, PostState] = {}
    compare_url: str | None = None
    """Set while the repository does not let Actions open the pull request."""
