"""What every part of a publication works with."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from flipwatch.github.client import Client
from flipwatch.github.markers import Render
from flipwatch.github.outcome import PublishOutcome
from flipwatch.model.github import GitHubSettings
from flipwatch.model.report import CellResult
from flipwatch.report.inert import clip, one_line
from flipwatch.report.templates import Templates

TITLE_LIMIT = 200
_OWNER = re.compile(r"@?([A-Za-z0-9][\w-]*(?:/[\w.-]+)?)", re.ASCII)


@dataclass(frozen=True)
class Publication:
    client: Client
    settings: GitHubSettings
    templates: Templates
    outcome: PublishOutcome
    prefix: str = ""
    """The suite's folder in the repository. Several suites keep out of each other's way by it."""
    base: str = "HEAD"

    def topic(self, name: str) -> str:
        return f"{name} in {self.prefix}" if self.prefix else name

    def title(self, text: str) -> str:
        where = f"{self.prefix.rstrip('/')}: " if self.prefix else ""
        return clip(one_line(where + text), TITLE_LIMIT)

    def file_url(self, path: str | None) -> str | None:
        context = self.client.context
        if not (path and context.repository):
            return None
        return f"{context.url}/blob/{quote(self.base)}/{quote(self.prefix + path)}"

    def renderer(self, template: str, **values: object) -> Render:
        def render(rows: int, details: int) -> str:
            shared = {"rows": rows, "details": details, "file_url": self.file_url}
            return self.templates.render(f"github/{template}.md.j2", **shared, **values)

        return render


def mentions(cells: list[CellResult]) -> list[str]:
    """The cells' owners. A name that GitHub could not have is left out, as it could be markup."""
    names = (_OWNER.fullmatch(owner.strip()) for cell in cells for owner in cell.owners)
    return sorted({f"@{name[1]}" for name in names if name})
