"""Decides what a contained command may read, and lays it out as bubblewrap's options."""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox.files import is_within
from flipwatch.sandbox.machine import (
    CERTIFICATE_VARIABLES,
    Needs,
    Programs,
    build_etc,
    listed_paths,
)
from flipwatch.sandbox.process import Command, SpawnArgs
from flipwatch.util.git import GitError, git

_HIDDEN_AT_TOP = ("cases", "baselines")
_HIDDEN_ANYWHERE = frozenset({"evals", ".git", ".flipwatch"})

_SPECIAL = {"/proc": ["--proc", "/proc"], "/dev": ["--dev", "/dev"]}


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


@dataclass(frozen=True)
class MountPlan:
    options: list[str]
    places: frozenset[str]
    """Every path that the options make in the root folder, with its parents."""
    links: dict[str, str]
    """Those of the places that are links, which must be made before bubblewrap starts."""


class Planner:
    def __init__(self, folder: Path, root: Path, hidden: list[Path]) -> None:
        self._folder = folder
        self._root = root
        self._home = Path(os.path.realpath(os.environ.get("HOME") or "/nonexistent"))
        self._hidden = Hidden(root, hidden)
        self._programs = Programs(self._home, (root, folder))
        self._etc_needs = build_etc(folder / "etc", self._home)
        self._has_view = False
        self._plans: dict[object, MountPlan] = {}
        self._lock = threading.Lock()

    def plan(self, command: Command, launch: SpawnArgs, sandbox: str) -> MountPlan:
        needs = self._programs.for_command(launch.argv, launch.env["PATH"], sandbox)
        for program in command.programs:
            needs.add(self._programs.for_command([program], launch.env["PATH"], sandbox))
        if command.port:
            needs.add(self._programs.for_program(sys.executable, ""))
        certificates = tuple(
            path
            for name in CERTIFICATE_VARIABLES
            for path in listed_paths(launch.env.get(name, ""))
        )
        mounts = tuple(str(self._root / each) for each in command.mounts)
        mounts = tuple(each for each in mounts if not is_within(each, sandbox))
        # Some programs take their shell from /etc/passwd, and only bash heeds this variable.
        wishes = (certificates, mounts, command.mount_root, "BASH_ENV" in launch.env)
        key = (frozenset(needs.paths), frozenset(needs.links), wishes)
        with self._lock:
            if key not in self._plans:
                self._plans[key] = self._lay_out(needs, *wishes)
            return self._plans[key]

    def _lay_out(
        self,
        needs: Needs,
        certificates: tuple[str, ...],
        mounts: tuple[str, ...],
        mount_root: bool,
        bash: bool,
    ) -> MountPlan:
        root = str(self._root)
        # A release cached in .flipwatch is a program. Cases and graders never are.
        needs.paths = {path for path in needs.paths if not self._is_answer(path)}
        needs.add(self._etc_needs)
        for path in certificates:
            needs.show(self._root / path)
        for path in mounts:
            if not os.access(path, os.F_OK):
                raise NotJudged(ErrorKind.SETUP, f"cannot mount `{path}`: it does not exist")
            needs.show(path)
        if "/" in needs.paths:
            raise NotJudged(ErrorKind.SETUP, "cannot mount `/`; name the folders that are needed")
        mount_root = mount_root or any(
            is_within(root, each) for each in map(os.path.realpath, mounts)
        )

        # Each place with its source. A wider mount, such as /usr, must not reveal what it holds.
        sources = {path: path for path in needs.paths}
        etc = self._folder / ("etc-bash" if bash else "etc")
        if not etc.exists():
            build_etc(etc, self._home, "/bin/bash")
        sources.setdefault("/etc", str(etc))
        for index, private in enumerate((root, str(self._folder), str(self._home))):
            if any(is_within(private, each) and private != each for each in needs.paths):
                sources[private] = str(self._folder / f"empty-{index}")
                Path(sources[private]).mkdir(exist_ok=True)
        if mount_root:
            sources[root] = self._view()
        return self._as_options(sources, needs.links)

    def _is_answer(self, path: str) -> bool:
        return path in self._hidden and "/.flipwatch/" not in path

    def _view(self) -> str:
        if not self._has_view:
            build_view(self._root, self._hidden, self._folder / "view")
            self._has_view = True
        return str(self._folder / "view")

    def _as_options(self, sources: dict[str, str], links: dict[str, str]) -> MountPlan:
        options: list[str] = []
        made: list[str] = []
        mounted: list[str] = []
        # These exist so that a write to them succeeds, and is seen.
        folders = {"/tmp", "/var/tmp", "/opt", str(self._home), str(self._root), str(self._folder)}
        for place in sorted({*sources, *links, *folders, *_SPECIAL} - {"/"}, key=Path):
            above = next((each for each in reversed(mounted) if is_within(place, each)), None)
            source = sources.get(place)
            if above is None:
                made.append(place)
            elif sources[above] != above:
                self._make_room(Path(sources[above] + place.removeprefix(above)), place, links)
            elif source in (place, None):
                continue  # It is there already.
            if place in _SPECIAL:
                options += _SPECIAL[place]
            elif source and place == str(self._folder):
                options += ["--tmpfs", place]  # Writable, for the sandbox's own mount point.
                mounted.append(place)
            elif source:
                options += ["--ro-bind", source, place]
                mounted.append(place)
            elif above is None and place not in links:
                options += ["--dir", place]
        parents = {str(parent) for place in made for parent in Path(place).parents}
        places = frozenset({*made, *parents} - {"/"})
        return MountPlan(options, places, {place: links[place] for place in made if place in links})

    def _make_room(self, point: Path, place: str, links: dict[str, str]) -> None:
        """Bubblewrap cannot make a mount point in a folder that it has mounted read-only."""
        with suppress(FileExistsError):
            point.parent.mkdir(parents=True, exist_ok=True)
            if place in links:
                point.symlink_to(links[place])
            elif Path(place).is_dir():
                point.mkdir()
            else:
                point.touch(exist_ok=False)
