"""The fresh home: settings on the way in, and the CLI's session files on the way out."""

import json
import os
import re
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from flipwatch.agents.events import Event
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox import Sandbox
from flipwatch.sandbox.secrets import Secrets

OWN_FOLDER = ".flipwatch"
"""Where flipwatch keeps its own files in the home."""
_LARGEST_FILE = 32_000_000
_MOST_SESSION_FILES = 200
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def without_comments(json_text: str) -> str:
    return _STRING_OR_COMMENT.sub(r"\1", json_text)


def own_settings(sandbox: Sandbox, relative: str) -> dict[str, Any]:
    """A settings file as the case wrote it, even after an earlier prompt's defaults were added."""
    kept = f"{OWN_FOLDER}/original/{relative}"
    data = sandbox.read_home(kept)
    if data is None:
        data = sandbox.read_home(relative) or b""
        sandbox.write_home(kept, data)
    return _parsed(data, relative)


def _parsed(data: bytes, relative: str) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig").strip()
        if relative.endswith(".toml"):
            return tomllib.loads(text)
        return dict(json.loads(without_comments(text) or "{}"))
    except (ValueError, TypeError) as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot read `~/{relative}`: {error}") from None


def write_settings(
    sandbox: Sandbox,
    relative: str,
    defaults: dict[str, Any],
    *,
    keep: bool = False,
    forced: dict[str, Any] | None = None,
) -> None:
    """With `keep`, what the CLI has written there since the last prompt stays."""
    settings = merged(defaults, own_settings(sandbox, relative))
    if keep:
        settings = merged(_parsed(sandbox.read_home(relative) or b"", relative), settings)
    if forced:
        settings = merged(settings, forced)
    text = tomli_w.dumps(settings) if relative.endswith(".toml") else json.dumps(settings, indent=2)
    sandbox.write_home(relative, text.encode())


def merged(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = {}
    for key, value in (defaults | own).items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            both[key] = merged(defaults[key], own.get(key, {}))
        elif value is not None:
            both[key] = value
    return both


class Sessions:
    """What a CLI adds to its session files from now on. The agent can write them too."""

    def __init__(self, sandbox: Sandbox, pattern: str | None, secrets: Secrets) -> None:
        self._sandbox = sandbox
        self._pattern = pattern
        self._secrets = secrets
        self.since = time.time()
        self._old = {path: len(self.read(path)) for path in self._paths()}

    def added(self) -> Iterator[tuple[Path, list[Event]]]:
        """Each file that grew, by its path in the home, with its new lines."""
        for path in self._paths():
            if data := self.read(path)[self._old.get(path, 0) :]:
                yield path, [self.parse(line) for line in data.splitlines()]

    def size(self) -> int:
        """Of them all, which tells cheaply whether there is more to read."""
        return sum(status.st_size for status in self._statuses())

    def last_written(self) -> float:
        """By the monotonic clock."""
        latest = max([self.since, *(status.st_mtime for status in self._statuses())])
        return time.monotonic() - (time.time() - latest)

    def _statuses(self) -> Iterator[os.stat_result]:
        for path in self._paths():
            with suppress(OSError):
                yield (self._sandbox.home / path).lstat()

    def parse(self, data: bytes) -> Event:
        return Event.parse(self._secrets.mask_bytes(data))

    def _paths(self) -> list[Path]:
        home = self._sandbox.home
        found = sorted(home.glob(self._pattern)) if self._pattern else []
        return [path.relative_to(home) for path in found[:_MOST_SESSION_FILES]]

    def read(self, path: Path | str) -> bytes:
        return self._sandbox.read_home(path, _LARGEST_FILE) or b""
