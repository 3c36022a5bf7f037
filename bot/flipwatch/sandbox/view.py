"""The suite's folder as a contained agent sees it: what is hidden is not there at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox.files import is_within
from flipwatch.sandbox.git import GitError, git

_HIDDEN_AT_TOP = ("cases", "baselines")
_HIDDEN_ANYWHERE = frozenset({"evals", ".git", ".flipwatch"})


class Hidden:
    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._root = str(root)
        named = [*paths, *(root / name for name in _HIDDEN_AT_TOP)]
        self.paths = {find(each) for each in named for find in (os.path.normpath, os.path.realpath)}

    def __contains__(self, path: str) -> bool:
        if is_within(path, self._root):
            parts = path.removeprefix(self._root).split("/")
            if _HIDDEN_ANYWHERE.intersection(parts):
                return True
        return any(is_within(path, each) for each in self.paths)


def build_view(root: Path, hidden: Hidden, view: Path) -> None:
    """Hard links where they work: the view is mounted read-only."""
    view.mkdir(exist_ok=True)
    try:
        names = list(_not_ignored(root, view.parent))
    except GitError as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot list the files of {root}: {error}") from None
    for name in names:
        source, target = root / name, view / name
        if str(source) in hidden or str(source.parent.resolve() / source.name) in hidden:
            continue
        # Git also lists files that were deleted, and those that we may not read.
        with suppress(FileNotFoundError, FileExistsError, PermissionError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                target.symlink_to(source.readlink())
            elif source.is_file():
                try:
                    target.hardlink_to(source)
                except OSError:
                    shutil.copy2(source, target)


def _not_ignored(folder: Path, scratch: Path) -> Iterator[Path]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = git("-c", "safe.directory=*", *listing, cwd=folder, check=False)
    if not names:  # It is no repository, or one further up ignores all of it.
        with tempfile.TemporaryDirectory(dir=scratch) as empty:
            git("init", "--quiet", "--bare", "--template=", empty, cwd=scratch)
            names = git("--git-dir", empty, "--work-tree", folder, *listing, cwd=folder)
    for name in map(Path, names.split("\0")[:-1]):
        inner = folder / name
        if name.name and not inner.is_symlink() and (inner / ".git").exists():
            yield from (name / each for each in _not_ignored(inner, scratch))
        else:
            yield name
