"""Where the bot is running: the `GITHUB_*` variables, the event, and GitHub's objects."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, RootModel

from flipwatch.model.base import Record
from flipwatch.model.errors import UsageError
from flipwatch.util.records import parse_record

E = TypeVar("E", bound=BaseModel)

PUBLIC_SERVER = "https://github.com"
PUBLIC_API = "https://api.github.com"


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


@dataclass(frozen=True)
class Context:
    repository: str = ""
    token: str | None = field(default=None, repr=False)
    api_url: str = PUBLIC_API
    server_url: str = PUBLIC_SERVER
    run_id: str | None = None
    event_name: str = "schedule"
    branch: str | None = None
    """The branch that the workflow was started on."""
    default_branch: str | None = None
    pull: int | None = None
    """The pull request that the event is about."""
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    token_expired: bool = False
    """GitHub refused the token that was given, so `token` is the workflow's own."""

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> Self:
        def read(name: str) -> str:
            return environ.get(name, "").strip()

        event = _read_event(read("GITHUB_EVENT_PATH"), RootModel[Any]).root
        api_url, server_url = _urls(read("GITHUB_API_URL"), read("GITHUB_SERVER_URL"))
        ref = read("GITHUB_REF")
        return cls(
            repository=read("GITHUB_REPOSITORY"),
            token=read("GITHUB_TOKEN") or read("GH_TOKEN") or None,
            api_url=api_url,
            server_url=server_url,
            run_id=read("GITHUB_RUN_ID") or None,
            event_name=read("GITHUB_EVENT_NAME") or "schedule",
            branch=ref.removeprefix("refs/heads/") if ref else None,
            default_branch=_at(event, "repository", "default_branch"),
            pull=_pull_number(event, ref),
            environ=environ,
        )

    @property
    def url(self) -> str:
        return f"{self.server_url}/{self.repository}"

    @property
    def on_pull(self) -> bool:
        """A merge queue's run counts as a pull request's."""
        return self.event_name.startswith(("pull_request", "merge_group"))

    @property
    def is_scheduled(self) -> bool:
        """Not merely taken to be, as `event_name` is outside a workflow."""
        return self.environ.get("GITHUB_EVENT_NAME") == "schedule"

    @property
    def evidence_url(self) -> str | None:
        uploaded = self.run_url and self.environ.get("FLIPWATCH_ARTIFACT")
        return f"{self.run_url}#artifacts" if uploaded else None

    @property
    def run_url(self) -> str | None:
        return f"{self.url}/actions/runs/{self.run_id}" if self.run_id and self.repository else None


def _urls(api: str, server: str) -> tuple[str, str]:
    """Either address gives the other, so that a token for one server never goes to github.com."""
    api, server = api.rstrip("/"), server.rstrip("/")
    for name, url in (("GITHUB_API_URL", api), ("GITHUB_SERVER_URL", server)):
        if url and not re.match(r"https?://[^/]", url):
            raise UsageError(f"`{name}` must start with https:// or http://")
    if not api and urlsplit(server).netloc.endswith(".ghe.com"):
        api = server.replace("://", "://api.", 1)
    elif not api:
        api = PUBLIC_API if server in ("", PUBLIC_SERVER) else f"{server}/api/v3"
    return api, server or re.sub(r"/api/v\d$|(?<=//)api\.", "", api)


def _read_event(path: str, model: type[E]) -> E:
    data = Path(path).read_bytes() if path and Path(path).exists() else b""
    return parse_record(data if data.strip() else "{}", model, path)


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _pull_number(event: Any, ref: str) -> int | None:
    number = None
    if _at(event, "pull_request") is not None:
        number = _at(event, "pull_request", "number") or _at(event, "number")
    elif _at(event, "issue", "pull_request") is not None:
        number = _at(event, "issue", "number")
    if isinstance(number, int):
        return number
    named = re.match(r"refs/pull/(\d+)/", ref)
    return int(named[1]) if named else None


class Author(Account):
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class NewComment(Record):
    id: int
    body: str | None = None
    user: Author = Field(default_factory=Author)


class MergeGroup(Record):
    head_sha: str = ""
    base_ref: str = ""


class WorkflowEvent(Record):
    merge_group: MergeGroup | None = None
    action: str | None = None
    pull_request: Pull | None = None
    issue: Issue | None = None
    comment: NewComment | None = None


def read_event(context: Context) -> WorkflowEvent:
    """From the runner's file, and never from the workflow's text."""
    path = context.environ.get("GITHUB_EVENT_PATH")
    if not path or not Path(path).exists():
        raise UsageError("this is a step of the GitHub action; by hand, use `flipwatch run`")
    return _read_event(path, WorkflowEvent)
