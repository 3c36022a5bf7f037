"""A run on disk: its folder, its trials' evidence, and the pointer to the last run."""

import datetime
import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from stat import S_ISREG
from typing import Self
from zlib import crc32

from pydantic_core import to_json

from flipwatch.decide.kind import History
from flipwatch.engine.history import append_history, read_history
from flipwatch.engine.trial.notes import notes_folder
from flipwatch.model.base import Record
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.report import RunOptions, RunReport
from flipwatch.model.trial import (
    Evidence,
    ModelRequest,
    Trial,
    TrialKey,
)
from flipwatch.sandbox import Secrets, remove_kept
from flipwatch.sandbox.files import read_regular, walk
from flipwatch.util.files import directory_lock, write_atomically
from flipwatch.util.records import parse_record, read_record, read_records
from flipwatch.util.text import count

STATE = ".flipwatch"
MANIFEST_FORMAT = 1
RUN_FILES = ("run.json", "report.json", "report.md", "trials.jsonl", "history.jsonl", "evidence")


class PlannedCell(Record):
    """The circumstances of a cell's trials, which a resumed or regraded run must not mix up."""

    case: str
    agent: str
    fingerprint: str
    experiment: str
    """The fingerprint without the graders: what the agent was given."""
    version: str | None = None
    launch_revision: int | None = None
    settings: str | None = None
    subject: dict[str, str] = {}


class Manifest(Record):
    """run.json, written before the first trial."""

    format: int = MANIFEST_FORMAT
    id: str
    started: datetime.datetime
    options: RunOptions
    cells: list[PlannedCell] = []


def history_path(root: Path) -> Path:
    return root / STATE / "history.jsonl"


def state_folder(root: Path) -> Path:
    """.flipwatch/, which ignores itself so that no repository has to."""
    folder = root / STATE
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    return folder


def new_run_id(now: datetime.datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S-%f}-{os.urandom(2).hex()}"


