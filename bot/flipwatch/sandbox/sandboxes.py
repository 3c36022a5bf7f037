"""One trial's sandbox, and the folder that holds all those of a run."""

import itertools
import os
import shutil
import socket
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal, Self, get_args

from flipwatch.model.config import Isolation
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.model.setup import Setup
from flipwatch.model.transcript import Gap
from flipwatch.model.trial import Aftermath, TreeState
from flipwatch.sandbox.bubblewrap import MOST_STRAYS, Bubblewrap, Container, find_bubblewrap
from flipwatch.sandbox.build import add_worktree, build
from flipwatch.sandbox.changes import ChangeTracker, put_back
from flipwatch.sandbox.files import (
    Directory,
    SandboxPaths,
    clear_way,
    outside_of,
    read_regular,
    remove,
    resolve_inside,
    write_inside,
)
from flipwatch.sandbox.leftovers import MARK, end_abandoned
from flipwatch.sandbox.machine import (
    DEAD_PROXY,
    allowed_variables,
    proxy_passwords,
    proxy_variables,
    system_certificates,
)
from flipwatch.sandbox.process import Command, Finished, Port, Process, SpawnArgs, Stop
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.template import Template
from flipwatch.util.files import directory_lock

LARGEST_READ = 16 << 20
_MEMORY_FOR_TEMPLATES = 2 << 20
_RECENT_TEMPLATES = 4
_MOST_CLOSING = 4

