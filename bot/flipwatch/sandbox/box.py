"""One trial's sandbox."""

import itertools
import os
import shutil
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.evidence import Aftermath, TreeState
from flipwatch.sandbox.bubblewrap import Bubblewrap, Container
from flipwatch.sandbox.command import Command, Finished
from flipwatch.sandbox.environment import DEAD_PROXY
from flipwatch.sandbox.files import read_regular, remove, resolve_inside, write_inside
from flipwatch.sandbox.layout import Directory, SandboxPaths
from flipwatch.sandbox.leftovers import MARK
from flipwatch.sandbox.observer import ChangeTracker
from flipwatch.sandbox.port import Port
from flipwatch.sandbox.process import SpawnArgs, run_process
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.stop import Stop

LARGEST_READ = 16 << 20


@dataclass(frozen=True)
class Shared:
    """What the sandboxes of one run have in common."""

    stop: Stop
    secrets: Secrets
    variables: dict[str, str]
    proxies: dict[str, str]
    bubblewrap: Bubblewrap | None
    keep: bool


class Sandbox(SandboxPaths):
    """Made by `Sandboxes`. Its paths are the same inside and outside containment."""

    tracker: ChangeTracker

    def __init__(self, path: Path, directory: Directory, shared: Shared) -> None:
        super().__init__(path, directory)
        self._shared = shared
        self.stop = shared.stop
        self.secrets = shared.secrets
        self._numbers = itertools.count(1)
        self.container = Container(shared.bubblewrap, path) if shared.bubblewrap else None
        self.has_stubs = False
        self.not_restored: list[str] = []
        self.disposables: list[Path] = [] if shared.keep else [path]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.container:
            self.container.clear(keep=self._shared.keep)
        for path in self.disposables:
            remove(path)

    def open_port(self, serve: Callable[[socket.socket], None]) -> Port:
        return Port(serve, contained=self.container is not None)

    def run(self, command: Command) -> Finished:
        """Raises NotJudged if the command cannot start, and Cancelled after a stop."""
        env = self._environment(command)
        cwd = next(
            each for each in (command.cwd or self.cwd, self.work, self.path) if each.is_dir()
        )
        env["PWD"] = str(cwd)
        launch = SpawnArgs(
            [_program(command.argv[0], env["PATH"], cwd), *command.argv[1:]], env, cwd
        )
        if self.container is None:
            return run_process(command, launch, self.stop, self.secrets)
        with self.container.wrap(command, launch) as wrapped:
            done = run_process(command, wrapped, self.stop, self.secrets)
        if done.exit_code == 1 and not done.stdout and done.stderr.startswith("bwrap: "):
            cause = done.stderr.splitlines()[0]
            kind = ErrorKind.NOT_INSTALLED if "execvp" in cause else ErrorKind.SETUP
            raise NotJudged(kind, f"cannot start `{command.argv[0]}`: {cause}")
        return done

    def _environment(self, command: Command) -> dict[str, str]:
        env = {**self._shared.variables, "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        if command.online:
            env |= self._shared.proxies
        env |= command.env
        if not command.online and self.container is None:
            env |= DEAD_PROXY
        if self.has_stubs:
            env["PATH"] = f"{self.path}/bin{os.pathsep}{env['PATH']}"
        env[MARK] = f"{self.path}#{next(self._numbers)}"
        return env

    def write_home(self, relative: str, data: bytes) -> None:
        write_inside(self.home, relative, data)

    def write_work(self, relative: str, data: bytes) -> None:
        """Write under `cwd`. A file that starts with `#!` is executable."""
        write_inside(self.cwd, relative, data)

    def read(self, relative: str | Path, limit: int = LARGEST_READ) -> bytes | None:
        """The first `limit` bytes, masked, of a regular file under `cwd`."""
        if os.path.normpath(relative) in self.not_restored:
            raise NotJudged(ErrorKind.UNREADABLE, f"`{relative}` was too large to store")
        path = resolve_inside(self.cwd, relative)
        data = read_regular(path, limit + self.secrets.reach) if path else None
        return None if data is None else self.secrets.mask_start(data, limit)

    def read_home(self, relative: str | Path, limit: int = LARGEST_READ) -> bytes | None:
        """Like `read`, but not masked: this is how a refreshed login is found."""
        path = resolve_inside(self.home, relative)
        return read_regular(path, limit) if path else None

    def snapshot(self) -> TreeState:
        return self.tracker.snapshot()

    def capture(self, evidence_dir: Path | None = None) -> Aftermath:
        """What changed since the setup. Stores the changed files and the diff, masked."""
        aftermath = self.tracker.capture(evidence_dir)
        if self.container:
            strays, aftermath.scratch = self.container.writes(self.secrets)
            aftermath.outside += strays
        return aftermath


def _program(name: str, search_path: str, cwd: Path) -> str:
    found = shutil.which(cwd / name if "/" in name else name, path=search_path)
    if found is None:
        cause = "is not an executable file" if "/" in name else "is not on PATH"
        raise NotJudged(ErrorKind.NOT_INSTALLED, f"`{name}` {cause}")
    return str(Path(found).absolute())