class Run:
    """A run's folder: its report, its trials and their evidence."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(
        cls, root: Path, options: RunOptions, out: Path | None = None, *, last: bool = True
    ) -> Self:
        """Start a run. With `last`, it becomes the one that other commands take by default."""
        now = datetime.datetime.now(datetime.UTC)
        manifest = Manifest(id=new_run_id(now), started=now, options=options)
        run = cls(out.resolve() if out else state_folder(root) / "runs" / manifest.id)
        if run.folder.is_file():
            raise UsageError(f"`--out` needs a folder, and {out} is a file")
        if root.is_relative_to(run.folder):
            raise UsageError(f"`--out` needs a folder of its own, and `{out}` holds the suite")
        run._make_room(root)
        run.folder.mkdir(parents=True, exist_ok=True)
        if out and run.folder.is_relative_to(root) and not any(run.folder.iterdir()):
            # Evidence holds the graders' answers, and agents are not shown what git ignores.
            (run.folder / ".gitignore").write_text("*\n")
        run.save_manifest(manifest)
        if last:
            run.make_last(root)
        return run

    def make_last(self, root: Path) -> None:
        inside = self.folder.is_relative_to(root)
        pointer = self.folder.relative_to(root) if inside else self.folder
        with suppress(OSError):  # a read-only suite can still be run, with `--out`
            write_atomically(state_folder(root) / "last-run", os.fsencode(pointer))

    def _make_room(self, root: Path) -> None:
        """An earlier run in the same folder is moved aside: finished trials are never lost."""
        present = [name for name in RUN_FILES if (self.folder / name).exists()]
        if not present:
            return
        if "run.json" not in present:
            raise UsageError(f"{self.folder} holds `{present[0]}` but no run; give another `--out`")
        with self.claimed():
            archive = state_folder(root) / "runs" / Run(self.folder).manifest.id
            while archive.exists():
                archive = archive.with_name(f"{archive.name}+")
            archive.mkdir(parents=True)
            for name in present:
                shutil.move(self.folder / name, archive / name)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Held while a process writes the run, so that no other does."""
        with ExitStack() as stack:
            try:
                stack.enter_context(directory_lock(self.folder))
            except BlockingIOError:
                raise UsageError(f"another flipwatch is still writing {self.folder}") from None
            yield

    @cached_property
    def manifest(self) -> Manifest:
        return read_record(self.folder / "run.json", Manifest)

    def save_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.folder / "run.json", manifest.model_dump_json().encode())
        self.manifest = manifest

    @cached_property
    def report(self) -> RunReport:
        path = self.folder / "report.json"
        if not path.exists() and (self.folder / "run.json").exists():
            cause = "this run did not finish; go on with `flipwatch run --resume`"
            raise UsageError(Problem(cause, str(self.folder)))
        return read_record(path, RunReport)

    def save_report(self, report: RunReport) -> None:
        write_atomically(self.folder / "report.json", _in_pieces(report))
        self.report = report

    def trials(self) -> Iterator[Trial]:
        return read_records(self.folder / "trials.jsonl", Trial)

    def lost_trials(self) -> Problem | None:
        """What trials.jsonl lacks of the trials that the report counts."""
        stored = Counter(key[:2] for key in {trial.key for trial in self.trials()})
        lost = {
            (cell.case, cell.agent): cell.trials + cell.errors - stored[cell.case, cell.agent]
            for cell in self.report.cells
            if cell.scope == "case"
        }
        lost = {cell: number for cell, number in lost.items() if number > 0}
        if not lost:
            return None
        case, agent = min(lost)
        cause = f"cut short or damaged: it lacks {count(sum(lost.values()), 'trial')}"
        cause += f" that the report counts, as of `{case}` on `{agent}`"
        return Problem(cause, str(self.folder / "trials.jsonl"))

    def evidence(self, trial: Trial, *, requests: bool = True) -> Evidence | None:
        """None also where it is damaged, since one trial must not cost a report."""
        return self.evidence_or_damage(trial, requests=requests)[0]

    def evidence_or_damage(
        self, trial: Trial, *, requests: bool = True
    ) -> tuple[Evidence | None, str | None]:
        if not (folder := self.evidence_folder(trial)):
            return None, None
        try:
            return read_evidence(folder, requests=requests, required=trial.judged), None
        except UsageError as error:
            cause = str(error)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
        return None, f"its evidence cannot be read: {cause.removeprefix(f'{self.folder}/')}"

    def evidence_folder(self, trial: Trial) -> Path | None:
        """A run may come from a pull request's artifact, so its paths are not followed out."""
        folder = (self.folder / (trial.evidence or "")).resolve()
        return folder if folder.is_relative_to(self.folder.resolve() / "evidence") else None

    def history_entries(self) -> list[HistoryEntry]:
        """What this run adds to the history."""
        history, _ = read_history(self.folder / "history.jsonl")
        return [entry for entries in history.values() for entry in entries]

    def save_history_entries(self, entries: list[HistoryEntry]) -> None:
        """After a resume or a regrade, each replaces its earlier self wherever it is merged."""
        path = self.folder / "history.jsonl"
        path.touch()
        append_history(path, entries)
        path.with_name(f"{path.name}.lock").unlink(missing_ok=True)


def _in_pieces(report: RunReport) -> Iterator[bytes]:
    """Its JSON, with a line for each cell. All at once, it would be the peak of a large run."""
    yield report.model_dump_json(indent=1, exclude={"cells"}).encode().removesuffix(b"\n}")
    yield b',\n "cells": ['
    for number, cell in enumerate(report.cells):
        yield (b",\n  " if number else b"\n  ") + cell.model_dump_json().encode()
    yield b"\n ]\n}"


def finished_runs(root: Path) -> list[Path]:
    """Their folders, newest first."""
    return sorted((path.parent for path in root.glob(f"{STATE}/runs/*/report.json")), reverse=True)


def open_run(root: Path, ref: str | Path | None = None) -> Run:
    """The run in a folder, or with an id, or else the last one."""
    if ref is None:
        pointer = root / STATE / "last-run"
        if not pointer.exists():
            # An audit, for one, is kept without becoming the last run.
            message = "there is no run yet; start one with `flipwatch run`"
            if others := finished_runs(root):
                message += f". To read the newest result: `flipwatch report {others[0].name}`"
            raise UsageError(message)
        ref = root / os.fsdecode(pointer.read_bytes())
    given = Path(ref)
    for folder in (given.parent if given.is_file() else given, root / STATE / "runs" / given):
        if (folder / "run.json").exists() or (folder / "report.json").exists():
            return Run(folder.resolve())
    raise UsageError(f"no run at `{ref}`; give a run's folder, or an id from {STATE}/runs")


