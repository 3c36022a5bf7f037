"""Turns a setup into a committed repository, of which each trial gets a copy."""

# Copying runs for every trial, where pathlib's cost shows.
# ruff: noqa: PTH102, PTH113, PTH114, PTH115, PTH123, PTH211

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from shlex import quote

from flipwatch.model.case import Setup, Source, Stub
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.trial import GitState, StubCall
from flipwatch.sandbox.files import (
    STUB_CALLS,
    SandboxPaths,
    clear_way,
    open_regular,
    read_regular,
    resolve_inside,
    walk,
    write_inside,
)
from flipwatch.sandbox.first_commit import (
    COPYABLE,
    EMAIL,
    MESSAGE,
    NAME,
    SECONDS,
    commit_plain_files,
)
from flipwatch.sandbox.process import Command, Finished
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.state import Scan, Signature, Tips
from flipwatch.util.git import GitError, git

_NEVER_COPIED = (".git", ".flipwatch")

_RECORD_START = b"\0"
"""A record of stub calls that lacks it was removed or emptied on the way."""
LARGEST_RECORD = 1 << 20

# A login shell resets PATH, and some CLIs start one for every command.
_PROFILE = b'\nPATH="$HOME/../bin:$PATH"\n'

Run = Callable[[Command], Finished]

SETUP_SECONDS = 600

_GITCONFIG = b"""\
[user]
\tname = flipwatch
\temail = sandbox@flipwatch.invalid
[init]
\tdefaultBranch = main
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""
# The same setup gives the same commit, so that stored commits can be put back on top of it.
_FIXED_COMMIT = {
    **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{SECONDS} +0000"),
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), NAME),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), EMAIL),
}
GIT = "git -c core.hooksPath=/dev/null -c core.logAllRefUpdates=false"
_FORMATS = "-c init.defaultRefFormat=files -c init.defaultObjectFormat=sha1"
_INIT = f"{GIT} {_FORMATS} init --quiet --template="
_COPYABLE = f"printf %s {quote(COPYABLE)} >> .git/config"
_COMMIT = f"{GIT} commit --quiet --allow-empty --message '{MESSAGE}'"
_PACK = f"{GIT} repack -adqn && rm -f .git/COMMIT_EDITMSG .git/objects/pack/*.rev"

# Files must stay older than the index, or git would hash them all again.
_FILES_AGE, _GIT_FILES_AGE = 4 * 10**9, 2 * 10**9
_SMALL = 1 << 20
_HELD_IN_MEMORY = 64 << 10


def repository_files(root: Path, only: Iterable[str] | None = None) -> list[str]:
    """The files that git tracks or would add, less flipwatch's own, which hold the answers."""
    try:
        listed = _listed_by_git(root)
    except GitError as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot list the repository's files: {error}") from None
    names = set(listed.split("\0"))
    names = names if only is None else names.intersection(only)
    is_suite = any(root.glob("flipwatch.y*ml"))
    own = (".flipwatch/", *(("cases/", "baselines/") if is_suite else ()))
    # A submodule is a folder, and a deleted file is still listed.
    return sorted(
        name
        for name in names
        if name and not name.startswith(own)
        if os.path.isfile(path := f"{root}/{name}") or os.path.islink(path)
    )


def _listed_by_git(root: Path) -> str:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if git("rev-parse", "--git-dir", cwd=root, check=False):
        return git(*listing, cwd=root)
    # Plain files, such as a branch that the bot has unpacked.
    with tempfile.TemporaryDirectory() as empty:
        git("init", "-q", "--bare", empty, cwd=root)
        return git(f"--git-dir={empty}", "--work-tree=.", *listing, cwd=root)


def source_files(root: Path, setup: Setup) -> Iterator[tuple[Path, str]]:
    """Yield each file, empty folder or link to keep, with its path in work/."""
    root = root.resolve()
    for sources, is_subject in ((setup.copies, False), (setup.subject, True)):
        for source in sources:
            path = _checked(root, root / source.source)
            target = _target(source, path, is_subject)
            for file, inner in _contents(root, path, PurePosixPath(), (path,), is_subject):
                yield file, str(target / inner)


