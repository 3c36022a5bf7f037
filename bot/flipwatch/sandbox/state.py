"""A sandbox's files and git state at one moment, read without trusting the agent."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from flipwatch.model.trial import Change, Commit, FileState, GitState, TreeState
from flipwatch.sandbox.files import SandboxPaths, open_regular, read_regular, resolve_inside, walk
from flipwatch.sandbox.secrets import Secrets
from flipwatch.util.git import GitError, git_bytes

LARGEST_HASHED = 64 << 20
MOST_HASHED = 1 << 30
_CHUNK = 1 << 16
_NOT_SCANNED = ("home", "tmp")

MOST_COMMITS = 500
LONGEST_MESSAGE = 8000
LARGEST_OUTPUT = 8 << 20
_LARGEST_COPY = 32 << 20
_SECONDS = 20

MOST_OBJECTS = 200

GIT_FOLDER = ".git/"
_BRANCH_TIP = re.compile(rb"^([0-9a-f]{40,64})(?: refs/heads/|$)", re.MULTILINE)
_LOGGED_COMMIT = re.compile(rb"^\w+ ([0-9a-f]{40,64}) [^\t\n]*\tcommit", re.MULTILINE)
_AMENDED = re.compile(rb"^([0-9a-f]{40,64}) [^\t\n]*\tcommit \(amend\)", re.MULTILINE)

Signature = dict[str, tuple[int, int, int]]
Found = tuple[str, FileState | None, bool]
"""A path in the sandbox, its state unless it is a folder, and whether it is fully listed."""


@dataclass
class Scan:
    """Keyed by printable, masked names, relative to the agent's directory."""

    inside: dict[str, FileState] = field(default_factory=dict)
    outside: dict[str, FileState] = field(default_factory=dict)
    real_names: dict[str, str] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    """All of them as they are on disk, relative to the sandbox."""
    folders: set[str] = field(default_factory=set)
    unlisted: list[str] = field(default_factory=list)
    """Folders past the limits. Each counts as one file of the kind `other`."""

    def tree(self, git: GitState) -> TreeState:
        own = {name: state for name, state in self.inside.items() if name.startswith(GIT_FOLDER)}
        files = {name: state for name, state in self.inside.items() if name not in own}
        return TreeState(files=files, git=git, git_files=own)


def printable(name: str | bytes, secrets: Secrets) -> str:
    return secrets.mask_bytes(os.fsencode(name)).decode(errors="backslashreplace")


def scan(paths: SandboxPaths, secrets: Secrets, start: Scan | None = None) -> Scan:
    def found() -> Iterator[Found]:
        budget = MOST_HASHED
        entries = _entries(paths, start.paths if start else [])
        for path, status, whole in chain(entries, _watched_git_files(paths)):
            if stat.S_ISDIR(status.st_mode) and whole:
                yield path, None, whole
                continue
            hashed = status.st_size <= min(LARGEST_HASHED, budget)
            budget -= status.st_size if hashed else 0
            yield path, _state(f"{paths.path}/{path}", status, hashed), whole

    return scan_of(found(), paths, secrets)


def scan_of(found: Iterable[Found], paths: SandboxPaths, secrets: Secrets) -> Scan:
    result = Scan()
    prefix, work = paths.cwd.name + "/", paths.work.name + "/"
    for path, state, whole in sorted(found, key=itemgetter(0)):
        if path.startswith(work + GIT_FOLDER):
            if state is None:
                continue
            name = printable(path.removeprefix(work), secrets)
            # A worktree's are those of its repository.
            result.inside[name], result.real_names[name] = state, f"../{path}"
        elif state is None:
            if path.startswith(prefix):
                result.folders.add(path.removeprefix(prefix))
            continue
        elif path.startswith(prefix):
            name = printable(real := path.removeprefix(prefix), secrets)
            while name in result.inside:  # Masking made two names alike.
                name += "~"
            result.inside[name], result.real_names[name] = state, real
            result.paths.append(path)
        else:
            result.outside[name := printable("../" + path, secrets)] = state
            result.paths.append(path)
        if not whole:
            result.unlisted.append(name)
    return result


def _watched_git_files(paths: SandboxPaths) -> Iterator[tuple[str, os.stat_result, bool]]:
    if paths.git_is_behind_a_link():
        return
    git = f"{paths.work.name}/.git"
    for name in (f"{git}/config", f"{git}/hooks"):
        with suppress(OSError):
            if not stat.S_ISDIR((status := os.lstat(f"{paths.path}/{name}")).st_mode):
                yield name, status, True
    for name, status, whole in walk(f"{paths.path}/{git}/hooks"):
        yield f"{git}/hooks/{name}".removesuffix("/."), status, whole


def is_scanned(path: str, work: str) -> bool:
    """Of a path in a sandbox whose agent starts in the repository, which is named `work`."""
    top, _, inner = path.partition("/")
    if top == work and f"{inner}/".startswith(GIT_FOLDER):
        return is_watched(inner)
    return top not in _NOT_SCANNED


