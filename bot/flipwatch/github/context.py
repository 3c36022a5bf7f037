"""Where the bot is running, from the `GITHUB_*` variables. Any of them may be missing."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from flipwatch.model.errors import Problem, UsageError

PUBLIC_SERVER = "https://github.com"
PUBLIC_API = "https://api.github.com"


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

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> Self:
        def read(name: str) -> str:
            return environ.get(name, "").strip()

        event = _read_event(read("GITHUB_EVENT_PATH"))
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
    def run_url(self) -> str | None:
        return f"{self.url}/actions/runs/{self.run_id}" if self.run_id and self.repository else None


def _urls(api: str, server: str) -> tuple[str, str]:
    """Either address gives the other, so that a token for one server never goes to github.com."""
    api, server = api.rstrip("/"), server.rstrip("/")
    for name, url in (("GITHUB_API_URL", api), ("GITHUB_SERVER_URL", server)):
        if url and not re.match(r"https?://[^/]", url):
            raise UsageError(f"`{name}` must start with https:// or http://")
    if not api:
        api = PUBLIC_API if server in ("", PUBLIC_SERVER) else f"{server}/api/v3"
    return api, server or re.sub(r"/api/v\d$|(?<=//)api\.", "", api)


def _read_event(path: str) -> Any:
    try:
        return json.loads(Path(path).read_text("utf-8-sig").strip() or "{}") if path else {}
    except FileNotFoundError:
        return {}
    except ValueError as error:
        line = getattr(error, "lineno", None)
        raise UsageError(Problem("the event is not JSON", path, line)) from None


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
