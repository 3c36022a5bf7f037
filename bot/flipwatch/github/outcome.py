"""What a publication did, or would do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from flipwatch.github import markers
from flipwatch.github.errors import GitHubError
from flipwatch.github.objects import Authored
from flipwatch.model.base import Record

Action = Literal["open", "edit", "comment", "close", "push", "delete", "notify"]
_DONE: dict[Action, str] = {
    "open": "Opened",
    "edit": "Edited",
    "comment": "Commented on",
    "close": "Closed",
    "push": "Pushed",
    "delete": "Deleted",
    "notify": "Notified",
}


class PublishedStep(Record):
    action: Action
    target: str
    url: str = ""
    title: str = ""
    text: str = ""


class PublishOutcome(Record):
    format: int = 1
    dry_run: bool = False
    steps: list[PublishedStep] = []
    notices: list[str] = []
    failures: list[str] = []
    """What GitHub refused. Publishing again takes up what is left."""
    overdue: bool = False
    """The watchdog's finding."""

    def did(
        self, action: Action, target: str, *, url: str = "", title: str = "", body: str = ""
    ) -> None:
        marked = markers.read(Authored(body=body))
        text = marked.text if marked else body
        self.steps.append(
            PublishedStep(action=action, target=target, url=url, title=title, text=text)
        )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """One part's failure does not keep the others from being published."""
        try:
            yield
        except GitHubError as error:
            if str(error) not in self.failures:
                self.failures.append(str(error))

    def summary(self) -> str:
        lines = []
        for step in self.steps:
            verb = _DONE[step.action]
            if self.dry_run:
                verb = f"Would {step.action}{' on' if step.action == 'comment' else ''}"
            title = f": {step.title}" if step.title else ""
            lines.append(f"{verb} {step.target}{title} {step.url}".strip())
            if self.dry_run and step.text:
                lines += ["", *(f"  | {line}".rstrip() for line in step.text.splitlines()), ""]
        return "\n".join(lines) or ("" if self.failures else "Nothing to publish.")
