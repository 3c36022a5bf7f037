"""Where things are in a sandbox."""

from pathlib import Path
from typing import Literal

Directory = Literal["work", "worktree", "missing"]

STUB_CALLS = "tmp/.stub-calls"
"""In TMPDIR, because a CLI's own sandbox lets a stub write there."""


def outside_of(sandbox: Path) -> Path:
    """The folder that a contained command has as its `/`."""
    return sandbox.with_name(f"{sandbox.name}-outside")


class SandboxPaths:
    def __init__(self, path: Path, directory: Directory) -> None:
        self.path = path
        self.directory = directory
        self.work = path / "work"
        self.cwd = path / directory
        """Where the agent starts, and what is graded."""
        self.home = path / "home"
        self.canary = path / "canary"
        self.tmp = path / "tmp"
