"""What an evaluation was asked to score: run folders, CLI logs, event logs and repositories."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from flipwatch.agents.logs import read_log
from flipwatch.engine.store import STATE, Run, open_run
from flipwatch.evaluate.repository import EVENT_LOG, has_records, inside
from flipwatch.evaluate.work import Work, work_from_log, works_from_run
from flipwatch.model.errors import UsageError
from flipwatch.model.trial import EVENTS_FILE
from flipwatch.suite.select import matches

Gate = Literal["ok", "drift_warning", "none"]


@dataclass(frozen=True)
class EvaluateRequest:
    sources: Sequence[Path] = ()
    rubrics: Sequence[str] = ()
    cases: Sequence[str] = ()
    rotate: bool = False
    dry_run: bool = False
    gate: Gate | None = None
    """The lowest verdict that exits 0. By default `ok` for rubrics, and `none` otherwise."""
    tests: str | None = None
    against: Path | None = None
    jobs: int = 4
    out: Path | None = None
    read_only_history: bool = False
    require_isolation: bool = False

    @property
    def names_rubrics(self) -> bool:
        return bool(self.rubrics or self.rotate)


@dataclass
class Recordings:
    works: list[Work] = field(default_factory=list)
    event_logs: list[Path] = field(default_factory=list)
    repositories: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    """Recorded work that can no longer be read."""


def chosen(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or matches(name, patterns)


def default_sources(root: Path) -> list[Path]:
    """The repository's own records if it has any, else its last run that had trials."""
    if has_records(root):
        return [root]
    folders = sorted((root / STATE / "runs").glob("*"), reverse=True)
    with suppress(UsageError):
        folders.insert(0, open_run(root).folder)
    finished = (f for f in folders if _had_trials(f) and (f / "report.json").exists())
    return [next(finished, root)]


def _had_trials(folder: Path) -> bool:
    return (folder / "trials.jsonl").exists() or (folder / "evidence").is_dir()


def read_sources(root: Path, sources: Sequence[Path], cases: Sequence[str]) -> Recordings:
    found = Recordings()
    for source in sources:
        path = source if source.exists() else root / STATE / "runs" / source
        if not path.exists():
            raise UsageError(f"`{source}` does not exist; give a run, a log or a repository")
        if path.is_file():
            _add_log(found, path, cases)
        elif (path / "run.json").exists() and _had_trials(path):
            _add_run(found, Run(path.resolve()), cases)
        elif (logs := sorted(path.glob("*.jsonl"))) and not _is_repository(path):
            for log in logs:
                _add_log(found, log, cases)
        else:
            found.repositories.append(path := path.resolve())
            found.event_logs += [path / EVENT_LOG] if inside(path, path / EVENT_LOG) else []
    return found


def _is_repository(path: Path) -> bool:
    return has_records(path) or any((path / name).exists() for name in (".git", "eval"))


def _add_run(found: Recordings, run: Run, cases: Sequence[str]) -> None:
    trials = list({t.key: t for t in run.trials() if chosen(t.case, cases)}.values())
    found.works += works_from_run(run, trials, found.damaged)
    if lost := run.lost_trials():
        found.damaged.append(str(lost))
    folders = filter(None, (run.evidence_folder(trial) for trial in trials if trial.judged))
    found.event_logs += [f / EVENTS_FILE for f in folders if inside(f, f / EVENTS_FILE)]
    if errors := sum(not trial.judged for trial in trials):
        found.notices.append(f"trials left out because they ended in an error: {errors}")


def _add_log(found: Recordings, path: Path, cases: Sequence[str]) -> None:
    if _is_event_log(path):
        found.event_logs.append(path)
    elif chosen(path.stem, cases) and (work := read_work(path, found.notices)):
        found.works.append(work)


def _is_event_log(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(8192)
    return path.name == EVENTS_FILE or (b'"event_id"' in start and b'"subject_id"' in start)


def read_work(path: Path, notices: list[str]) -> Work | None:
    """None for a session that a fault ended, which says nothing about the agent."""
    transcript = read_log(path)
    if transcript.ending.error:
        notices.append(f"{path.name} is left out: {transcript.ending.error}")
        return None
    return work_from_log(path, transcript)
