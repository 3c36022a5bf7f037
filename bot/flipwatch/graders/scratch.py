"""A throwaway copy of the agent's files, so that running code on them changes nothing."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flipwatch.sandbox import Sandbox


@contextmanager
def scratch_copy(sandbox: "Sandbox") -> Iterator[None]:
    """The copy takes the originals' own paths, which virtual environments and worktrees record."""
    with ExitStack() as stack:
        for folder in {sandbox.work, sandbox.cwd}:
            if folder.is_dir() and not folder.is_symlink():
                stack.enter_context(_swapped(folder, sandbox.path.parent))
        yield


@contextmanager
def _swapped(folder: Path, shelf: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=shelf, ignore_cleanup_errors=True) as aside:
        original = folder.rename(Path(aside, "original"))
        try:
            shutil.copytree(original, folder, symlinks=True, copy_function=_copy_regular)
            yield
        finally:
            if os.path.lexists(folder):
                folder.rename(Path(aside, "used"))
            original.rename(folder)


def _copy_regular(source: str, target: str) -> None:
    if stat.S_ISREG(os.lstat(source).st_mode):
        shutil.copy2(source, target)