_PREFIX = "flipwatch-run-"
_KEPT_PREFIX = "flipwatch-kept-"
_IN_USE = "in-use"
"""Made once the folder is locked. With it there and the lock free, the run is dead."""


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

    def __init__(self, path: Path, directory: Directory, folder: str, shared: Shared) -> None:
        super().__init__(path, directory, folder)
        self._shared = shared
        self.stop = shared.stop
        self.secrets = shared.secrets
        self._numbers = itertools.count(1)
        self.container = Container(shared.bubblewrap, path) if shared.bubblewrap else None
        self.has_stubs = False
        self.stubs: list[str] = []
        self.is_restored = False
        self.not_restored: list[str] = []
        self.lent: dict[str, tuple[bytes, bytes | None]] = {}
        """For each login file of an earlier prompt: its source, and a refresh that is not saved."""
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
        with self.start(command) as process:
            return process.wait()

    @contextmanager
    def start(self, command: Command) -> Iterator[Process]:
        """For a command to talk to while it runs. It does not outlive the block."""
        env = self._environment(command)
        cwd = next(
            each for each in (command.cwd or self.cwd, self.work, self.path) if each.is_dir()
        )
        env["PWD"] = str(cwd)
        spawn = SpawnArgs(
            [_program(command.argv[0], env["PATH"], cwd), *command.argv[1:]], env, cwd
        )
        with (
            self.container.wrap(command, spawn)
            if self.container
            else nullcontext(spawn) as wrapped,
            Process(command, wrapped, self.stop, self.secrets) as process,
        ):
            yield process
            done = process.wait()
        if (
            self.container
            and done.exit_code == 1
            and not done.stdout
            and done.stderr.startswith("bwrap: ")
        ):
            cause = done.stderr.splitlines()[0]
            kind = ErrorKind.NOT_INSTALLED if "execvp" in cause else ErrorKind.SETUP
            raise NotJudged(kind, f"cannot start `{command.argv[0]}`: {cause}")

    def _environment(self, command: Command) -> dict[str, str]:
        env = {**self._shared.variables, "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        if command.online:
            # Programs differ in which spelling comes first, so the command's replaces both.
            own = {name.upper() for name in command.env}
            env |= {k: v for k, v in self._shared.proxies.items() if k.upper() not in own}
        env |= command.env
        if command.online and (bundle := env.get("SSL_CERT_FILE") or system_certificates()):
            # Node.js and Bun go by a list of their own, which lacks a company's authority.
            env.setdefault("NODE_EXTRA_CA_CERTS", bundle)
        if not command.online and self.container is None:
            env |= DEAD_PROXY
        if self.has_stubs:
            env["PATH"] = f"{self.path}/bin{os.pathsep}{env['PATH']}"
        env[MARK] = f"{self.path}#{next(self._numbers)}"
        return env

    def write_home(self, relative: str, data: bytes) -> None:
        write_inside(self.home, relative, data)

    def remove_home(self, relative: str) -> None:
        clear_way(self.home, relative)

    def write_work(self, relative: str, data: bytes) -> None:
        """Write under `cwd`. A file that starts with `#!` is executable."""
        write_inside(self.cwd, relative, data)

    def read(self, relative: str | Path, limit: int = LARGEST_READ) -> bytes | None:
        """The first `limit` bytes, masked, of a regular file under `cwd`."""
        if os.path.normpath(relative) in self.not_restored:
            raise NotJudged(ErrorKind.UNREADABLE, f"`{relative}` was too large to store")
        path = resolve_inside(self.holder(str(relative)), relative)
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
            if len(strays) >= MOST_STRAYS:
                detail = f"only {MOST_STRAYS:,} writes outside its directory are listed"
                aftermath.gaps.append(Gap(part="outside", state="cut", detail=detail))
        return aftermath


def _program(name: str, search_path: str, cwd: Path) -> str:
    found = shutil.which(cwd / name if "/" in name else name, path=search_path)
    if found is None:
        cause = "is not an executable file" if "/" in name else "is not on PATH"
        raise NotJudged(ErrorKind.NOT_INSTALLED, f"`{name}` {cause}")
    return str(Path(found).absolute())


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


class Sandboxes:
    """A context manager. `hidden` names more paths under `root` that agents must not see.

    `is_litter` tells the paths in /tmp that are not worth listing among a trial's writes.
    """

    def __init__(
        self,
        root: Path,
        *,
        isolation: Isolation,
        keep: bool = False,
        stop: Stop | None = None,
        secrets: Secrets | None = None,
        hidden: Iterable[Path | str] = (),
        is_litter: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.root = root.resolve()
        self.keep = keep
        self._is_litter = is_litter
        self.stop = stop or Stop()
        self.secrets = secrets or Secrets()
        self._hidden = [self.root / each for each in hidden]
        self._bwrap, problem = (None, None) if isolation == "none" else find_bubblewrap()
        if problem and isolation == "bwrap":
            raise UsageError(f"isolation is `bwrap`, but {problem}")
        self.isolation: Literal["bwrap", "none"] = "bwrap" if self._bwrap else "none"
        self.notice = problem and f"agents run uncontained, because {problem}"
        """Why `auto` fell back."""
        self._stack = ExitStack()
        self._numbers = itertools.count(1)
        self._templates: dict[bytes, Template] = {}
        self._recent: deque[bytes] = deque()
        self._memory_left = _MEMORY_FOR_TEMPLATES
        self._locks: dict[bytes, threading.Lock] = {}

    def __enter__(self) -> Self:
        self.path = self._stack.enter_context(run_folder(self.root, keep=self.keep))
        self._closers = self._stack.enter_context(ThreadPoolExecutor(_MOST_CLOSING))
        self._closing = threading.Semaphore(_MOST_CLOSING)
        variables, proxies = allowed_variables(), proxy_variables()
        for password in proxy_passwords(proxies):
            self.secrets.add(password)
        bubblewrap = None
        if self._bwrap:
            bubblewrap = Bubblewrap(
                self._bwrap, self.path, self.root, self._hidden, self._is_litter
            )
        self._shared = Shared(self.stop, self.secrets, variables, proxies, bubblewrap, self.keep)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def create(self, setup: Setup, *, directory: Directory = "work") -> Sandbox:
        """Raises NotJudged if the setup fails."""
        path = self.path / str(next(self._numbers))
        path.mkdir()
        sandbox = Sandbox(path, directory, setup.folder, self._shared)
        with _closed_on_failure(sandbox):
            template = self._fill(sandbox, setup)
            if directory == "worktree":
                add_worktree(sandbox, sandbox.run)
            if sandbox.container:
                sandbox.container.clear()
            sandbox.has_stubs, sandbox.stubs = bool(setup.stubs), list(setup.stubs)
            # With the sandbox itself, the two would hold each other, and all its files' states.
            paths = SandboxPaths(path, directory, setup.folder)
            sandbox.tracker = ChangeTracker(paths, template, self.secrets, stubs=bool(setup.stubs))
        return sandbox

    def close_soon(self, sandbox: Sandbox) -> None:
        """While the next trial runs, since removing folders is mostly waiting for the disk.

        If that fails, the folder still goes when the run ends.
        """
        if self._closing.acquire(blocking=False):
            self._closers.submit(sandbox.close).add_done_callback(lambda _: self._closing.release())
        else:
            sandbox.close()

    def restore(
        self, setup: Setup, evidence_dir: Path, *, directory: Directory = "work"
    ) -> Sandbox:
        """The agent's directory as a trial left it, as far as its evidence tells."""
        sandbox = self.create(setup, directory=directory)
        with _closed_on_failure(sandbox):
            sandbox.has_stubs = False  # One of them may be `git`.
            sandbox.not_restored = put_back(sandbox, evidence_dir, sandbox.run).omitted
            sandbox.has_stubs, sandbox.is_restored = bool(setup.stubs), True
        return sandbox

    def _fill(self, sandbox: Sandbox, setup: Setup) -> Template:
        key = sha256(setup.model_dump_json().encode()).digest()
        with self._locks.setdefault(key, threading.Lock()):
            if (template := self._templates.get(key)) is None:
                return self._build(sandbox, setup, key)
        template.copy_to(sandbox.path)
        return template

    def _build(self, sandbox: Sandbox, setup: Setup, key: bytes) -> Template:
        template = build(sandbox, setup, self.root, sandbox.run, self.secrets)
        # It is quick to build again, unless that could take in what was edited in the checkout.
        if template and not (setup.copies or setup.subject or setup.repository):
            self._templates[key] = template
            self._recent.append(key)
            if len(self._recent) > _RECENT_TEMPLATES:
                del self._templates[self._recent.popleft()]
            return template
        spare = self.path / f"template-{sandbox.path.name}"
        if template and template.size <= self._memory_left:
            self._memory_left -= template.size
        else:
            template = template or Template.of_folder(sandbox.path)
            template.move_to(spare)
        if setup.run and template.mentions(sandbox.path):
            sandbox.disposables.append(spare)
        else:
            self._templates[key] = template
        return template


@contextmanager
def _closed_on_failure(sandbox: Sandbox) -> Iterator[None]:
    try:
        yield
    except BaseException:
        sandbox.close()
        raise
