"""A run on disk: its folder, and the pointer to the last one."""

import datetime
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from flipwatch.engine.history import append_history, read_history
from flipwatch.engine.records import read_record, read_records
from flipwatch.model.base import Record
from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.evidence import Evidence
from flipwatch.model.history import HistoryEntry
from flipwatch.model.options import RunOptions
from flipwatch.model.report import REPORT_FORMAT, RunReport
from flipwatch.model.trial import TRIAL_FORMAT, Trial
from flipwatch.sandbox.atomic import directory_lock, write_atomically
from flipwatch.trial.evidence import read_evidence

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
        return read_record(self.folder / "run.json", Manifest, MANIFEST_FORMAT)

    def save_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.folder / "run.json", manifest.model_dump_json().encode())
        self.manifest = manifest

    @cached_property
    def report(self) -> RunReport:
        path = self.folder / "report.json"
        if not path.exists() and (self.folder / "run.json").exists():
            cause = "this run did not finish; go on with `flipwatch run --resume`"
            raise UsageError(Problem(cause, str(self.folder)))
        return read_record(path, RunReport, REPORT_FORMAT)

    def save_report(self, report: RunReport) -> None:
        write_atomically(self.folder / "report.json", report.model_dump_json(indent=1).encode())
        self.report = report

    def trials(self) -> Iterator[Trial]:
        return read_records(self.folder / "trials.jsonl", Trial, TRIAL_FORMAT)

    def evidence(self, trial: Trial, *, requests: bool = True) -> Evidence | None:
        folder = self.evidence_folder(trial)
        return read_evidence(folder, requests=requests) if folder else None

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


def open_run(root: Path, ref: str | Path | None = None) -> Run:
    """The run in a folder, or with an id, or else the last one."""
    if ref is None:
        pointer = root / STATE / "last-run"
        if not pointer.exists():
            raise UsageError("there is no run yet; start one with `flipwatch run`")
        ref = root / os.fsdecode(pointer.read_bytes())
    given = Path(ref)
    for folder in (given.parent if given.is_file() else given, root / STATE / "runs" / given):
        if (folder / "run.json").exists() or (folder / "report.json").exists():
            return Run(folder.resolve())
    raise UsageError(f"no run at `{ref}`; give a run's folder, or an id from {STATE}/runs")