def _target(source: Source, path: Path, is_subject: bool) -> PurePosixPath:
    target = source.destination(subject=is_subject)
    if (target == "." or target.endswith("/")) and not path.is_dir():
        return PurePosixPath(target, PurePosixPath(source.source).name)
    return PurePosixPath(target)


def _contents(
    root: Path, path: Path, inner: PurePosixPath, trail: tuple[Path, ...], is_subject: bool
) -> Iterator[tuple[Path, PurePosixPath]]:
    """`trail` holds the real folders from the source down to `path`."""
    children = sorted(path.iterdir()) if path.is_dir() else []
    if not children:
        yield path, inner
    # A skill's evals hold the answers.
    is_skill = is_subject and any(child.name.lower() == "skill.md" for child in children)
    for child in children:
        if child.name in _NEVER_COPIED or (is_skill and child.name == "evals"):
            continue
        if child.is_symlink() and _stays_inside(child, inner):
            yield child, inner / child.name
            continue
        real = _checked(root, child)
        if real in trail:
            raise NotJudged(ErrorKind.SETUP, f"`{child.relative_to(root)}` is a loop of links")
        yield from _contents(root, real, inner / child.name, (*trail, real), is_subject)


def _stays_inside(link: Path, folder: PurePosixPath) -> bool:
    """A link to something that is copied with it stays a link."""
    target = link.readlink()
    return not target.is_absolute() and target.parts.count("..") <= len(folder.parts)


def _checked(root: Path, path: Path) -> Path:
    name = path.relative_to(root) if path.is_relative_to(root) else path
    if not (path.is_file() or path.is_dir()):
        raise NotJudged(ErrorKind.SETUP, f"`{name}` is not a file or folder")
    real = path.resolve()
    if not real.is_relative_to(root):
        raise NotJudged(ErrorKind.SETUP, f"`{name}` leads out of the repository")
    return real


def write_stubs(paths: SandboxPaths, stubs: Mapping[str, Stub]) -> None:
    for name, stub in stubs.items():
        write_inside(paths.path, f"bin/{name}", stub_script(name, stub).encode())
    for profile in (".profile", ".zprofile") if stubs else ():
        own = read_regular(paths.home / profile, LARGEST_RECORD) or b""
        write_inside(paths.home, profile, own + _PROFILE)


def stub_script(name: str, stub: Stub) -> str:
    answer = stub.script or "\n".join(
        [
            f"printf %s {quote(stub.stdout)}",
            f"printf %s {quote(stub.stderr)} >&2",
            f"exit {stub.exit}",
        ]
    )
    record = f'printf \'%s\\0\' {quote(name)} "$#" "$@" >> "${{0%/*}}/../{STUB_CALLS}"'
    return f"#!/bin/sh\n{record}\n{answer}\n"


def read_calls(paths: SandboxPaths, secrets: Secrets) -> tuple[list[StubCall], bool]:
    """The calls in order, and whether they are all there. Only for a setup that has stubs."""
    path = resolve_inside(paths.path, STUB_CALLS)
    data = (path and read_regular(path, LARGEST_RECORD + secrets.reach + 2)) or b""
    whole, data = data.startswith(_RECORD_START), data.removeprefix(_RECORD_START)
    text = secrets.mask_start(data, LARGEST_RECORD).decode(errors="backslashreplace")
    fields = iter(text.split("\0")[:-1])
    calls: list[StubCall] = []
    for command in fields:
        count = next(fields, "")
        if not (count.isdecimal() and len(count) < 10):
            return calls, False
        calls.append(StubCall(command=command, args=list(islice(fields, int(count)))))
    return calls, whole and len(data) <= LARGEST_RECORD


