"""The data branch: the history and the bot's state, where any runner can get them."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flipwatch.engine.history import History, merge_history, read_history
from flipwatch.engine.records import read_record
from flipwatch.engine.store import history_path, state_folder
from flipwatch.github import transport
from flipwatch.github.context import Context
from flipwatch.github.errors import GitHubError
from flipwatch.github.ledger import STATE_FORMAT, BotState
from flipwatch.github.remote import Remote, Tree
from flipwatch.model.errors import UsageError
from flipwatch.sandbox.atomic import file_lock, write_atomically

DATA_BRANCH = "flipwatch-data"
HISTORY = "history.jsonl"
STATE = "state.json"
RACES = 12
FAULTS = 3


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
                transport.pause(random.uniform(0, 0.2 * (races + faults + 1)))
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
                self.data.state = read_record(tree.root / STATE, BotState, STATE_FORMAT)
            except UsageError as error:
                cause = f"{DATA_BRANCH}:{STATE}: {error.problems[0].message}"
                if "newer flipwatch" in cause:
                    raise UsageError(cause) from None
                self.data.damage = f"{cause}; it is rebuilt from this run and the open issues"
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


def seen_releases(root: Path, context: Context) -> dict[str, str]:
    with Remote(root, context) as remote:
        return DataBranch(remote).fetch().state.releases if remote.url else {}


def record_releases(root: Path, context: Context, releases: Mapping[str, str]) -> None:
    with Remote(root, context) as remote:
        message = "Record the releases seen"
        DataBranch(remote).update(message, lambda data: data.state.releases.update(releases))


def _merged(*paths: Path) -> str:
    present = (path for path in paths if path.exists())
    return merge_history(*(path.read_text("utf-8", errors="replace") for path in present))
