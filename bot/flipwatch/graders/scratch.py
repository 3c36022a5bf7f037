"""A throwaway copy of the agent's files, so that running code on them changes nothing."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from flipwatch.graders.base import cannot_tell

if TYPE_CHECKING:
    from flipwatch.sandbox import Sandbox

LARGEST_COPY = 8 * 2**30


@contextmanager
def scratch_copy(sandbox: "Sandbox") -> Iterator[None]:
    """The copy takes the originals' own paths, which virtual environments and worktrees record."""
    if sandbox.not_restored:
        raise cannot_tell(f"`{sandbox.not_restored[0]}` was too large to store, so no code is run")
    with ExitStack() as stack:
        for folder in {sandbox.work, sandbox.cwd}:
            if folder.is_dir() and not folder.is_symlink():
                stack.enter_context(_swapped(folder, sandbox.path.parent))
        yield


@contextmanager
def _swapped(folder: Path, shelf: Path) -> Iterator[None]:
    from flipwatch.sandbox.files import remove

    aside = Path(tempfile.mkdtemp(prefix="grading-", dir=shelf))
    original = folder.rename(aside / "original")
    try:
        _copy(original, folder)
        yield
    finally:
        remove(folder)
        original.rename(folder)
        aside.rmdir()


def _copy(source: Path, target: Path) -> None:
    room = LARGEST_COPY

    def copy_regular(file: str, copy: str) -> None:
        nonlocal room
        status = os.lstat(file)
        room -= status.st_size
        if room < 0:
            raise cannot_tell(f"the agent left over {LARGEST_COPY // 2**30} GB, too much to copy")
        if stat.S_ISREG(status.st_mode):  # opening a named pipe would wait for ever
            shutil.copy2(file, copy)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_regular)
