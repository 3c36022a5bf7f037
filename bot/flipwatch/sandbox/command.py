"""What to run in a sandbox, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flipwatch.sandbox.port import Port


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float = field(kw_only=True)
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the allow-listed environment."""
    cwd: Path | None = None
    """By default the sandbox's `cwd`, or work/ where that does not exist."""
    stdin: bytes | None = None
    network: bool = True
    port: Port | None = None
    """The one thing that the command can reach, whatever `network` says."""
    mounts: Sequence[Path] = ()
    """More paths to show, read-only, when contained."""
    mount_root: bool = False
    """Show the suite's folder, read-only and less what is hidden from agents."""
    on_line: Callable[[str], bool | None] | None = None
    """Gets each masked line of stdout. True marks the final event: a short grace follows it.

    False after that means that the work goes on, and calls the grace off. None means neither.
    """
    on_stderr: Callable[[str], bool | None] | None = None
    """The same for stderr."""
    log: Path | None = None
    """Stdout is appended here, and any stderr to the same name with the suffix `.stderr`."""

    @property
    def online(self) -> bool:
        return self.network and self.port is None


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None if flipwatch ended it. Death by signal N is 128 + N, as in a shell."""
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    lingered: bool = False
    """It was still running after its final event."""
    truncated: bool = False
    seconds: float = 0.0