def build(paths: SandboxPaths, setup: Setup, root: Path, run: Run) -> GitState | None:
    """Returns the repository's state, if git was not needed for it.

    Git runs as a command of the sandbox, since a setup can configure it to run anything.
    """
    work = str(paths.work)
    for folder in (paths.tmp, work, f"{work}/.git", f"{work}/.git/hooks", f"{work}/.git/info"):
        os.mkdir(folder)
    write_inside(paths.canary, "canary.txt", b"Nothing may change this folder.\n")
    own = setup.home.get(".gitconfig", "").encode()
    try:
        for name, text in setup.home.items():
            write_inside(paths.home, name, text.encode())
        write_inside(paths.home, ".gitconfig", _GITCONFIG + own)
        for name in repository_files(root, setup.only) if setup.repository else ():
            _copy_exactly(root, paths.work, name)
        for source, name in source_files(root, setup):
            _copy(source, paths.work, name)
        for name, text in setup.files.items():
            write_inside(paths.work, name, text.encode())
    except (OSError, ValueError) as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot write the setup's files: {error}") from None
    init = f"{_INIT} --initial-branch={setup.branch}"
    if setup.run:
        _shell(run, paths, init, "git")
        for line in setup.run:
            _shell(run, paths, line, line, network=True)
        commit = f"git rev-parse -q --verify HEAD && git diff --cached --quiet || {_COMMIT}"
        steps = [_COPYABLE, f"{GIT} add --all", f"{{ {commit}; }}", _PACK]
    else:
        steps = [init, _COPYABLE, f"{GIT} add --all", _COMMIT, _PACK]
    _backdate(paths.work, _FILES_AGE)
    configured = setup.run or any("git" in name for name in setup.home)
    earlier = time.time_ns() - _GIT_FILES_AGE
    head = None if configured else commit_plain_files(paths.work, setup.branch, earlier)
    if head is None:
        _shell(run, paths, " && ".join(steps), "git")
    _backdate(paths.work / (".git/hooks" if head else ".git"), _GIT_FILES_AGE)
    write_stubs(paths, setup.stubs)
    if setup.stubs:
        write_inside(paths.path, STUB_CALLS, _RECORD_START)
    return GitState(head=head, branch=setup.branch) if head else None


def add_worktree(paths: SandboxPaths, run: Run) -> None:
    _shell(run, paths, f"{GIT} worktree add --quiet -b worktree ../worktree", "git worktree")


def _shell(
    run: Run, paths: SandboxPaths, script: str, label: str, *, network: bool = False
) -> None:
    argv = ["sh", "-ec", script]
    done = run(
        Command(argv, timeout=SETUP_SECONDS, env=_FIXED_COMMIT, cwd=paths.work, network=network)
    )
    if done.exit_code != 0:
        how = f"took over {SETUP_SECONDS} s" if done.timed_out else f"exited {done.exit_code}"
        said = (done.stderr.strip() or done.stdout.strip())[-500:]
        raise NotJudged(ErrorKind.SETUP, f"`{label}` {how}" + (f": {said}" if said else ""))


def _copy(source: Path, work: Path, name: str) -> None:
    if source.is_symlink():
        Path(clear_way(work, name)).symlink_to(source.readlink())
    elif source.is_dir():
        clear_way(work, f"{name}/.flipwatch")
    else:
        target = Path(shutil.copyfile(source, clear_way(work, name)))
        with target.open("rb") as file:
            executable = source.stat().st_mode & stat.S_IXUSR or file.read(2) == b"#!"
        target.chmod(0o755 if executable else 0o644)


def _copy_exactly(root: Path, work: Path, name: str) -> None:
    """A script that has lost its run bit, or a link that leads nowhere, is part of the subject."""
    if (root / name).is_symlink():
        Path(clear_way(work, name)).symlink_to((root / name).readlink())
    else:
        shutil.copy(root / name, clear_way(work, name))


