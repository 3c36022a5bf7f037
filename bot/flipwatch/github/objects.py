"""The parts of GitHub's replies that the bot reads."""

from typing import Any

from flipwatch.model.base import Record


class Account(Record):
    login: str = ""


class Label(Record):
    name: str


class Authored(Record):
    user: Account | None = None
    body: str | None = None
    html_url: str = ""


class Comment(Authored):
    id: int


class Issue(Authored):
    number: int
    title: str = ""
    state: str = "open"
    state_reason: str | None = None
    labels: list[Label] = []
    pull_request: Any = None
    """Set on the pull requests that a list of issues includes."""

    @property
    def closed(self) -> bool:
        return self.state == "closed"


class RepositoryName(Record):
    full_name: str


class Branch(Record):
    ref: str = ""
    sha: str = ""
    repo: RepositoryName | None = None
    """None once a fork has been deleted."""


class Pull(Issue):
    head: Branch
    base: Branch

    @property
    def from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo
