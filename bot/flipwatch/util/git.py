"""Runs git on the repository that was asked for, and on no other."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

# Inside a git hook, GIT_DIR and GIT_INDEX_FILE would aim every command at the hook's repository.
# These few only say where git's own parts are, or how it reaches a remote.
_HARMLESS = ("GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_COMMAND")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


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
    except GitError:
        if check:
            raise
        return ""
    return os.fsdecode(output).removesuffix("\n")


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
            ["git", *_NO_HOOKS, *args],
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
