"""The history file: one JSON line for each run of each cell, as in docs/reference/formats.md."""

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import overload

from pydantic import ValidationError

from flipwatch.decide.kind import CellKey
from flipwatch.model.baseline import HISTORY_FORMAT, REMEMBERED_RUNS, HistoryEntry
from flipwatch.model.transcript import Figures
from flipwatch.util.files import file_lock, write_atomically

# Compacting rewrites the file, so it waits until there are this many runs to fold.
SPARE_RUNS = 10
CHARTED_MONTHS = 24


class CellHistory(Sequence[HistoryEntry]):
    """A cell's entries, oldest first. They stay as text, a tenth of the size, until asked for."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines

    def __len__(self) -> int:
        return len(self._lines)

    @overload
    def __getitem__(self, index: int) -> HistoryEntry: ...
    @overload
    def __getitem__(self, index: slice) -> "CellHistory": ...
    def __getitem__(self, index: int | slice) -> "HistoryEntry | CellHistory":
        if isinstance(index, slice):
            return CellHistory(self._lines[index])
        return _parse(self._lines[index])

    def __iter__(self) -> Iterator[HistoryEntry]:
        return map(_parse, self._lines)


def read_history(path: Path) -> tuple[dict[CellKey, Sequence[HistoryEntry]], list[str]]:
    """Each cell's entries, and warnings. No damage to the file is fatal."""
    try:
        stored = _HistoryFile.load(path)
    except OSError as error:
        return {}, [f"{path}: cannot read the history ({error.strerror}); {_COST}"]
    warnings = []
    if stored.damaged:
        lines = (
            "1 damaged line" if len(stored.damaged) == 1 else f"{len(stored.damaged)} damaged lines"
        )
        warnings.append(f"{path}:{stored.damaged[0]}: skipped {lines} of history; {_COST}")
    if stored.newer:
        warnings.append(f"{path}: skipped history that a newer flipwatch wrote; upgrade to use it")
    return {key: CellHistory(cell.lines()) for key, cell in stored.cells.items()}, warnings


def append_history(path: Path, entries: Iterable[HistoryEntry]) -> None:
    """Add entries, each replacing any earlier one for its run and cell. Compacts when it is due."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(path.with_name(f"{path.name}.lock")):
        stored = _HistoryFile.load(path)
        added = [line for entry in entries if (line := stored.revise(entry))]
        if stored.damaged or stored.overgrown:
            write_atomically(path, stored.compacted())
        elif added:
            with path.open("ab") as file:
                file.write(b"\n" * stored.unterminated + b"\n".join(added) + b"\n")


def merge_history(*texts: str) -> str:
    """The union of some histories, compacted. Neither their order nor a repeat changes it."""
    stored = _HistoryFile()
    for text in texts:
        stored.read(text.encode(errors="replace").split(b"\n"))
    return stored.compacted().decode(errors="replace")


_COST = "small changes may take longer to show"


def _parse(line: bytes) -> HistoryEntry:
    return HistoryEntry.model_validate_json(line)


def _dump(entry: HistoryEntry) -> bytes:
    fields = entry.model_dump(mode="json", exclude_defaults=True)
    return json.dumps({"format": entry.format, **fields}, separators=(",", ":")).encode()


def _month(entry: HistoryEntry) -> str:
    return f"{entry.at:%Y-%m}"


def _rank(line: bytes) -> tuple[int, int, bytes]:
    entry = _parse(line)
    return entry.revision, entry.trials, line


def _fold(entries: list[HistoryEntry]) -> HistoryEntry:
    """One entry for a month, under the release and fingerprint that it ended with."""
    trials = sum(entry.trials for entry in entries)
    means = {}
    for name in Figures.model_fields:
        known = [(getattr(each.figures, name), each.trials) for each in entries if each.trials]
        if known and all(value is not None for value, _ in known):
            means[name] = round(sum(value * weight for value, weight in known) / trials, 6)
    folded = {
        "first_run": entries[0].first_run or entries[0].run,
        "passed": sum(entry.passed for entry in entries),
        "trials": trials,
        "figures": Figures(**means),
    }
    return entries[-1].model_copy(update={**folded, "data": {}, "revision": 0})


@dataclass
class _CellLines:
    runs: dict[str, bytes] = field(default_factory=dict)
    months: dict[str, bytes] = field(default_factory=dict)

    def add(self, entry: HistoryEntry, line: bytes) -> None:
        table, key = (self.months, _month(entry)) if entry.first_run else (self.runs, entry.run)
        if table.setdefault(key, line) != line:
            table[key] = max(table[key], line, key=_rank)

    def lines(self) -> list[bytes]:
        """Without the runs that a month already counts, which a merge can bring back."""
        months = [self.months[month] for month in sorted(self.months)]
        folded = _parse(months[-1]).run if months else ""
        runs = sorted(self.runs)
        old, remembered = runs[:-REMEMBERED_RUNS], runs[-REMEMBERED_RUNS:]
        return months + [self.runs[run] for run in [*filter(folded.__lt__, old), *remembered]]

    def compacted(self) -> list[bytes]:
        lines = self.lines()
        kept = min(len(self.runs), REMEMBERED_RUNS)
        old = sorted(map(_parse, lines[: len(lines) - kept]), key=_month)
        months = [_dump(_fold(list(entries))) for _, entries in groupby(old, _month)]
        return months[-CHARTED_MONTHS:] + lines[len(lines) - kept :]


@dataclass
class _HistoryFile:
    cells: dict[CellKey, _CellLines] = field(default_factory=dict)
    newer: set[bytes] = field(default_factory=set)
    """Lines in a later format. They are kept for the release that can read them."""
    damaged: list[int] = field(default_factory=list)
    unterminated: bool = False

    @classmethod
    def load(cls, path: Path) -> "_HistoryFile":
        stored = cls()
        try:
            with path.open("rb") as file:
                stored.read(file)
        except FileNotFoundError:
            pass
        return stored

    def read(self, lines: Iterable[bytes]) -> None:
        for number, raw in enumerate(lines, 1):
            self.unterminated = not raw.endswith(b"\n")
            if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            try:
                entry = _parse(line)
            except ValidationError:
                entry = None
            if entry and entry.format <= HISTORY_FORMAT and entry.passed <= entry.trials:
                self._cell(entry).add(entry, line)
            elif _is_newer(line):
                self.newer.add(line)
            else:
                self.damaged.append(number)

    def revise(self, entry: HistoryEntry) -> bytes | None:
        """Take an entry as the last word on its run. Returns its line, unless that is no news."""
        cell = self._cell(entry)
        if line := cell.runs.get(entry.run):
            earlier = _parse(line)
            if _dump(entry.model_copy(update={"revision": earlier.revision})) == _dump(earlier):
                return None
            entry = entry.model_copy(update={"revision": earlier.revision + 1})
        cell.add(entry, line := _dump(entry))
        return line

    @property
    def overgrown(self) -> bool:
        return any(len(cell.runs) > REMEMBERED_RUNS + SPARE_RUNS for cell in self.cells.values())

    def compacted(self) -> bytes:
        lines = [line for key in sorted(self.cells) for line in self.cells[key].compacted()]
        return b"\n".join([*lines, *sorted(self.newer), b""])

    def _cell(self, entry: HistoryEntry) -> _CellLines:
        key = (entry.case, entry.agent)
        return self.cells.get(key) or self.cells.setdefault(key, _CellLines())


def _is_newer(line: bytes) -> bool:
    try:
        return bool(json.loads(line)["format"] > HISTORY_FORMAT)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False
