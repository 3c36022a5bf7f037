"""The judged trials of searches, kept so that one that was cut off can go on."""

import datetime
import hashlib
import json
from collections import defaultdict
from pathlib import Path

from flipwatch.engine.cell import Cell
from flipwatch.engine.records import Journal, read_records
from flipwatch.model.base import Record
from flipwatch.model.trial import Trial
from flipwatch.version import VERSION

CACHE_FORMAT = 1
# A release never changes, but the model behind it does.
LIVE_TRIALS_LAST = datetime.timedelta(hours=12)


class CachedTrial(Record):
    format: int = CACHE_FORMAT
    key: str
    at: datetime.datetime
    visit: str
    """The folder, beside the trial cache, that the trial's evidence path starts from."""
    trial: Trial


def key_of(cell: Cell, version: str, isolation: str) -> str:
    """A digest of all that could change what a trial does."""
    spec = cell.spec
    experiment = [cell.id, cell.fingerprint, cell.subject, cell.case.timeout]
    agent = [spec.cli, spec.model, spec.build, spec.path, cell.settings, version]
    text = json.dumps([experiment, agent, isolation, VERSION], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


class TrialCache:
    def __init__(self, folder: Path, *, fresh: bool = False) -> None:
        """With `fresh`, what earlier commands wrote is not read."""
        self.folder = folder
        self.opened = datetime.datetime.now(datetime.UTC)
        self._path = folder / "trials.jsonl"
        self._entries: dict[str, list[CachedTrial]] = defaultdict(list)
        for entry in [] if fresh else read_records(self._path, CachedTrial, CACHE_FORMAT):
            self._entries[entry.key].append(entry)

    def entries(self, key: str, *, live: bool) -> list[CachedTrial]:
        kept = self._entries[key]
        return [each for each in kept if not live or each.at > self.opened - LIVE_TRIALS_LAST]

    def add(self, key: str, visit: str, trial: Trial) -> None:
        entry = CachedTrial(
            key=key, at=datetime.datetime.now(datetime.UTC), visit=visit, trial=trial
        )
        with Journal(self._path) as journal:
            journal.append(entry)
        self._entries[key].append(entry)
