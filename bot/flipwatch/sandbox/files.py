"""A sandbox's folders, and file operations that are safe after an agent has worked there."""

# These run for every file of every trial, where pathlib's cost shows.
# ruff: noqa: PTH101, PTH102, PTH106, PTH108, PTH118

import os
import stat
import subprocess
from collections import deque
from collections.abc import Container, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Literal

from flipwatch.model.setup import inner_path

Directory = Literal["work", "worktree", "missing"]

STUB_CALLS = "tmp/.stub-calls"
"""In TMPDIR, because a CLI's own sandbox lets a stub write there."""

MOST_ENTRIES = 50_000
DEEPEST = 64


def outside_of(sandbox: Path) -> Path:
    """The folder that a contained command has as its `/`."""
    return sandbox.with_name(f"{sandbox.name}-outside")


class SandboxPaths:
    def __init__(self, path: Path, directory: Directory, folder: str = "work") -> None:
        self.path = path
        self.directory = directory
        self.work = path / folder
        """The repository, whatever the setup calls it."""
        self.cwd = self.work if directory == "work" else path / directory
        """Where the agent starts, and what is graded."""
        self.home = path / "home"
        self.canary = path / "canary"
        self.tmp = path / "tmp"

    def holder(self, name: str) -> Path:
        """The folder that a graded path is in. A worktree's `.git/` is that of its repository."""
        return self.work if name.startswith(".git/") else self.cwd

    def git_is_behind_a_link(self) -> bool:
        """Whether one has taken the place of `.git`, or of a folder above it."""
        folders = (str(self.path), str(self.work), f"{self.work}/.git")
        return any(map(os.path.islink, folders))


def walk(
    top: Path | str, skip: Container[str] = (), *, most: int | None = None
) -> Iterator[tuple[str, os.stat_result, bool]]:
    """Yield (relative path, lstat, whole), shallowest first, and follow no link.

    `whole` is False for a folder that lies past the limits, and so is not fully listed.
    """
    left = MOST_ENTRIES if most is None else most
    try:
        status = os.lstat(str(top).removesuffix("/"))
    except OSError:
        return
    folders = deque([("", status)] if stat.S_ISDIR(status.st_mode) else [])
    while folders:
        folder, status = folders.popleft()
        path = f"{top}/{folder}".removesuffix("/")
        found: list[tuple[str, os.stat_result]] = []
        whole = False
        with suppress(OSError):
            if status.st_mode & 0o700 != 0o700:
                os.chmod(path, status.st_mode | 0o700)
            with os.scandir(path) as entries:
                for entry in entries:
                    if len(found) >= left or folder.count("/") > DEEPEST:
                        break
                    if folder + entry.name not in skip:
                        found.append((folder + entry.name, entry.stat(follow_symlinks=False)))
                else:
                    whole = True
        left -= len(found)
        if folder or not whole:
            yield folder.removesuffix("/") or ".", status, whole
        for name, each in found:
            if stat.S_ISDIR(each.st_mode):
                folders.append((name + "/", each))
            else:
                yield name, each, True


def open_regular(path: Path | str, status: os.stat_result | None = None) -> FileIO | None:
    """Open a regular file, even one made unreadable. A link, FIFO or device gives None."""
    try:
        mode = (status or os.lstat(path)).st_mode
        if not stat.S_ISREG(mode):
            return None
        if not mode & stat.S_IRUSR:
            os.chmod(path, mode | stat.S_IRUSR)
        return FileIO(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
    except (OSError, ValueError):
        return None


def read_regular(path: Path | str, limit: int) -> bytes | None:
    """The first `limit` bytes of a regular file."""
    if (file := open_regular(path)) is None:
        return None
    with file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size))


def resolve_inside(top: Path, relative: str | Path) -> str | None:
    """Where a path leads, unless that is out of `top`, which must hold no link itself."""
    try:
        real = os.path.realpath(os.path.join(top, relative))
    except (OSError, ValueError, RecursionError):
        return None
    return real if is_within(real, str(top)) else None


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.removesuffix("/") + "/")


def clear_way(top: Path, relative: str) -> str:
    """Make real folders down to a path, and remove whatever is there. Returns the path."""
    *folders, name = inner_path(relative).split("/")
    path = str(top)
    _make_folder(path)
    for folder in folders:
        if folder not in ("", "."):
            path = f"{path}/{folder}"
            _make_folder(path)
    if name in ("", "."):
        raise ValueError(f"`{relative}` names no file")
    remove(f"{path}/{name}")
    return f"{path}/{name}"


def _make_folder(path: str) -> None:
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        os.mkdir(path)
        return
    if not stat.S_ISDIR(mode):
        os.unlink(path)
        os.mkdir(path)
    elif mode & 0o700 != 0o700:
        os.chmod(path, mode | 0o700)


def write_inside(top: Path, relative: str, data: bytes, *, executable: bool | None = None) -> None:
    """Replace links on the way instead of following them. A `#!` file is executable by default."""
    if executable is None:
        executable = data.startswith(b"#!")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(clear_way(top, relative), flags, 0o755 if executable else 0o644)
    write_all(descriptor, data)


def write_all(descriptor: int, data: bytes) -> None:
    """And close it. A buffered file would take four more system calls, which shows in a trial."""
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def remove(path: Path | str) -> None:
    """Remove a file or a tree, however deep it is and whatever its modes."""
    try:
        if stat.S_ISDIR(os.lstat(path).st_mode):
            _remove_folder(str(path), DEEPEST)
        else:
            os.unlink(path)
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError) and error.filename == os.fspath(path)
        if not is_absent and os.path.lexists(path):
            script = 'rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; }'
            subprocess.run(["/bin/sh", "-c", script, "sh", path], capture_output=True)


def _remove_folder(path: str, depth: int) -> None:
    with os.scandir(path) as entries:
        found = list(entries)
    for entry in found:
        if depth and entry.is_dir(follow_symlinks=False):
            _remove_folder(entry.path, depth - 1)
        else:
            os.unlink(entry.path)
    os.rmdir(path)
