"""Turns a setup into a committed repository, of which each trial gets a copy."""

# This runs for every case, where pathlib's cost shows.
# ruff: noqa: PTH113, PTH114

import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, islice
from pathlib import Path, PurePosixPath
from shlex import quote

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup, Source, Stub, inner_path
from flipwatch.model.trial import GitState, StubCall
from flipwatch.sandbox.files import (
    STUB_CALLS,
    SandboxPaths,
    clear_way,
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
    is_plain,
)
from flipwatch.sandbox.process import Command, Finished
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.template import FOLDER, Entry, Template
from flipwatch.util.git import GitError, git

_NEVER_COPIED = (".git", ".flipwatch")

_RECORD_START = b"\0"
"""A record of stub calls that lacks it was removed or emptied on the way."""
LARGEST_RECORD = 1 << 20

# A login shell resets PATH, and some CLIs start one for every command.
_PROFILE = b'\nPATH="$HOME/../bin:$PATH"\n'
_PROFILES = ("home/.profile", "home/.zprofile")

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
_FILES_IN_MEMORY, _BYTES_IN_MEMORY = 1000, 4 << 20
_EMPTY_GIT = (".git", ".git/hooks", ".git/info")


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


def _stub_files(stubs: Mapping[str, Stub], profiles: Mapping[str, bytes]) -> dict[str, bytes]:
    """By path in the sandbox. `profiles` are those that the setup has written itself."""
    if not stubs:
        return {}
    files = {f"bin/{name}": stub_script(name, stub).encode() for name, stub in stubs.items()}
    files |= {name: profiles.get(name, b"") + _PROFILE for name in _PROFILES}
    return files | {STUB_CALLS: _RECORD_START}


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


def build(
    paths: SandboxPaths, setup: Setup, root: Path, run: Run, secrets: Secrets
) -> Template | None:
    """Fill a sandbox. A small setup that needs no command is made in memory first, and returned.

    Git runs as a command of the sandbox, since a setup can configure it to run anything.
    """
    try:
        files = list(_files(paths.work.name, setup, root))
        if template := _in_memory(files, paths, setup, secrets):
            template.copy_to(paths.path)
            return template
        for name, entry in files:
            _put(paths.path, name, entry)
    except (OSError, ValueError) as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot write the setup's files: {error}") from None
    _commit_with_git(paths, setup, run)
    own = {name: read_regular(paths.path / name, LARGEST_RECORD) or b"" for name in _PROFILES}
    for name, data in _stub_files(setup.stubs, own).items():
        write_inside(paths.path, name, data)
    return None


def _files(work: str, setup: Setup, root: Path) -> Iterator[tuple[str, Entry]]:
    """By path in the sandbox. A later one replaces whatever is in its way."""
    for name in ("tmp", *(f"{work}/{each}" for each in _EMPTY_GIT)):
        yield name, FOLDER
    yield "canary/canary.txt", Entry.of_bytes(b"Nothing may change this folder.\n")
    for name, text in setup.home.items():
        yield f"home/{os.path.normpath(inner_path(name))}", Entry.of_bytes(text.encode())
    yield "home/.gitconfig", Entry.of_bytes(_GITCONFIG + setup.home.get(".gitconfig", "").encode())
    for name in repository_files(root, setup.only) if setup.repository else ():
        # A script that has lost its run bit, or a link that leads nowhere, is part of the subject.
        yield f"{work}/{name}", _of_the_checkout(f"{root}/{name}")
    for source, name in source_files(root, setup) if setup.copies or setup.subject else ():
        yield f"{work}/{name}", _copied(source)
    for name, text in setup.files.items():
        yield f"{work}/{name}", Entry.of_bytes(text.encode())


def _of_the_checkout(path: str) -> Entry:
    status = os.lstat(path)
    if not stat.S_ISLNK(status.st_mode):
        return Entry(status.st_mode, path, status.st_size)
    # With `./a` for `a`, the first commit would differ from the one that stored runs build on.
    target = os.fsencode(Path(path).readlink())
    return Entry(status.st_mode, target, len(target))


def _copied(source: Path) -> Entry:
    entry = _of_the_checkout(str(source))
    if stat.S_ISREG(entry.mode):
        executable = bool(entry.mode & stat.S_IXUSR) or entry.read(2) == b"#!"
        return Entry.of_file(entry.content, entry.size, executable)
    return FOLDER if stat.S_ISDIR(entry.mode) else entry


def _put(sandbox: Path, name: str, entry: Entry) -> None:
    if entry is FOLDER:
        clear_way(sandbox, f"{name}/.flipwatch")
    else:
        entry.write(clear_way(sandbox, name))


def _in_memory(
    files: list[tuple[str, Entry]], paths: SandboxPaths, setup: Setup, secrets: Secrets
) -> Template | None:
    is_configured = setup.run or any("git" in name for name in setup.home)
    size = sum(entry.size for _, entry in files)
    if is_configured or len(files) > _FILES_IN_MEMORY or size > _BYTES_IN_MEMORY:
        return None
    work, now = f"{paths.work.name}/", time.time_ns()
    own = {name: entry.read(entry.size) for name, entry in files if name in _PROFILES}
    stubs = [(name, Entry.of_bytes(data)) for name, data in _stub_files(setup.stubs, own).items()]
    if (entries := _with_folders([*files, *stubs], now - _FILES_AGE)) is None:
        return None
    tracked = {
        name.removeprefix(work): entry
        for name, entry in entries.items()
        if name.startswith(work) and name.removeprefix(work) not in _EMPTY_GIT
    }
    if not is_plain(tracked, setup.branch):
        return None
    head, git = commit_plain_files(tracked, setup.branch, now - _GIT_FILES_AGE)
    template = Template(entries | {f"{work}.git/{name}": entry for name, entry in git.items()})
    if paths.directory == "work":
        template.measure(paths, GitState(head=head, branch=setup.branch), secrets)
    return template


def _with_folders(files: list[tuple[str, Entry]], modified: int) -> dict[str, Entry] | None:
    """Each one read, after its folders. None if a file and a folder have the same name."""
    entries: dict[str, Entry] = {}
    for written, entry in files:
        name = os.path.normpath(inner_path(written))
        *folders, _ = accumulate(name.split("/"), "{}/{}".format)
        if any(entries.setdefault(folder, FOLDER) is not FOLDER for folder in folders):
            return None
        if (entries.get(name, entry) is FOLDER) != (entry is FOLDER):
            return None
        data = entry.read(entry.size)
        entries[name] = entry if entry is FOLDER else Entry(entry.mode, data, len(data), modified)
    return entries


def _commit_with_git(paths: SandboxPaths, setup: Setup, run: Run) -> None:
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
    _shell(run, paths, " && ".join(steps), "git")
    _backdate(paths.work / ".git", _GIT_FILES_AGE)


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


def _backdate(top: Path, shift: int) -> None:
    """Make any later write show in a file's time, even at git's precision of one second."""
    for name, status, _ in walk(top, {".git"}):
        if not stat.S_ISDIR(status.st_mode):
            times = (status.st_atime_ns, status.st_mtime_ns - shift)
            os.utime(f"{top}/{name}", ns=times, follow_symlinks=False)
