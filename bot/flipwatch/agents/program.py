"""A program that is already on the machine: where it is, and its version."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from flipwatch.agents.faults import one_line
from flipwatch.model.errors import ErrorKind, NotJudged

_VERSION_SECONDS = 60


def find_program(command: str, path: str | None, root: Path) -> Path:
    if path:
        found = shutil.which(root / Path(path).expanduser())
        if not found and "/" not in path:
            found = shutil.which(path)
        problem = f"`{path}` is not a program that can be run"
    else:
        found = shutil.which(command)
        problem = f"`{command}` is not on PATH; install it, or give the agent `version: latest`"
    if not found:
        raise NotJudged(ErrorKind.NOT_INSTALLED, problem)
    return Path(found).absolute()


def printed_by(argv: list[str], cwd: Path | None = None) -> str:
    """What a version command prints, with a fresh home and none of the runner's variables."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-", ignore_cleanup_errors=True) as home:
        try:
            done = subprocess.run(
                argv,
                cwd=cwd or home,
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_VERSION_SECONDS,
            )
        except OSError as error:
            problem = error.strerror
        except subprocess.TimeoutExpired:
            problem = f"no answer in {_VERSION_SECONDS} s"
        else:
            if done.returncode == 0:
                return one_line((done.stdout.strip() or done.stderr.strip()).partition("\n")[0])
            problem = one_line(f"exit {done.returncode} {done.stderr}")
    raise NotJudged(ErrorKind.NOT_INSTALLED, f"`{' '.join(argv)}` failed: {problem}")


def version_of(program: Path) -> str:
    printed = printed_by([str(program), "--version"])
    found = re.search(r"\d+\.\d+\.\d+(-[\w.]+)?", printed)
    return found[0] if found else printed
