"""The notes that a team keeps from one run to the next."""

import hashlib
import os
from pathlib import Path
from urllib.parse import quote

from flipwatch.agents.install import default_cache
from flipwatch.graders.patterns import select
from flipwatch.model.base import Record
from flipwatch.model.case import Case
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.sandbox import Sandbox
from flipwatch.util.files import file_lock, write_atomically
from flipwatch.util.records import read_record

LARGEST_NOTE = 256 * 1024
MOST_NOTES = 200


class StoredNotes(Record):
    format: int = 1
    files: dict[str, str] = {}


def notes_folder(root: Path) -> Path:
    """In the cache, because a runner's checkout wipes the repository's folder."""
    return default_cache() / "notes" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


class TeamNotes:
    """Every trial of a run starts from the same notes, so that the trials stay independent."""

    def __init__(self, root: Path, team: str, paths: list[str], *, read_only: bool) -> None:
        self._file = notes_folder(root) / f"{quote(team, safe='')}.json"
        self._paths = paths
        self._read_only = read_only
        stored = self._load()
        self._opening = {path: stored[path] for path in select(paths, stored)}

    def added_to(self, case: Case) -> Case:
        setup = case.setup.model_copy(update={"files": case.setup.files | self._opening})
        return case.model_copy(update={"setup": setup})

    def save(self, sandbox: Sandbox) -> None:
        """Keep what this trial changed. Where two trials change one file, the later stands."""
        if self._read_only:
            return
        paths = select(self._paths, sandbox.snapshot().files)[:MOST_NOTES]
        contents = {path: sandbox.read(path, LARGEST_NOTE) for path in paths}
        left = {
            p: data.decode(errors="replace") for p, data in contents.items() if data is not None
        }
        changed = {path: text for path, text in left.items() if self._opening.get(path) != text}
        removed = self._opening.keys() - left.keys()
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with file_lock(self._file.with_suffix(".lock")):
            files = {path: text for path, text in self._load().items() if path not in removed}
            write_atomically(
                self._file, StoredNotes(files=files | changed).model_dump_json().encode()
            )

    def _load(self) -> dict[str, str]:
        try:
            return read_record(self._file, StoredNotes).files if self._file.exists() else {}
        except UsageError:
            cause = f"{self._file}: the team's notes are damaged; mend or remove the file"
            raise NotJudged(ErrorKind.SETUP, cause) from None
