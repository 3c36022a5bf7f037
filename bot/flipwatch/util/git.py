"""Runs git on the repository that was asked for, and on no other."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from flipwatch.model.errors import UsageError

# Inside a git hook, GIT_DIR and GIT_INDEX_FILE would aim every command at the hook's repository.
# These few only say where git's own parts are, or how it reaches a remote.
_HARMLESS = ("GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_COMMAND")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
# git's wording for another user's repository, and that of its first releases to refuse one.
_FOREIGN = re.compile("dubious ownership|unsafe repository")


class GitError(Exception):
    """git failed, hung or is missing. The message leaves out the arguments, which may be secret."""


def git(
    *args: str | Path,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    check: bool = True,
    timeout: float = 300,
) -> str:
    """Return git's output without its last newline. With `check=False`, a failure gives ""."""
    try:
        output = git_bytes(*args, cwd=cwd, env=env, stdin=stdin, timeout=timeout)
    except GitError as error:
        if check:
            raise
        # Older gits ignore the trust given here, and "" would read as "no repository".
        if _FOREIGN.search(str(error)) and _trust(cwd):
            raise UsageError(f"git: {error}") from None
        return ""
    return os.fsdecode(output).removesuffix("\n")


def top_of(folder: Path) -> Path:
    """The top of the folder's repository, or the folder itself if it is in none."""
    try:
        return Path(git("rev-parse", "--show-toplevel", cwd=folder)).resolve()
    except GitError as error:
        if _FOREIGN.search(str(error)):
            raise UsageError(f"git: {error}") from None
        return folder


def _trust(cwd: Path) -> list[str]:
    """In a container job, another user owns the workspace. Nothing outside it is trusted."""
    if not (workspace := os.environ.get("GITHUB_WORKSPACE")):
        return []
    top, here = os.path.realpath(workspace), Path(os.path.realpath(cwd))
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(top))
    return [word for folder in folders for word in ("-c", f"safe.directory={folder}")]


def git_bytes(
    *args: str | Path,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float = 300,
    into: IO[bytes] | None = None,
) -> bytes:
    """Return git's exact output, or write it `into` a file. `env` adds to the environment."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_HARMLESS)
    }
    try:
        done = subprocess.run(
            ["git", *_NO_HOOKS, *_trust(cwd), *args],
            cwd=cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})},
            input=stdin,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish within {timeout:g} s") from None
    except OSError as error:
        raise GitError(f"cannot run git: {error.filename}: {error.strerror}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        raise GitError(cause or f"git exited with {done.returncode}")
    return done.stdout or b""
