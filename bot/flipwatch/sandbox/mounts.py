"""Decides what a contained command may read, and lays it out as bubblewrap's options."""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox.command import Command
from flipwatch.sandbox.environment import CERTIFICATE_VARIABLES
from flipwatch.sandbox.files import is_within
from flipwatch.sandbox.machine import build_etc
from flipwatch.sandbox.process import SpawnArgs
from flipwatch.sandbox.programs import Needs, Programs
from flipwatch.sandbox.view import Hidden, build_view

_SPECIAL = {"/proc": ["--proc", "/proc"], "/dev": ["--dev", "/dev"]}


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
        if command.port:
            needs.add(self._programs.for_program(sys.executable, ""))
        certificates = tuple(filter(None, map(launch.env.get, CERTIFICATE_VARIABLES)))
        mounts = tuple(str(self._root / each) for each in command.mounts)
        mounts = tuple(each for each in mounts if not is_within(each, sandbox))
        wishes = (certificates, mounts, command.mount_root)
        key = (frozenset(needs.paths), frozenset(needs.links), wishes)
        with self._lock:
            if key not in self._plans:
                self._plans[key] = self._lay_out(needs, *wishes)
            return self._plans[key]

    def _lay_out(
        self, needs: Needs, certificates: tuple[str, ...], mounts: tuple[str, ...], mount_root: bool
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
        sources.setdefault("/etc", str(self._folder / "etc"))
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
