"""A built sandbox, put aside so that each trial gets a copy."""

# Copying runs for every trial, where pathlib's cost shows.
# ruff: noqa: PTH102, PTH115, PTH123, PTH211

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from flipwatch.model.evidence import GitState
from flipwatch.sandbox.files import open_regular, walk
from flipwatch.sandbox.repository import Signature
from flipwatch.sandbox.tree import Scan

_SMALL = 1 << 20


@dataclass(frozen=True)
class InitialState:
    """How a sandbox is before its agent runs."""

    files: Scan
    git: GitState
    signature: Signature


class Template:
    def __init__(self, built: Path, path: Path) -> None:
        self.path = path
        self._entries = [
            (name, status.st_mode, status.st_size, status.st_mtime_ns)
            for name, status, _ in walk(built, most=10**9)
        ]
        path.mkdir()
        self._copy(built, path)
        self.start: InitialState | None = None
        """The same for every copy, so the first one measures it."""

    def copy_to(self, sandbox: Path) -> None:
        self._copy(self.path, sandbox)

    def mentions(self, place: Path) -> bool:
        """A venv or a git remote made by the setup holds its own path, and cannot be moved."""
        needle = os.fsencode(place)
        for name, mode, _, _ in self._entries:
            if stat.S_ISLNK(mode) and needle in os.fsencode(os.readlink(self.path / name)):
                return True
            if file := open_regular(self.path / name):
                with file:
                    seen = b""
                    while chunk := file.read(_SMALL):
                        if needle in (seen := seen[-len(needle) :] + chunk):
                            return True
        return False

    def _copy(self, origin: Path, destination: Path) -> None:
        for name, mode, size, modified in self._entries:
            source, target = f"{origin}/{name}", f"{destination}/{name}"
            if stat.S_ISDIR(mode):
                os.mkdir(target, mode & 0o777 | 0o700)
            elif stat.S_ISLNK(mode):
                os.symlink(os.readlink(source), target)
                os.utime(target, ns=(modified, modified), follow_symlinks=False)
            elif stat.S_ISREG(mode) and (file := open_regular(source)):
                # Never a hard link: through one, a trial could change the next.
                with file, open(target, "xb", buffering=0) as copy:
                    if size > _SMALL:
                        shutil.copyfile(source, target)
                    elif size and copy.write(file.read(size)) != size:
                        raise OSError(f"cannot write all of {target}")
                    os.fchmod(copy.fileno(), mode & 0o777 | stat.S_IRUSR)
                    os.utime(copy.fileno(), ns=(modified, modified))
