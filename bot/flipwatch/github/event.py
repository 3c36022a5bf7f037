"""The event that started a job, read from the runner's file and never from the workflow's text."""

from pathlib import Path

from pydantic import Field, ValidationError

from flipwatch.github.context import Context
from flipwatch.github.objects import Account, Issue, Pull
from flipwatch.model.base import Record
from flipwatch.model.errors import Problem, UsageError


class Author(Account):
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class NewComment(Record):
    id: int
    body: str | None = None
    user: Author = Field(default_factory=Author)


class WorkflowEvent(Record):
    action: str | None = None
    pull_request: Pull | None = None
    issue: Issue | None = None
    comment: NewComment | None = None


def read_event(context: Context) -> WorkflowEvent:
    path = context.environ.get("GITHUB_EVENT_PATH")
    if not path:
        raise UsageError("this is a step of the GitHub action; by hand, use `flipwatch run`")
    try:
        return WorkflowEvent.model_validate_json(Path(path).read_text("utf-8-sig").strip() or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        message = f"not a `{context.event_name}` event: {where}: {first['msg'].lower()}"
        raise UsageError(Problem(message, path)) from error