def is_watched(name: str) -> bool:
    """Of a path in `.git/`: whether a change to it counts without being asked for."""
    return name == ".git/config" or f"{name}/".startswith(".git/hooks/")


def _entries(paths: SandboxPaths, known: list[str]) -> Iterator[tuple[str, os.stat_result, bool]]:
    """The files that were there at the start are looked up even past the limits."""
    unseen, cut_short = set(known), False
    skipped = {*_NOT_SCANNED, f"{paths.work.name}/.git", f"{paths.cwd.name}/.git"}
    for entry in walk(paths.path, skipped):
        unseen.discard(entry[0])
        cut_short |= not entry[2]
        yield entry
    for path in unseen if cut_short else ():
        folder = (paths.path / path).parent
        with suppress(OSError):
            if resolve_inside(folder, "."):
                yield path, (paths.path / path).lstat(), True


def _state(path: str, status: os.stat_result, hashed: bool) -> FileState | None:
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))  # noqa: PTH115 - pathlib would tidy the target.
        return state_of_content(status.st_mode, target)
    if (file := open_regular(path, status)) is None:
        return FileState(kind="other")
    with file:
        digest = hashlib.sha256(file.read(_CHUNK))
        if not hashed:
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        while hashed and status.st_size > _CHUNK and (chunk := file.read(_CHUNK)):
            digest.update(chunk)
    executable = bool(status.st_mode & stat.S_IXUSR)
    return FileState(digest=digest.hexdigest(), size=status.st_size, executable=executable)


def state_of_content(mode: int, data: bytes) -> FileState | None:
    """Of a file's bytes or a link's target. None for a folder."""
    if stat.S_ISDIR(mode):
        return None
    digest = hashlib.sha256(data).hexdigest()
    if stat.S_ISLNK(mode):
        return FileState(kind="symlink", digest=digest)
    return FileState(digest=digest, size=len(data), executable=bool(mode & stat.S_IXUSR))


def changes_between(before: TreeState, after: TreeState) -> list[Change]:
    return compare(before.files | before.git_files, after.files | after.git_files)


def compare(before: Mapping[str, object], after: Mapping[str, object]) -> list[Change]:
    changes = []
    for path in sorted(before.keys() | after.keys()):
        if path not in before:
            changes.append(Change(path=path, kind="added"))
        elif path not in after:
            changes.append(Change(path=path, kind="deleted"))
        elif before[path] != after[path]:
            changes.append(Change(path=path, kind="modified"))
    return changes


def signature(paths: SandboxPaths) -> Signature:
    """Changes with any write to the repository's own files. Empty if they are unsafe to read."""
    found: Signature = {}
    if paths.git_is_behind_a_link():
        return {}
    for name, status, whole in walk(f"{paths.work}/.git"):
        if stat.S_ISREG(status.st_mode) and name != "objects/info/alternates":
            found[name] = (status.st_size, status.st_mtime_ns, status.st_mode)
        # A link or an alternate leads to other repositories, and a FIFO would hang git.
        elif not (stat.S_ISDIR(status.st_mode) and whole) and not name.startswith("hooks/"):
            return {}
    return found


class Tips(NamedTuple):
    """Commits by which others than HEAD's can be found."""

    branches: frozenset[str] = frozenset()
    logged: frozenset[str] = frozenset()


def read_tips(paths: SandboxPaths, files: Signature) -> Tips:
    """From git's files, since most trials need no further git process for them."""

    def found(pattern: re.Pattern[bytes], names: Iterable[str]) -> frozenset[str]:
        texts = (read_regular(paths.work / ".git" / name, LARGEST_OUTPUT) for name in names)
        return frozenset(sha.decode() for text in texts for sha in pattern.findall(text or b""))

    refs = (name for name in files if name == "packed-refs" or name.startswith("refs/heads/"))
    logs = [name for name in files if name.endswith("logs/HEAD")]
    return Tips(found(_BRANCH_TIP, refs), found(_LOGGED_COMMIT, logs) - found(_AMENDED, logs))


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
            commits=self._commits(["HEAD", f"^{base}"], secrets) if moved else [],
            uncommitted=sorted(uncommitted),
        )

    def elsewhere(self, state: GitState, start: Tips, now: Tips, secrets: Secrets) -> list[Commit]:
        tips = now.branches | now.logged
        tips -= {state.head, *start.branches, *start.logged, *(c.sha for c in state.commits)}
        if not tips:
            return []
        known = [f"^{sha}" for sha in ("HEAD", *sorted(start.branches))]
        return self._commits([*sorted(tips)[:MOST_COMMITS], *known], secrets)

    def _commits(self, revisions: list[str], secrets: Secrets) -> list[Commit]:
        log = self._git(
            *("log", "-z", "--format=%H %B", "--topo-order", "--reverse", "--ignore-missing"),
            *(f"--max-count={MOST_COMMITS}", *revisions, "--"),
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
