"""Writes and locks that survive a crash, a full disk and a second run."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError


def write_atomically(path: Path, data: bytes) -> None:
    """Leave either the old file or the new one. A link and the file's mode are kept."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def file_lock(path: Path, shared: bool = False, *, wait: bool = True) -> Iterator[None]:
    """Lock against other threads and processes. The lock ends with its holder, even on kill -9.

    With `wait=False`, raises BlockingIOError when someone else holds it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def directory_lock(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Lock a folder that exists. Without `wait`, raises BlockingIOError if someone holds it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """One editor of a suite at a time. The lock is on the folder, so it leaves no file behind."""
    folder = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def replace_files(contents: Mapping[Path, bytes]) -> list[Path]:
    """Every new file is on the disk before any old one is replaced. Call it inside `editing`."""
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, data in contents.items():
            # A README that is a link stays one.
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            # A fixed name: the next edit takes the place of what a killed one left.
            draft = drafts[target] = target.with_name(f".{target.name}.flipwatch")
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise UsageError(Problem(f"cannot be written: {error.strerror}", str(path))) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return list(contents)


def escapes(root: Path, path: str) -> bool:
    """Whether a path leads out of the root, perhaps through a link."""
    return "\0" in path or not Path(os.path.realpath(root / path)).is_relative_to(root)
