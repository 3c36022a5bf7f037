"""What every part of a publication works with, and the record of what it did."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from flipwatch.github.api.client import Client, GitHubError
from flipwatch.github.api.context import Authored
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import Render
from flipwatch.model.base import Record
from flipwatch.model.config import GitHubSettings
from flipwatch.model.report import CellResult
from flipwatch.report import summary
from flipwatch.report.inert import one_line
from flipwatch.report.templates import Templates
from flipwatch.util.text import clip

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

TITLE_LIMIT = 200
_OWNER = re.compile(r"@?([A-Za-z0-9][\w-]*(?:/[\w.-]+)?)", re.ASCII)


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


@dataclass(frozen=True)
class Publication:
    client: Client
    settings: GitHubSettings
    templates: Templates
    outcome: PublishOutcome
    prefix: str = ""
    """The suite's folder in the repository. Several suites keep out of each other's way by it."""
    base: str = "HEAD"
    suites: Sequence[str] = ()
    """The folders of all the repository's suites."""

    def topic(self, name: str) -> str:
        return f"{name} in {self.prefix}" if self.prefix else name

    def title(self, text: str) -> str:
        where = f"{self.prefix.rstrip('/')}: " if self.prefix else ""
        return clip(one_line(where + text), TITLE_LIMIT)

    def branch(self, suffix: str = "") -> str:
        folder = _slug(self.prefix)
        if any(_slug(each) == folder for each in self.suites if each != self.prefix):
            folder += f"-{markers.digest(self.prefix)[:6]}"
        name = f"{self.settings.branch}-{folder}" if folder else self.settings.branch
        return ".".join([name, _slug(suffix)]) if suffix else name

    def file_url(self, path: str | None) -> str | None:
        context = self.client.context
        if not (path and context.repository):
            return None
        return f"{context.url}/blob/{quote(self.base)}/{quote(self.prefix + path)}"

    def renderer(self, template: str, **values: object) -> Render:
        values |= {"unexplained": summary.unexplained, "effects": summary.effects}
        values["unjudged"] = summary.unjudged

        def render(rows: int, details: int) -> str:
            shared = {"rows": rows, "details": details, "file_url": self.file_url}
            return self.templates.render(f"github/{template}.md.j2", **shared, **values)

        return render


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text))


def mentions(cells: list[CellResult]) -> list[str]:
    """The cells' owners. A name that GitHub could not have is left out, as it could be markup."""
    names = (_OWNER.fullmatch(owner.strip()) for cell in cells for owner in cell.owners)
    return sorted({f"@{name[1]}" for name in names if name})
