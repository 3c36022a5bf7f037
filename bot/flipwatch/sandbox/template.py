"""A sandbox as its setup leaves it, held in memory or on the disk. Each trial gets a copy."""

# Copying runs for every trial, where pathlib's cost shows.
# ruff: noqa: PTH101, PTH102, PTH115, PTH123, PTH211

import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from flipwatch.model.trial import GitState
from flipwatch.sandbox.files import SandboxPaths, walk, write_all
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.state import (
    Found,
    Scan,
    Signature,
    Tips,
    is_scanned,
    scan_of,
    state_of_content,
)

_SMALL = 1 << 20


class Entry(NamedTuple):
    """A folder, a file or a link."""

    mode: int
    content: bytes | str = b""
    """A file's bytes or a link's target. Text is the path of a file that holds them."""
    size: int = 0
    modified: int = 0

    @classmethod
    def of_bytes(cls, data: bytes, modified: int = 0) -> Self:
        """A file that starts with `#!` is executable."""
        return cls.of_file(data, len(data), data.startswith(b"#!"), modified)

    @classmethod
    def of_file(cls, content: bytes | str, size: int, executable: bool, modified: int = 0) -> Self:
        return cls(stat.S_IFREG | (0o755 if executable else 0o644), content, size, modified)

    def read(self, limit: int) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:limit]
        with open(self.content, "rb", buffering=0) as file:
            return file.read(min(limit, self.size))

    def write(self, target: str) -> None:
        """Never as a hard link: through one, a trial could change the next."""
        if stat.S_ISDIR(self.mode):
            os.mkdir(target, self.mode & 0o777 | 0o700)
            return
        if stat.S_ISLNK(self.mode):
            os.symlink(self.content, target)
        else:
            if isinstance(self.content, str) and self.size > _SMALL:
                shutil.copyfile(self.content, target)
            else:
                data = self.read(self.size)
                write_all(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL), data)
            os.chmod(target, self.mode & 0o777)
        if self.modified:
            os.utime(target, ns=(self.modified, self.modified), follow_symlinks=False)


FOLDER = Entry(stat.S_IFDIR | 0o777)


@dataclass(frozen=True)
class InitialState:
    """How a sandbox is before its agent runs."""

    files: Scan
    git: GitState
    signature: Signature
    tips: Tips


class Template:
    def __init__(self, entries: dict[str, Entry]) -> None:
        self._entries = entries
        """By path in the sandbox, each folder before what it holds."""
        self.start: InitialState | None = None
        """The same for every copy, so it is measured once."""

    @classmethod
    def of_folder(cls, built: Path) -> Self:
        """Its files are still those in `built`, until it is moved."""
        entries = {}
        for name, status, _ in walk(built, most=10**9):
            path, mode = f"{built}/{name}", status.st_mode
            if stat.S_ISREG(mode) and not mode & stat.S_IRUSR:
                os.chmod(path, mode := mode | stat.S_IRUSR)
            if stat.S_IFMT(mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                content = os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else path
                entries[name] = Entry(mode, content, status.st_size, status.st_mtime_ns)
        return cls(entries)

    def copy_to(self, folder: Path) -> None:
        for name, entry in self._entries.items():
            entry.write(f"{folder}/{name}")

    def move_to(self, folder: Path) -> None:
        """Keep its files in a new folder of their own."""
        folder.mkdir()
        self.copy_to(folder)
        for name, entry in self._entries.items():
            if stat.S_ISREG(entry.mode):
                self._entries[name] = entry._replace(content=f"{folder}/{name}")

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self._entries.values())

    def measure(self, paths: SandboxPaths, git: GitState, secrets: Secrets) -> None:
        """Of one that is in memory, whose repository has one commit."""
        assert git.head
        own = f"{paths.work.name}/.git/"
        signature = {
            name.removeprefix(own): (entry.size, entry.modified, entry.mode)
            for name, entry in self._entries.items()
            if stat.S_ISREG(entry.mode) and name.startswith(own)
        }
        files = scan_of(self._found(paths), paths, secrets)
        self.start = InitialState(files, git, signature, Tips(frozenset([git.head])))

    def _found(self, paths: SandboxPaths) -> Iterator[Found]:
        for name, entry in self._entries.items():
            if is_scanned(name, paths.work.name):
                yield name, state_of_content(entry.mode, entry.read(entry.size)), True

    def original(self, name: str, limit: int) -> bytes:
        """A file's start, or a link's target."""
        entry = self._entries.get(name, FOLDER)
        if stat.S_ISDIR(entry.mode):
            return b""
        return entry.read(entry.size if stat.S_ISLNK(entry.mode) else limit)

    def mentions(self, place: Path) -> bool:
        """A venv or a git remote made by the setup holds its own path, and cannot be moved."""
        needle = os.fsencode(place)
        for mode, content, _, _ in self._entries.values():
            if isinstance(content, bytes):
                if needle in content:
                    return True
            elif stat.S_ISREG(mode):
                with open(content, "rb", buffering=0) as file:
                    seen = b""
                    while chunk := file.read(_SMALL):
                        if needle in (seen := seen[-len(needle) :] + chunk):
                            return True
        return False
