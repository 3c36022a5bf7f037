"""What the bot knows between runs: state.json and the history, on the data branch."""

import datetime
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from flipwatch.decide.kind import History
from flipwatch.decide.upgrade import UpgradeFindings, UpgradeVerdict
from flipwatch.engine.history import merge_history, read_history
from flipwatch.engine.store import history_path, state_folder
from flipwatch.github.api import client
from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context, Issue
from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import Item
from flipwatch.model.base import Record
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult
from flipwatch.util.files import file_lock, write_atomically
from flipwatch.util.records import NewerFormat, read_record

STATE_FORMAT = 1
Reason = Literal["recovered", "accepted", "removed", "judged again", "withdrawn", "ignored"]
TroubleKind = Literal["invalid", "stopped", "token", "watch"]

DATA_BRANCH = "flipwatch-data"
HISTORY = "history.jsonl"
STATE = "state.json"
RACES = 12
FAULTS = 3


def change_of(cell: CellResult) -> str:
    """What is news about a cell, without anything that varies from run to run."""
    if cell.status == "error":
        return cell.error.kind.replace("_", " ") if cell.error else "not judged"
    now = cell.verdict or cell.observed or (cell.proposed and cell.proposed.expected) or "unknown"
    if cell.expected in (None, now):
        if cell.status == "flipped" and cell.finding:
            return f"{now}, a new finding"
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
    evidence_url: str | None = None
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


class GoodRelease(Record):
    """The newest release on which nothing was lost."""

    version: str
    judged: int = 0
    gains: list[CellRecord] = []
    run_url: str | None = None


class Upgrade(Record):
    """What a newer release did, for an agent that is pinned."""

    pinned: str
    version: str
    judged: int = 0
    obstacles: list[CellRecord] = []
    """The cells that flipped on it, or could not be judged."""
    gains: list[CellRecord] = []
    good: GoodRelease | None = None
    excused: list[CellRecord] = Field(default=[], exclude=True)
    """Obstacles in cases that are ignored."""
    is_ignored: bool = Field(default=False, exclude=True)

    def as_good(self, run_url: str | None) -> GoodRelease:
        facts = {"version": self.version, "judged": self.judged, "gains": self.gains}
        return GoodRelease.model_validate(facts | {"run_url": run_url})

    @property
    def verdict(self) -> UpgradeVerdict:
        return UpgradeFindings(self.judged, [each.cell for each in self.obstacles]).verdict


class PostState(Record):
    """An issue or pull request of the bot's, and what people have been told there."""

    number: int | None = None
    """None from just before it is opened, so that a crash cannot leave it forgotten."""
    items: list[Item] = []
    closed: bool = False
    regressions: bool | None = None
    """Which sort of baselines a pull request holds."""
    hindrance: Literal["edited", "refused"] | None = None
    """Why a pull request does not hold what it should."""

    def shown(self, post: Issue) -> list[Item]:
        """What the post reports: by its marker, unless somebody has tampered with that."""
        marked = markers.read(post)
        if marked and marked.intact and not marked.marker.partial:
            return marked.marker.items
        if self.number == post.number:
            return self.items
        return marked.marker.items if marked else []


class Trouble(Record):
    """Why runs judge nothing, where no cell can say it."""

    cause: str
    day: datetime.date | None = None
    run_url: str | None = None


class BotState(Record):
    format: int = STATE_FORMAT
    heartbeat: datetime.datetime | None = None
    """When the last complete run began."""
    watched_since: datetime.datetime | None = None
    overdue_hours: float | None = None
    """The limit that the watchdog found exceeded. The next run clears it."""
    overdue_cause: Trouble | None = None
    flips: CellRecords = Field(default_factory=CellRecords)
    proposals: CellRecords = Field(default_factory=CellRecords)
    errors: CellRecords = Field(default_factory=CellRecords)
    upgrades: dict[str, Upgrade] = {}
    troubles: dict[str, Trouble] = {}
    """By `TroubleKind`."""
    setup_tokens: dict[str, int] = {}
    """What the setup adds to each request of an agent, for a pull request to be compared with."""
    releases: dict[str, str] = {}
    """The last release of each agent that the release watch has seen."""
    threads: dict[str, PostState] = {}
    compare_url: str | None = None
    """Set while the repository does not let Actions open the pull request."""


@dataclass
class Data:
    """The branch as it was fetched."""

    state: BotState
    tree: Tree | None = None
    damage: str | None = None

    @property
    def history(self) -> History:
        return read_history(self.tree.root / HISTORY)[0] if self.tree else {}


class DataBranch:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.data = Data(BotState())
        """With the last change applied, even if it could not be pushed."""

    def fetch(self) -> Data:
        self._load(self._remote.fetch(DATA_BRANCH))
        return self.data

    def update(
        self, message: str, change: Callable[[Data], None], histories: Sequence[Path] = ()
    ) -> bool:
        """Apply a change and push it; after losing a race, apply it to what the winner pushed."""
        tree = self.data.tree or self._load(self._remote.fetch(DATA_BRANCH))
        races = faults = 0
        while True:
            fetched = tree.commit
            change(self.data)
            if not tree.record(self._write(tree, histories), message):
                return races + faults > 0
            try:
                self._remote.push(tree.commit, DATA_BRANCH, over=fetched)
                return True
            except GitHubError:
                self.data.tree = None
                client.pause(random.uniform(0, 0.2 * (races + faults + 1)))
                latest = self._remote.fetch(DATA_BRANCH)
                races, faults = races + (latest != fetched), faults + (latest == fetched)
                if races == RACES or faults == FAULTS:
                    raise
                tree = self._load(latest)

    def _load(self, commit: str | None) -> Tree:
        tree = self._remote.tree(commit, links=False)
        self.data = Data(BotState(), tree)
        if (tree.root / STATE).exists():
            try:
                self.data.state = read_record(tree.root / STATE, BotState, f"{DATA_BRANCH}:{STATE}")
            except NewerFormat as error:
                raise UsageError(str(error)) from None
            except UsageError as error:
                self.data.damage = f"{error}; it is rebuilt from this run and the open issues"
        return tree

    def _write(self, tree: Tree, histories: Sequence[Path]) -> list[Path]:
        state = self.data.state.model_dump_json(indent=1, exclude_none=True)
        files = {tree.root / STATE: f"{state}\n"}
        if histories:
            files[tree.root / HISTORY] = _merged(tree.root / HISTORY, *histories)
        tree.root.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_bytes(text.encode())
        return list(files)


def fetch_history(root: Path, context: Context, *, into: Path | None = None) -> int:
    """Merge the branch's history into the suite's own, or into that of the suite at `into`.

    Returns how many entries the branch has.
    """
    with Remote(root, context) as remote:
        fetched = remote.tree(remote.fetch(DATA_BRANCH) if remote.url else None, links=False)
        if not (fetched.root / HISTORY).exists():
            return 0
        state_folder(into or root)
        path = history_path(into or root)
        with file_lock(path.with_name(f"{path.name}.lock")):
            write_atomically(path, _merged(path, fetched.root / HISTORY).encode())
        return (fetched.root / HISTORY).read_bytes().count(b"\n")


def record_releases(root: Path, context: Context, releases: Mapping[str, str]) -> None:
    with Remote(root, context) as remote:
        message = "Record the releases seen"
        DataBranch(remote).update(message, lambda data: data.state.releases.update(releases))


def _merged(*paths: Path) -> str:
    present = (path for path in paths if path.exists())
    return merge_history(*(path.read_text("utf-8", errors="replace") for path in present))
