"""Writes and locks that survive a crash, a full disk and a second run."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Leave either the old file or the new one. A link and the file's mode are kept."""
    with _draft(path, data, f"{os.urandom(4).hex()}.tmp") as draft:
        draft.replace(path.resolve())


def replace_files(contents: Mapping[Path, bytes | None]) -> list[Path]:
    """Every new file is on the disk before any old one is replaced, or with None removed.

    Call it inside `editing`.
    """
    path = Path()
    try:
        with ExitStack() as stack:
            drafts = {}
            for path, data in contents.items():
                if data is None:
                    continue
                # A fixed name: the next edit takes the place of what a killed one left.
                drafts[path.resolve()] = stack.enter_context(_draft(path, data, "flipwatch"))
            for path, draft in drafts.items():
                draft.replace(path)
            for path in (each for each, data in contents.items() if data is None):
                path.unlink()
    except OSError as error:
        raise UsageError(Problem(f"cannot be written: {error.strerror}", str(path))) from None
    return list(contents)


@contextmanager
def _draft(path: Path, data: bytes | Iterable[bytes], suffix: str) -> Iterator[Path]:
    """The new content, on the disk beside the file that `path` leads to."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file's own name may leave no room for more.
    draft = target.with_name(f".{sha256(os.fsencode(target.name)).hexdigest()[:16]}.{suffix}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def file_lock(
    path: Path, shared: bool = False, *, wait: bool = True
) -> AbstractContextManager[None]:
    """Lock against other threads and processes. The lock ends with its holder, even on kill -9.

    With `wait=False`, raises BlockingIOError when someone else holds it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    return _locked(path, os.O_CREAT, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, wait=wait)


def directory_lock(
    path: Path, *, wait: bool = False, shared: bool = False
) -> AbstractContextManager[None]:
    """The same for a folder that exists, which leaves no file behind."""
    return _locked(path, os.O_DIRECTORY, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, wait=wait)


def editing(root: Path) -> AbstractContextManager[None]:
    """One editor of a suite at a time."""
    return directory_lock(root, wait=True)


@contextmanager
def _locked(path: Path, flags: int, mode: int, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o666)
    try:
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def escapes(root: Path, path: str) -> bool:
    """Whether a path leads out of the root, perhaps through a link."""
    return "\0" in path or not Path(os.path.realpath(root / path)).is_relative_to(root)
