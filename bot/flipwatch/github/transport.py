"""Requests to GitHub's API, retried without ever making a thing twice."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

from flipwatch.github.context import PUBLIC_API, Context
from flipwatch.github.errors import GitHubError
from flipwatch.model.errors import UsageError
from flipwatch.report.inert import clip, one_line
from flipwatch.version import VERSION

ATTEMPTS = 4
PAGE_SIZE = 100
LONGEST_WAIT = 120
# GitHub asks for a minute's pause after a secondary rate limit that names no time.
UNNAMED_WAIT = 60


class Transport:
    def __init__(self, context: Context) -> None:
        from github import Auth, Github

        if not context.token:
            raise UsageError("this needs a token in `GITHUB_TOKEN`")
        if context.repository.count("/") != 1:
            raise UsageError("set `GITHUB_REPOSITORY` to OWNER/NAME")
        if not (context.token.isascii() and context.token.isprintable()):
            raise UsageError("`GITHUB_TOKEN` holds a line break or another stray character")
        self._requester = Github(
            auth=Auth.Token(context.token),
            base_url=context.api_url,
            user_agent=f"flipwatch/{VERSION}",
            timeout=30,
            # PyGithub's own retry resends a write whose reply was lost.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=1 if context.api_url == PUBLIC_API else None,
        ).requester

    def get(self, path: str) -> Any:
        return self._retry("GET", path)[1]

    def pages(self, path: str, **query: object) -> Iterator[list[Any]]:
        """Each page is asked for only when it is needed. `limit` is Gitea's `per_page`."""
        for page in count(1):
            paging = {"per_page": PAGE_SIZE, "limit": PAGE_SIZE, "page": page}
            headers, data = self._retry("GET", path, query=query | paging)
            if not isinstance(data, list):
                raise GitHubError(f"GET {path}: the reply is no list; check `GITHUB_API_URL`")
            yield data
            if not data or 'rel="next"' not in headers.get("link", ""):
                return

    def write(self, method: str, path: str, body: Mapping[str, object]) -> Any:
        """For a write that does no harm when it is repeated."""
        return self._retry(method, path, body=body)[1]

    def create(self, path: str, body: Mapping[str, object], find: Callable[[], Any]) -> Any:
        """After an unclear failure, `find` looks for the thing before it is asked for again."""
        return self._retry("POST", path, body=body, find=find)[1]

    def _retry(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        body: Mapping[str, object] | None = None,
        find: Callable[[], Any] | None = None,
    ) -> tuple[dict[str, Any], Any]:
        attempt = 0
        while True:
            try:
                return self._send(method, path, query, body)
            except GitHubError as error:
                wait = 2**attempt if error.unclear else error.wait
                attempt += 1
                if wait is None or wait > LONGEST_WAIT or attempt == ATTEMPTS:
                    raise
                pause(wait)
                if error.unclear and find and (found := find()):
                    return {}, found

    def _send(
        self, method: str, path: str, query: dict[str, Any] | None, body: object
    ) -> tuple[dict[str, Any], Any]:
        from github import GithubException

        try:
            return self._requester.requestJsonAndCheck(method, path, query, input=body)
        except GithubException as error:
            cause = _cause(error.data)
            wait = _rate_limit_wait(error.status, error.headers or {}, cause)
            message = f"{method} {path}: {error.status} {cause}{_advice(error.status, wait)}"
            raise GitHubError(message, error.status, wait) from None
        # `requests` raises OSErrors; a cut reply, ValueError; a stray redirect, RuntimeError.
        except (OSError, ValueError, RuntimeError) as error:
            raise GitHubError(f"{method} {path}: no reply ({type(error).__name__})") from None


def pause(seconds: float) -> None:
    time.sleep(seconds)


def _cause(data: Any) -> str:
    if not isinstance(data, dict):
        return ""
    details = data.get("errors") or ""
    return clip(one_line(f"{data.get('message') or ''} {details}"), 300)


def _rate_limit_wait(status: int, headers: Mapping[str, str], cause: str) -> float | None:
    if status not in (403, 429):
        return None
    if (named := headers.get("retry-after", "")).isdigit():
        return int(named)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        return max(int(reset) - time.time(), 0) + 1
    return UNNAMED_WAIT if status == 429 or "rate limit" in cause.lower() else None


def _advice(status: int, wait: float | None) -> str:
    if wait is not None:
        return f"; publish again in {wait:.0f} s"
    if status == 401:
        return "; check `GITHUB_TOKEN`"
    return "; check the job's `permissions`" if status in (403, 404) else ""
