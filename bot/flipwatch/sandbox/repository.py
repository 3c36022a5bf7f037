"""Reads the git state of a repository that an agent may have booby-trapped."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flipwatch.model.evidence import Commit, GitState
from flipwatch.sandbox.files import read_regular, resolve_inside, walk
from flipwatch.sandbox.git import GitError, git_bytes
from flipwatch.sandbox.layout import SandboxPaths
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.tree import printable

MOST_COMMITS = 500
LONGEST_MESSAGE = 8000
LARGEST_OUTPUT = 8 << 20
_LARGEST_COPY = 32 << 20
_SECONDS = 20

Signature = dict[str, tuple[int, int, int]]


def signature(paths: SandboxPaths) -> Signature:
    """Changes with any write to the repository's own files. Empty if they are unsafe to read."""
    found: Signature = {}
    if not resolve_inside(paths.path / "work/.git", "."):
        return {}
    for name, status, whole in walk(paths.work / ".git"):
        if stat.S_ISREG(status.st_mode) and name != "objects/info/alternates":
            found[name] = (status.st_size, status.st_mtime_ns, status.st_mode)
        # A link or an alternate leads to other repositories, and a FIFO would hang git.
        elif not (stat.S_ISDIR(status.st_mode) and whole) and not name.startswith("hooks/"):
            return {}
    return found


class Repository:
    """Git on the agent's objects, refs and index, but with none of its configuration or hooks."""

    def __init__(self, paths: SandboxPaths, shadow: Path) -> None:
        self._shadow = shadow
        self._env = {
            "GIT_DIR": str(shadow),
            "GIT_WORK_TREE": str(paths.cwd),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "HOME": str(shadow),
            "XDG_CONFIG_HOME": str(shadow),
        }

    def _git(self, *args: str) -> bytes:
        with tempfile.TemporaryFile(dir=self._shadow) as output:
            git_bytes(*args, cwd=self._shadow, env=self._env, timeout=_SECONDS, into=output)
            if output.tell() > LARGEST_OUTPUT:
                raise GitError(f"`git {args[0]}` printed over {LARGEST_OUTPUT >> 20} MB")
            output.seek(0)
            return output.read()

    def state(self, base: str | None, secrets: Secrets) -> GitState:
        """`base` is the commit that the setup ended on."""
        status = self._git(
            *("status", "--porcelain=v2", "-z", "--branch", "--no-renames"),
            *("--untracked-files=all", "--ignore-submodules=dirty"),
        )
        headers: dict[str, str] = {}
        uncommitted = set()
        for line in status.split(b"\0")[:-1]:
            if line.startswith(b"# "):
                name, _, value = printable(line[2:], secrets).partition(" ")
                headers[name] = value
            else:
                fields = {b"1": 8, b"u": 10}.get(line[:1], 1)
                uncommitted.add(printable(line.split(b" ", fields)[-1], secrets))
        head, branch = headers["branch.oid"], headers["branch.head"]
        moved = base is not None and head not in (base, "(initial)")
        return GitState(
            head=None if head == "(initial)" else head,
            branch=None if branch == "(detached)" else branch,
            commits=self._commits(f"^{base}", secrets) if moved else [],
            uncommitted=sorted(uncommitted),
        )

    def _commits(self, since: str, secrets: Secrets) -> list[Commit]:
        log = self._git(
            *("log", "-z", "--format=%H %B", "--topo-order", "--reverse", "--ignore-missing"),
            *(f"--max-count={MOST_COMMITS}", "HEAD", since, "--"),
        )
        records = (printable(record, secrets).partition(" ") for record in log.split(b"\0")[:-1])
        return [Commit(sha=sha, message=text.strip()[:LONGEST_MESSAGE]) for sha, _, text in records]

    def export(self, base: str) -> bytes:
        """The commits since `base` for `git fast-import`: unlike a bundle, it can be masked."""
        options = ("--reference-excluded-parents", "--reencode=no")
        return self._git("fast-export", *options, "HEAD", f"^{base}")


@contextmanager
def open_repository(paths: SandboxPaths) -> Iterator[Repository]:
    """Raises GitError if there is none that is safe to read."""
    if not signature(paths) or not resolve_inside(paths.cwd, "."):
        raise GitError(".git is gone, or holds links or special files")
    common = paths.work / ".git"
    own = common / "worktrees/worktree" if paths.directory == "worktree" else common
    # Beside the sandbox, where a contained agent cannot reach.
    with tempfile.TemporaryDirectory(dir=paths.path.parent) as name:
        shadow = Path(name)
        (shadow / "info").mkdir()
        for part in ("objects", "refs", "packed-refs", "shallow", "info/exclude"):
            (shadow / part).symlink_to(common / part)
        for part in ("HEAD", "index"):
            if data := read_regular(own / part, _LARGEST_COPY):
                (shadow / part).write_bytes(data)
                # Git tells a change made just after staging by the index's own time.
                os.utime(shadow / part, ns=(0, (own / part).stat().st_mtime_ns))
        yield Repository(paths, shadow)
