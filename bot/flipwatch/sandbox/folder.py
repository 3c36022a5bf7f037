"""The folder that holds one run's sandboxes, and the sweeping of those that dead runs left."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import get_args

from flipwatch.model.errors import UsageError
from flipwatch.sandbox.atomic import directory_lock
from flipwatch.sandbox.files import remove
from flipwatch.sandbox.layout import Directory, outside_of
from flipwatch.sandbox.leftovers import end_abandoned

_PREFIX = "flipwatch-run-"
_KEPT_PREFIX = "flipwatch-kept-"
_IN_USE = "in-use"
"""Made once the folder is locked. With it there and the lock free, the run is dead."""


@contextmanager
def run_folder(root: Path, *, keep: bool) -> Iterator[Path]:
    parent = _temporary_folder(root)
    _sweep(parent)
    path = Path(tempfile.mkdtemp(prefix=_KEPT_PREFIX if keep else _PREFIX, dir=parent))
    with directory_lock(path):
        (path / _IN_USE).touch()
        try:
            yield path
        finally:
            _tidy(path)


def remove_kept(path: Path) -> bool:
    """Remove a kept sandbox, given its path or its work/. Any other path is left alone."""
    if path.name in get_args(Directory):
        path = path.parent
    folder = path.parent
    if not (path.name.isdecimal() and folder.name.startswith(_KEPT_PREFIX) and path.is_dir()):
        return False
    if path.resolve() != path or path.stat().st_uid != os.getuid():
        return False
    remove(path)
    remove(outside_of(path))
    with suppress(OSError):  # Others may remain.
        folder.rmdir()
    return True


def _temporary_folder(root: Path) -> Path:
    """The CLIs read instruction files from parent folders, so TMPDIR may not do."""
    for name in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        folder = Path(name).resolve()
        if not folder.is_relative_to(root) and os.access(folder, os.W_OK):
            return folder
    raise UsageError(f"sandboxes need a folder outside {root}; set `TMPDIR` to one")


def _sweep(parent: Path) -> None:
    for path in parent.glob("flipwatch-*"):
        # Someone else's folder, a live run's lock and a folder just swept all end up here.
        with suppress(OSError):
            ours = path.name.startswith((_PREFIX, _KEPT_PREFIX)) and not path.is_symlink()
            if ours and path.stat().st_uid == os.getuid() and (path / _IN_USE).exists():
                with directory_lock(path):
                    end_abandoned(str(path))
                    _tidy(path)


def _tidy(path: Path) -> None:
    """Sandboxes are named by number. The mark goes last, in case this is cut short too."""
    kept = path.name.startswith(_KEPT_PREFIX)
    with suppress(OSError):
        for each in path.iterdir():
            if each.name != _IN_USE and not (kept and each.name[0].isdigit()):
                remove(each)
        (path / _IN_USE).unlink()
        path.rmdir()
