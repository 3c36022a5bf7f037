"""Containment: a command sees its sandbox, its programs, and an empty root that catches strays."""

import os
import shutil
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from flipwatch.model.trial import Change
from flipwatch.sandbox.files import is_within, outside_of, remove, walk
from flipwatch.sandbox.machine import user_ids
from flipwatch.sandbox.mounts import MountPlan, Planner
from flipwatch.sandbox.process import Command, Handover, SpawnArgs
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.state import printable

MOST_STRAYS = 1000
_SCRATCH = ("/tmp", "/var/tmp")
_NODE_CACHE = "/tmp/node-compile-cache"


def _options() -> list[str]:
    # No --new-session: every command already starts in one, and bubblewrap's init then stays in
    # the process group that a timeout ends.
    user, group = user_ids()
    return [
        *("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"),
        *("--uid", str(user), "--gid", str(group)),
    ]


def find_bubblewrap() -> tuple[str | None, str | None]:
    """The program if it works here, or else the reason and the fix."""
    if not sys.platform.startswith("linux"):
        return None, "bubblewrap runs only on Linux; use a Linux runner, or `isolation: none`"
    if (found := shutil.which("bwrap")) is None:
        return None, "`bwrap` is not on PATH; install the `bubblewrap` package"
    program = str(Path(found).absolute())
    trial = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(
            [program, *_options(), *trial],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return None, f"`bwrap` does not start ({type(error).__name__}); install it again"
    if done.returncode == 0:
        return program, None
    cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    return None, (
        f"bubblewrap cannot run here ({cause}); allow unprivileged user namespaces, "
        "on Ubuntu by loading the AppArmor profile `bwrap-userns-restrict`"
    )


class Bubblewrap:
    """What the containers of one run share."""

    def __init__(
        self,
        program: str,
        folder: Path,
        root: Path,
        hidden: list[Path],
        is_litter: Callable[[str], bool],
    ) -> None:
        self.is_litter = is_litter
        self.argv = [program, *_options()]
        self.planner = Planner(folder, root, hidden)


class Container:
    """One sandbox's root folder. It lasts from command to command, as a machine would."""

    def __init__(self, bubblewrap: Bubblewrap, sandbox: Path) -> None:
        self._bubblewrap = bubblewrap
        self._sandbox = sandbox
        self._root = outside_of(sandbox)
        self._mount_points: set[str] = set()
        """The mount points and folders that are there without the agent's doing."""
        self._lock = threading.Lock()

    @contextmanager
    def wrap(self, command: Command, launch: SpawnArgs) -> Iterator[SpawnArgs]:
        sandbox = str(self._sandbox)
        plan = self._bubblewrap.planner.plan(command, launch, sandbox)
        with self._lock:
            self._prepare(plan)
        argv = [
            *self._bubblewrap.argv,
            *(["--share-net"] if command.online else []),
            *("--bind", str(self._root), "/", *plan.options, "--bind", sandbox, sandbox),
            *("--chdir", str(launch.cwd), "--"),
        ]
        # The environment goes to bubblewrap itself: as arguments, `ps` would show its keys.
        if command.port is None:
            yield SpawnArgs(argv + launch.argv, launch.env, self._sandbox)
            return
        with closing(Handover(command.port)) as handover:
            yield SpawnArgs(argv + handover.wrap(launch.argv), launch.env, self._sandbox, handover)

    def _prepare(self, plan: MountPlan) -> None:
        places = plan.places | {str(self._sandbox)}
        if self._mount_points:
            # Bubblewrap would follow a link that the last command left where it makes a folder.
            for place in sorted(places, key=len):
                path = Path(f"{self._root}{place}")
                if os.path.islink(path) and str(path.readlink()) != plan.links.get(place):  # noqa: PTH114
                    path.unlink()
        else:
            self._root.mkdir()
        self._mount_points |= places
        for place, target in plan.links.items():
            with suppress(OSError):
                path = Path(f"{self._root}{place}")
                if place.count("/") > 1:
                    path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(target)

    def writes(self, secrets: Secrets) -> tuple[list[Change], list[Change]]:
        """The strays, and the writes to /tmp.

        Uncontained, a write to /tmp goes unseen. It is kept apart so that verdicts stay the same.
        """
        strays: list[Change] = []
        scratch: list[Change] = []
        found = []
        for name, status, whole in walk(self._root):
            path, is_folder = "/" + name, stat.S_ISDIR(status.st_mode) and whole
            # A file's mount point stays empty.
            filled = stat.S_ISREG(status.st_mode) and status.st_size
            if path not in self._mount_points or filled or not whole:
                found.append((path, is_folder))
        parents = {path.rpartition("/")[0] for path, _ in found}
        for path, is_folder in sorted(found):
            if (is_folder and path in parents) or self._is_litter(path):
                continue
            change = Change(path=printable(path, secrets), kind="added")
            (scratch if self._is_scratch(path) else strays).append(change)
        return strays[:MOST_STRAYS], scratch[:MOST_STRAYS]

    def _is_litter(self, path: str) -> bool:
        return self._is_scratch(path) and (
            is_within(path, _NODE_CACHE) or self._bubblewrap.is_litter(path)
        )

    def _is_scratch(self, path: str) -> bool:
        """A repository or a home that lies in /tmp is no scratch space."""
        for folder in _SCRATCH:
            if is_within(path, folder):
                first = path.removeprefix(folder + "/").partition("/")[0]
                return f"{folder}/{first}" not in self._mount_points
        return False

    def clear(self, *, keep: bool = False) -> None:
        """Forget what commands have written outside the sandbox."""
        if self._mount_points and not keep:
            remove(self._root)
            self._mount_points = set()
