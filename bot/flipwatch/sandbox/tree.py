"""The files of a sandbox at one moment, and how two moments differ."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from flipwatch.model.evidence import Change, FileState, TreeState
from flipwatch.sandbox.files import open_regular, resolve_inside, walk
from flipwatch.sandbox.layout import SandboxPaths
from flipwatch.sandbox.secrets import Secrets

LARGEST_HASHED = 64 << 20
MOST_HASHED = 1 << 30


@dataclass
class Scan:
    """Keyed by printable, masked names, relative to the agent's directory."""

    inside: dict[str, FileState] = field(default_factory=dict)
    outside: dict[str, FileState] = field(default_factory=dict)
    real_names: dict[str, str] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    """All of them as they are on disk, relative to the sandbox."""
    unlisted: list[str] = field(default_factory=list)
    """Folders past the limits. Each counts as one file of the kind `other`."""


def printable(name: str | bytes, secrets: Secrets) -> str:
    return secrets.mask_bytes(os.fsencode(name)).decode(errors="backslashreplace")


def scan(paths: SandboxPaths, secrets: Secrets, start: Scan | None = None) -> Scan:
    result = Scan()
    prefix = paths.directory + "/"
    budget = MOST_HASHED
    for path, status, whole in _entries(paths, start.paths if start else []):
        if stat.S_ISDIR(status.st_mode) and whole:
            continue
        result.paths.append(path)
        hashed = status.st_size <= min(LARGEST_HASHED, budget)
        budget -= status.st_size if hashed else 0
        state = _state(f"{paths.path}/{path}", status, hashed)
        if path.startswith(prefix):
            real = path.removeprefix(prefix)
            name = printable(real, secrets)
            while name in result.inside:  # Masking made two names alike.
                name += "~"
            result.inside[name] = state
            result.real_names[name] = real
        else:
            name = printable("../" + path, secrets)
            result.outside[name] = state
        if not whole:
            result.unlisted.append(name)
    return result


def _entries(paths: SandboxPaths, known: list[str]) -> Iterator[tuple[str, os.stat_result, bool]]:
    """The files that were there at the start are looked up even past the limits."""
    unseen, cut_short = set(known), False
    for entry in walk(paths.path, {"home", "tmp", "work/.git", f"{paths.directory}/.git"}):
        unseen.discard(entry[0])
        cut_short |= not entry[2]
        yield entry
    for path in unseen if cut_short else ():
        folder = (paths.path / path).parent
        with suppress(OSError):
            if resolve_inside(folder, "."):
                yield path, (paths.path / path).lstat(), True


def _state(path: str, status: os.stat_result, hashed: bool) -> FileState:
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))  # noqa: PTH115 - pathlib would tidy the target.
        return FileState(kind="symlink", digest=hashlib.sha256(target).hexdigest())
    if (file := open_regular(path)) is None:
        return FileState(kind="other")
    with file:
        digest = hashlib.sha256(file.read(1 << 16))
        if not hashed:
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        while hashed and (chunk := file.read(1 << 16)):
            digest.update(chunk)
    executable = bool(status.st_mode & stat.S_IXUSR)
    return FileState(digest=digest.hexdigest(), size=status.st_size, executable=executable)


def changes_between(before: TreeState, after: TreeState) -> list[Change]:
    return compare(before.files, after.files)


def compare(before: Mapping[str, FileState], after: Mapping[str, FileState]) -> list[Change]:
    changes = []
    for path in sorted(before.keys() | after.keys()):
        if path not in before:
            changes.append(Change(path=path, kind="added"))
        elif path not in after:
            changes.append(Change(path=path, kind="deleted"))
        elif before[path] != after[path]:
            changes.append(Change(path=path, kind="modified"))
    return changes
