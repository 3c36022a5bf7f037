"""The calls that the bot makes on one repository, retried without making a thing twice."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, count, islice
from typing import Any, TypeVar
from urllib.parse import quote

from flipwatch.github.api.context import PUBLIC_API, Authored, Comment, Context, Issue, Pull
from flipwatch.model.errors import UsageError
from flipwatch.report.inert import one_line
from flipwatch.util.text import clip
from flipwatch.version import VERSION

ATTEMPTS = 4
PAGE_SIZE = 100
LONGEST_WAIT = 120
# GitHub asks for a minute's pause after a secondary rate limit that names no time.
UNNAMED_WAIT = 60

T = TypeVar("T", bound=Issue)


class GitHubError(Exception):
    """GitHub's API or its git server refused, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        """For a rate limit, the seconds until it may be over."""

    @property
    def forbidden(self) -> bool:
        """GitHub answers 404 for what a token may not see."""
        return self.status in (403, 404) and self.wait is None

    @property
    def unclear(self) -> bool:
        """The request may have been carried out all the same."""
        return self.status is None or self.status >= 500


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


class Client:
    def __init__(self, context: Context, login: str | None = None) -> None:
        self.context = context
        self._login = login
        self._repo = f"/repos/{context.repository}"
        self._listed: dict[int, Pull] = {}

    @cached_property
    def _api(self) -> Transport:
        return Transport(self.context)

    @cached_property
    def login(self) -> str | None:
        """None for a workflow's or an App's token, which may not ask who it is."""
        try:
            return self._login or self._api.get("/user").get("login")
        except GitHubError as error:
            if error.forbidden:
                return None
            raise

    def is_own(self, post: Authored) -> bool:
        """Anyone can paste a marker, so one counts only in the bot's own posts."""
        author = post.user.login.lower() if post.user else ""
        if self.login:
            return author == self.login.lower()
        return author.endswith("[bot]") or author == "gitea-actions"

    def may_write(self, login: str) -> bool:
        try:
            reply = self._api.get(f"{self._repo}/collaborators/{quote(login, safe='')}/permission")
        except GitHubError:
            return False
        return reply.get("permission") in ("admin", "write", "owner")

    def default_branch(self) -> str:
        return str(self._api.get(self._repo)["default_branch"])

    def issue(self, number: int) -> Issue | None:
        """One that was transferred reads as closed: its new number is another issue's here."""
        issue = self._one(Issue, f"issues/{number}")
        here = f"/{self.context.repository}/".lower()
        if issue and (issue.number != number or here not in (issue.html_url or here).lower()):
            return Issue(number=number, state="closed", html_url=issue.html_url)
        return issue

    def pull(self, number: int) -> Pull | None:
        return self._listed.pop(number, None) or self._one(Pull, f"pulls/{number}")

    def list_pulls_ahead(self) -> None:
        """One request, which answers the next `pull` for each of the newest open ones."""
        pulls = map(Pull.model_validate, self._list("pulls", 1, state="open"))
        self._listed = {pull.number: pull for pull in pulls}

    def issues(self, *, pages: int | None = None, **query: object) -> Iterator[Issue]:
        issues = map(Issue.model_validate, self._list("issues", pages, **query))
        return (issue for issue in issues if issue.pull_request is None)

    def pulls_from(self, branch: str, state: str) -> list[Pull]:
        """Pull requests from a branch of this repository, oldest first."""
        head = f"{self.context.repository.split('/')[0]}:{branch}"
        pulls = map(Pull.model_validate, self._list("pulls", state=state, head=head))
        # Gitea ignores `head`.
        own = (pull for pull in pulls if pull.head.ref == branch and not pull.from_fork)
        return sorted(own, key=lambda pull: pull.number)

    def changed_files(self, pull: int) -> list[str]:
        """Under their names before and after."""
        files = list(self._list(f"pulls/{pull}/files"))
        names = (file.get(key) for file in files for key in ("filename", "previous_filename"))
        return sorted({name for name in names if name})

    def comments(self, number: int) -> list[Comment]:
        return [Comment.model_validate(each) for each in self._list(f"issues/{number}/comments")]

    def open_issue(self, fields: Mapping[str, object], find: Callable[[], Issue | None]) -> Issue:
        return Issue.model_validate(self._api.create(f"{self._repo}/issues", fields, find))

    def open_pull(self, fields: Mapping[str, str]) -> Pull:
        def find() -> Pull | None:
            return next(iter(self.pulls_from(fields["head"], "open")), None)

        return Pull.model_validate(self._api.create(f"{self._repo}/pulls", fields, find))

    def comment(self, number: int, body: str) -> Comment:
        """The body must tell this comment from the bot's last one, as a marker does."""

        def find() -> Comment | None:
            own = [each for each in self.comments(number) if self.is_own(each)]
            return own[-1] if own and (own[-1].body or "").strip() == body.strip() else None

        path = f"{self._repo}/issues/{number}/comments"
        return Comment.model_validate(self._api.create(path, {"body": body}, find))

    def edit(self, post: Issue | Comment, **fields: object) -> None:
        if isinstance(post, Comment):
            self._write("PATCH", f"issues/comments/{post.id}", fields)
        else:
            kind = "pulls" if isinstance(post, Pull) else "issues"
            self._write("PATCH", f"{kind}/{post.number}", fields)

    def add_labels(self, post: Issue, labels: Sequence[str]) -> None:
        present = {label.name.lower() for label in post.labels}
        if missing := [name for name in labels if name.lower() not in present]:
            self._write("POST", f"issues/{post.number}/labels", {"labels": missing})

    def set_status(self, commit: str, **fields: str | None) -> None:
        self._write("POST", f"statuses/{commit}", {k: v for k, v in fields.items() if v})

    def signed_commit(self, message: str, tree: str, parent: str) -> str:
        """GitHub signs a commit that an App or a workflow makes without naming an author."""
        fields = {"message": message, "tree": tree, "parents": [parent]}
        return str(self._api.write("POST", f"{self._repo}/git/commits", fields)["sha"])

    def last_scheduled_run(self) -> tuple[dict[str, Any], str | None] | None:
        """The latest run of flipwatch's nightly workflow, and the step at which it failed."""
        runs = self._api.get(f"{self._repo}/actions/runs?event=schedule&per_page={PAGE_SIZE}")
        for run in runs.get("workflow_runs") or []:
            file = str(run.get("path")).rpartition("/")[2]
            if file.startswith("flipwatch") and not re.search("watchdog|releases", file):
                jobs = self._api.get(f"{self._repo}/actions/runs/{run['id']}/jobs").get("jobs")
                steps = (step for job in jobs or [] for step in job.get("steps") or [])
                failed = (step["name"] for step in steps if step.get("conclusion") == "failure")
                return run, next(failed, None)
        return None

    def react(self, comment_id: int, reaction: str) -> None:
        """A courtesy, so a refusal is no error."""
        with suppress(GitHubError):
            self._write("POST", f"issues/comments/{comment_id}/reactions", {"content": reaction})

    def _write(self, method: str, path: str, body: Mapping[str, object]) -> None:
        self._api.write(method, f"{self._repo}/{path}", body)

    def _list(self, path: str, pages: int | None = None, **query: object) -> Iterator[Any]:
        return chain.from_iterable(islice(self._api.pages(f"{self._repo}/{path}", **query), pages))

    def _one(self, kind: type[T], path: str) -> T | None:
        try:
            return kind.model_validate(self._api.get(f"{self._repo}/{path}"))
        except GitHubError as error:
            if error.status in (404, 410):
                return None
            raise


def with_working_token(context: Context) -> Context:
    """With the workflow's own token in place of one that has expired, so that it can be said."""
    own = context.environ.get("FLIPWATCH_WORKFLOW_TOKEN", "").strip()
    if context.token and own and own != context.token:
        try:
            Client(context).default_branch()
        except (GitHubError, UsageError) as error:
            if isinstance(error, GitHubError) and error.status == 401:
                return replace(context, token=own, token_expired=True)
    return context


class DryClient(Client):
    """Writes nothing. Without a token it reads nothing either, and sees an empty repository."""

    def open_issue(self, fields: Mapping[str, object], find: Callable[[], Issue | None]) -> Issue:
        return Issue(number=0)

    def open_pull(self, fields: Mapping[str, str]) -> Pull:
        return Pull.model_validate({"number": 0, "head": {}, "base": {}})

    def comment(self, number: int, body: str) -> Comment:
        return Comment(id=0)

    def _write(self, method: str, path: str, body: Mapping[str, object]) -> None:
        return

    def _list(self, path: str, pages: int | None = None, **query: object) -> Iterator[Any]:
        return super()._list(path, pages, **query) if self.context.token else iter(())
