"""The workflow files that `flipwatch init` writes."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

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
    server: bool = False
    """For Enterprise Server, which has no hosted runners, and only the older artifact actions."""
    apart: bool = False
    """Another suite has the plain names, so every name here includes the suite's."""

    def __post_init__(self) -> None:
        if not _ACTION.fullmatch(self.action):
            raise UsageError(f"cannot read the action `{self.action}`; write OWNER/REPO@COMMIT")
        if not self.labels:
            raise UsageError("`--runs-on` needs a runner's label")

    @property
    def keys(self) -> list[str]:
        """Each CLI's usual key, and its subscription's token."""
        names: list[str] = []
        for adapter in (CLIS[cli] for cli in self.clis):
            tokens = (
                it for it in adapter.all_logins if (it.form, it.payer) == ("key", "subscription")
            )
            names += [*adapter.key_variables[:1], *(it.name for it in tokens)]
        return list(dict.fromkeys(names))

    def files(self) -> dict[str, str]:
        names = [*NAMES, SHARDS] if self.shards else NAMES
        return {f"{self.own(name)}.yml": self.render(name) for name in names}

    def own(self, name: str) -> str:
        """The name of a file, a concurrency group or an artifact, which no other suite has."""
        if not self.apart:
            return name
        if re.fullmatch(r"[a-z0-9_/-]{1,60}", self.suite):
            return f"{name}.{self.suite.replace('/', '.')}"
        # Dots stand for slashes, and groups ignore case, so other folders need a checksum.
        words = "-".join(re.findall(r"[a-z0-9]+", self.suite.lower()))[:60] or "top"
        return f"{name}.{words}-{zlib.crc32(self.suite.encode(errors='replace')):08x}"

    def _title(self, text: str) -> str:
        """A required check is known by its job's name alone."""
        return _scalar(f"{text} ({self.suite or '.'})") if self.apart else text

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
            own=self.own(name),
            title=self._title,
            # With a dash, the pattern for `web` would fetch the shards of `web-app` too.
            shard=self.own("flipwatch-shard") + ("@" if self.apart else "-"),
            server=self.server,
            shards=self.shards,
            schedule=not self.shards,
            minute=zlib.crc32(self.seed.encode(errors="replace")) % 24 + 3,
        )
        return text.rstrip("\n") + "\n"


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text)
    word = text.lower() in ("true", "false", "null", "yes", "no", "on", "off")
    return text if plain and not word else json.dumps(text, ensure_ascii=False)