def evidence_path(key: TrialKey) -> str:
    """Where a trial's evidence goes, from the run's folder."""
    leaf = f"{key.variant}-{key.number}" if key.variant else str(key.number)
    return "/".join(["evidence", *map(_folder_name, (key.case, key.agent, leaf))])


def _folder_name(name: str) -> str:
    """Artifact uploads refuse some characters, such as the colon in `grok:grok-4.5`."""
    safe = re.sub(r"[^\w.+-]|^\.", "_", name)[:60]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def write_evidence(folder: Path, evidence: Evidence, secrets: Secrets) -> None:
    if evidence.requests is not None:
        with (folder / "requests.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(secrets.mask(r.model_dump_json()) + "\n" for r in evidence.requests)
    evidence.stored = _checksums(folder)
    # Masked once more, since an adapter may have joined a secret from several events.
    data = to_json(evidence, by_alias=False, exclude={"requests"}, exclude_none=True)
    (folder / "evidence.json").write_bytes(secrets.mask_bytes(data))


def _checksums(folder: Path) -> dict[str, int]:
    files = ((name, status) for name, status, _ in walk(folder) if S_ISREG(status.st_mode))
    return {name: crc32(read_regular(folder / name, it.st_size) or b"") for name, it in files}


def require_whole(folder: Path, evidence: Evidence) -> None:
    """What was cut from a stored file could pass a "does not contain" grader."""
    found = _checksums(folder) if evidence.stored else {}
    for name, checksum in evidence.stored.items():
        if found.get(name) != checksum:
            cause = "cut short or damaged" if name in found else "no such file"
            raise UsageError(Problem(cause, str(folder / name)))


def read_evidence(
    folder: Path, *, requests: bool = True, required: bool = False
) -> Evidence | None:
    """None where the trial ended before it had any. A judged trial's is `required`."""
    if not (path := folder / "evidence.json").is_file():
        if required:
            raise UsageError(Problem("no such file", str(path)))
        return None
    evidence = read_record(path, Evidence)
    if not evidence.transcripts:
        raise UsageError(Problem("damaged: it has no transcript", str(path)))
    if requests and (path := folder / "requests.jsonl").is_file():
        # Not `read_records`: a request that was passed over could pass a "never sent" grader.
        lines = enumerate(path.read_bytes().splitlines(), 1)
        evidence.requests = [parse_record(text, ModelRequest, str(path), n) for n, text in lines]
    return evidence


@dataclass
class Cleaned:
    runs: int = 0
    busy: int = 0
    history: bool = False


def clean(root: Path, *, everything: bool) -> Cleaned:
    done = Cleaned()
    state = root / STATE
    for folder in sorted(path for path in state.glob("runs/*") if path.is_dir()):
        run = Run(folder)
        try:
            with run.claimed():
                with suppress(UsageError):  # a damaged run is removed all the same
                    for trial in run.trials():
                        if trial.sandbox:
                            remove_kept(Path(trial.sandbox))
                shutil.rmtree(folder)
            done.runs += 1
        except UsageError:
            done.busy += 1
    if done.busy:
        return done
    (state / "last-run").unlink(missing_ok=True)
    shutil.rmtree(state / "releases", ignore_errors=True)  # the trials of bisect and sweep
    if everything and state.is_dir():
        done.history = history_path(root).exists()
        shutil.rmtree(state)
    if everything:
        shutil.rmtree(notes_folder(root), ignore_errors=True)
    return done


def history_before(root: Path, run_id: str | None = None) -> tuple[History, list[str]]:
    """The history as it stood when a run began, and any warnings about it."""
    history, warnings = read_history(history_path(root))
    for key, entries in history.items():
        end = len(entries)
        while run_id and end and entries[end - 1].run >= run_id:
            end -= 1
        history[key] = entries[:end]
    return history, [warning.replace(f"{root}/", "") for warning in warnings]
