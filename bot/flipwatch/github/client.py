"""The calls that the bot makes on one repository."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeVar
from urllib.parse import quote

from flipwatch.github.context import Context
from flipwatch.github.errors import GitHubError
from flipwatch.github.objects import Authored, Comment, Issue, Pull
from flipwatch.github.transport import Transport

T = TypeVar("T", bound=Issue)


class Client:
    def __init__(self, context: Context, login: str | None = None) -> None:
        self.context = context
        self._login = login
        self._repo = f"/repos/{context.repository}"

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
        return self._one(Issue, f"issues/{number}")

    def pull(self, number: int) -> Pull | None:
        return self._one(Pull, f"pulls/{number}")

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
