"""Tells when a trial's result is the doing of a full disk, and not of the agent."""

import os
from dataclasses import dataclass
from pathlib import Path

from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.trial import Evidence, Trial
from flipwatch.util.text import count

_COMPLAINTS = ("No space left on device", "ENOSPC", "Disk quota exceeded")


@dataclass(frozen=True)
class Room:
    size: float
    files: float

    def is_below(self, other: "Room") -> bool:
        return self.size < other.size or self.files < other.files


# What filled a disk may be gone by the time we look, so room for little counts against a failure.
FULL = Room(64 << 10, 4)
CRAMPED = Room(16 << 20, 500)
# With more than this, such words are likelier to be the case's subject than its fate.
TIGHT = Room(1 << 30, 50_000)


class DiskWatch:
    """The least room that was seen on the disk of one trial's sandbox."""

    def __init__(self, sandboxes: Path) -> None:
        self._folder = sandboxes
        self._least = Room(float("inf"), float("inf"))

    def look(self) -> None:
        """Call it before a sandbox is removed, which makes room again."""
        disk, least = os.statvfs(self._folder), self._least
        is_root = os.geteuid() == 0  # who may use the reserve
        size = (disk.f_bfree if is_root else disk.f_bavail) * disk.f_frsize
        # A file system without a limit, as btrfs is for files, gives a total of 0.
        self._least = Room(
            min(size, least.size) if disk.f_blocks else least.size,
            min(disk.f_favail, least.files) if disk.f_files else least.files,
        )

    @property
    def is_tight(self) -> bool:
        return self._least.is_below(TIGHT)

    def fault(self, trial: Trial, evidence: Evidence | None) -> TrialError | None:
        if not self.is_tight:
            return None
        room = self._least
        said = trial.model_dump_json()
        said += evidence.model_dump_json(include={"transcripts"}) if evidence else ""
        too_little = FULL if trial.outcome == "pass" else CRAMPED
        if not room.is_below(too_little) and not any(each in said for each in _COMPLAINTS):
            return None
        lacks_files = room.files / CRAMPED.files < room.size / CRAMPED.size
        left = count(room.files, "inode") if lacks_files else f"{room.size / 1e6:,.1f} MB"
        return TrialError(
            kind=ErrorKind.DISK,
            message=f"the disk that holds {self._folder.parent} is too full, with {left} left; "
            "free some space, or set `TMPDIR`",
        )
