"""The workflow files that `flipwatch init` writes."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata

from flipwatch.agents.clis import CLIS
from flipwatch.model.errors import UsageError
from flipwatch.report.templates import built_in_folder

PLACEHOLDER = f"OWNER/flipwatch@{'0' * 40}"
NAMES = (
    "flipwatch",
    "flipwatch-pr",
    "flipwatch-comment",
    "flipwatch-releases",
    "flipwatch-watchdog",
)
SHARDS = "flipwatch-shards"
_ACTION = re.compile(r"\w[\w.-]*(/[\w.-]+)+@\w[\w./+-]*|\./[\w./-]*", re.ASCII)
_GITHUB_URL = re.compile(r"[\w+]+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Workflows:
    action: str
    labels: Sequence[str]
    clis: Sequence[str]
    suite: str = ""
    """The suite's folder in the repository, unless it is the top."""
    shards: int | None = None
    seed: str = ""
    """Chooses the schedules' minute: GitHub delays or drops what starts on the hour."""

    def __post_init__(self) -> None:
        if not _ACTION.fullmatch(self.action):
            raise UsageError(f"cannot read the action `{self.action}`; write OWNER/REPO@COMMIT")
        if not self.labels:
            raise UsageError("`--runs-on` needs a runner's label")

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for cli in self.clis for key in CLIS[cli].key_variables[:1]))

    def files(self) -> dict[str, str]:
        names = [*NAMES, SHARDS] if self.shards else NAMES
        return {f"{name}.yml": self.render(name) for name in names}

    def render(self, name: str) -> str:
        from jinja2 import FileSystemLoader, StrictUndefined
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        # Jinja's usual braces are GitHub's too.
        environment = ImmutableSandboxedEnvironment(
            *("<%", "%>", "<<", ">>"),
            loader=FileSystemLoader(built_in_folder() / "init"),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        labels = ", ".join(map(_scalar, self.labels))
        text = environment.get_template(f"{name}.yml.j2").render(
            action=self.action,
            runs_on=f"[{labels}]" if len(self.labels) > 1 else labels,
            keys=self.keys,
            suite=self.suite and _scalar(self.suite),
            shards=self.shards,
            schedule=not self.shards,
            minute=zlib.crc32(self.seed.encode(errors="replace")) % 24 + 3,
        )
        return text.rstrip("\n") + "\n"


def installed_action() -> str | None:
    """The commit that this flipwatch came from, if it was installed from a GitHub repository."""
    try:
        source = json.loads(metadata.distribution("flipwatch").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    home = _GITHUB_URL.fullmatch(source.get("url", ""))
    commit = source.get("vcs_info", {}).get("commit_id")
    return f"{home[1]}@{commit}" if home and commit else None


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text)
    word = text.lower() in ("true", "false", "null", "yes", "no", "on", "off")
    return text if plain and not word else json.dumps(text, ensure_ascii=False)
