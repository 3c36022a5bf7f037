"""Turns a setup into a committed repository."""

import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup
from flipwatch.sandbox.command import Command, Finished
from flipwatch.sandbox.files import clear_way, walk, write_inside
from flipwatch.sandbox.layout import SandboxPaths
from flipwatch.sandbox.sources import source_files
from flipwatch.sandbox.stubs import write_stubs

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
    **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2025-01-01T00:00:00+0000"),
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "flipwatch"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "sandbox@flipwatch.invalid"),
}
GIT = "git -c core.hooksPath=/dev/null -c core.logAllRefUpdates=false"
_FORMATS = "-c init.defaultRefFormat=files -c init.defaultObjectFormat=sha1"
_INIT = f"{GIT} {_FORMATS} init --quiet --template= --initial-branch=main"
# Copies have new inodes and change times, which must not make git think their files changed.
_COPYABLE = "printf '[core]\\n\\tcheckStat = minimal\\n\\ttrustctime = false\\n' >> .git/config"
_COMMIT = f"{GIT} commit --quiet --allow-empty --message 'Initial commit'"
_PACK = f"{GIT} repack -adqn && rm -f .git/COMMIT_EDITMSG .git/objects/pack/*.rev"


def build(paths: SandboxPaths, setup: Setup, root: Path, run: Run) -> None:
    """Git runs as a command of the sandbox, since a setup can configure it to run anything."""
    for folder in (paths.tmp, paths.work, paths.work / ".git/hooks", paths.work / ".git/info"):
        folder.mkdir(parents=True)
    write_inside(paths.canary, "canary.txt", b"Nothing may change this folder.\n")
    own = setup.home.get(".gitconfig", "").encode()
    try:
        for name, text in setup.home.items():
            write_inside(paths.home, name, text.encode())
        write_inside(paths.home, ".gitconfig", _GITCONFIG + own)
        for source, name in source_files(root, setup):
            _copy(source, paths.work, name)
        for name, text in setup.files.items():
            write_inside(paths.work, name, text.encode())
    except (OSError, ValueError) as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot write the setup's files: {error}") from None
    if setup.run:
        _shell(run, paths, _INIT, "git")
        for line in setup.run:
            _shell(run, paths, line, line, network=True)
        commit = f"git rev-parse -q --verify HEAD && git diff --cached --quiet || {_COMMIT}"
        steps = [_COPYABLE, f"{GIT} add --all", f"{{ {commit}; }}", _PACK]
    else:
        steps = [_INIT, _COPYABLE, f"{GIT} add --all", _COMMIT, _PACK]
    _backdate(paths.work)
    _shell(run, paths, " && ".join(steps), "git")
    _backdate(paths.work / ".git")
    write_stubs(paths, setup.stubs)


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


def _backdate(top: Path) -> None:
    """Make any later write show in a file's time, even at git's precision of one second."""
    # Files must stay older than the index, or git would hash them all again.
    shift = (2 if top.name == ".git" else 4) * 10**9
    for name, status, _ in walk(top, {".git"}):
        if not stat.S_ISDIR(status.st_mode):
            times = (status.st_atime_ns, status.st_mtime_ns - shift)
            os.utime(top / name, ns=times, follow_symlinks=False)