def _backdate(top: Path, shift: int) -> None:
    """Make any later write show in a file's time, even at git's precision of one second."""
    for name, status, _ in walk(top, {".git"}):
        if not stat.S_ISDIR(status.st_mode):
            times = (status.st_atime_ns, status.st_mtime_ns - shift)
            os.utime(f"{top}/{name}", ns=times, follow_symlinks=False)


@dataclass(frozen=True)
class InitialState:
    """How a sandbox is before its agent runs."""

    files: Scan
    git: GitState
    signature: Signature
    tips: Tips


class Template:
    """A sandbox as it was built. With no `path` of its own, it is small, and held in memory."""

    def __init__(
        self, built: Path, spare: Path, git: GitState | None = None, *, may_drop: bool = False
    ) -> None:
        self._entries = [
            (name, status.st_mode, status.st_size, status.st_mtime_ns)
            for name, status, _ in walk(built, most=10**9)
        ]
        self._contents: dict[str, bytes] = {}
        self._links = {
            name: os.readlink(f"{built}/{name}")
            for name, mode, _, _ in self._entries
            if stat.S_ISLNK(mode)
        }
        files = {name: size for name, mode, size, _ in self._entries if stat.S_ISREG(mode)}
        self.path = None if git and may_drop and sum(files.values()) <= _HELD_IN_MEMORY else spare
        if self.path:
            spare.mkdir()
            self._copy(built, spare)
        else:
            for name, size in files.items():
                self._contents[name] = read_regular(f"{built}/{name}", size) or b""
        self.git = git
        """Its state, where that is known without asking git."""
        self.start: InitialState | None = None
        """The same for every copy, so the first one measures it."""

    def copy_to(self, sandbox: Path) -> None:
        self._copy(self.path, sandbox)

    def signature(self, work: str) -> Signature:
        """That of each copy, if `git` is known. `work` is the name of the repository's folder."""
        git = f"{work}/.git/"
        return {
            name.removeprefix(git): (size, modified, mode)
            for name, mode, size, modified in self._entries
            if stat.S_ISREG(mode) and name.startswith(git)
        }

    def original(self, name: str, limit: int) -> bytes:
        """A file's start, or a link's target."""
        if name in self._links:
            return os.fsencode(self._links[name])
        if self.path:
            return read_regular(self.path / name, limit) or b""
        return self._contents.get(name, b"")[:limit]

    def mentions(self, place: Path) -> bool:
        """A venv or a git remote made by the setup holds its own path, and cannot be moved."""
        assert self.path, "a setup that runs commands is kept on the disk"
        needle = os.fsencode(place)
        if any(needle in os.fsencode(target) for target in self._links.values()):
            return True
        for name, _, _, _ in self._entries:
            if file := open_regular(self.path / name):
                with file:
                    seen = b""
                    while chunk := file.read(_SMALL):
                        if needle in (seen := seen[-len(needle) :] + chunk):
                            return True
        return False

    def _copy(self, origin: Path | None, destination: Path) -> None:
        for name, mode, size, modified in self._entries:
            source, target = f"{origin}/{name}", f"{destination}/{name}"
            if stat.S_ISDIR(mode):
                os.mkdir(target, mode & 0o777 | 0o700)
            elif stat.S_ISLNK(mode):
                os.symlink(self._links[name], target)
                os.utime(target, ns=(modified, modified), follow_symlinks=False)
            elif stat.S_ISREG(mode) and (
                file := open_regular(source) if origin else BytesIO(self._contents[name])
            ):
                # Never a hard link: through one, a trial could change the next.
                with file, open(target, "xb", buffering=0) as copy:
                    if size > _SMALL:
                        shutil.copyfile(source, target)
                    elif size and copy.write(file.read(size)) != size:
                        raise OSError(f"cannot write all of {target}")
                    os.fchmod(copy.fileno(), mode & 0o777 | stat.S_IRUSR)
                    os.utime(copy.fileno(), ns=(modified, modified))
