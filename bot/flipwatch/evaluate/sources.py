"""What an evaluation was asked to score: runs, logs, sessions, event logs and repositories."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from flipwatch.agents.logs import completed, read_log
from flipwatch.agents.sessions import SessionFile, SessionFiles, stores
from flipwatch.engine.store import STATE, Run, finished_runs, open_run
from flipwatch.evaluate.repository import EVENT_LOG, has_records, inside
from flipwatch.evaluate.work import Work, work_from_log, works_from_run
from flipwatch.model.errors import UsageError
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import EVENTS_FILE
from flipwatch.suite.select import matches
from flipwatch.util.git import git, top_of
from flipwatch.util.text import count

Gate = Literal["ok", "drift_warning", "none"]
LAST_SESSIONS = 20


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
    sessions: bool = False
    """Look in the home for this repository's sessions. Without it, the home is never read."""
    last: int = LAST_SESSIONS

    @property
    def names_rubrics(self) -> bool:
        return bool(self.rubrics or self.rotate)

    @property
    def names_nothing(self) -> bool:
        return not (self.sources or self.sessions or self.cases or self.names_rubrics)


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
    folders = finished_runs(root)
    with suppress(UsageError):
        folders.insert(0, open_run(root).folder)
    finished = (f for f in folders if _had_trials(f) and (f / "report.json").exists())
    return [next(finished, root)]


def _had_trials(folder: Path) -> bool:
    return (folder / "trials.jsonl").exists() or (folder / "evidence").is_dir()


def read_sources(root: Path, request: EvaluateRequest) -> Recordings:
    found, cases = Recordings(), request.cases
    sessions = _SessionSearch(found, cases)
    sources = request.sources
    if not (sources or request.sessions):
        sources = [root] if request.names_rubrics else default_sources(root)
    for source in sources:
        path = source if source.exists() else root / STATE / "runs" / source
        if not path.exists():
            raise UsageError(f"`{source}` does not exist; give a run, a log or a repository")
        if path.is_file():
            if not sessions.add_named(path):
                _add_log(found, path, cases)
        elif (path / "run.json").exists() and _had_trials(path):
            _add_run(found, Run(path.resolve()), cases)
        elif _is_repository(path) or not _add_folder(found, path, sessions, request):
            found.repositories.append(path := path.resolve())
            found.event_logs += [path / EVENT_LOG] if inside(path, path / EVENT_LOG) else []
    if request.sessions:
        sessions.add_from_home(root)
    sessions.read(request.last)
    return found


def _add_folder(
    found: Recordings, folder: Path, sessions: "_SessionSearch", request: EvaluateRequest
) -> bool:
    """Its own logs, and the sessions at any depth. False if it has neither."""
    logs = sorted(folder.glob("*.jsonl"))
    # Only a folder that was named is searched, and not its hidden ones: it may be the home.
    kept = sessions.add_among(_files_under(folder) if request.sources else logs)
    for log in (each for each in logs if each not in kept):
        try:
            _add_log(found, log, request.cases)
        except UsageError as error:
            if not kept:
                raise
            found.notices.append(f"left out: {error}")
    return bool(logs or kept)


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name.endswith(".jsonl"))


class _SessionSearch:
    """Gathers session files first, so that subagents meet their parents and the newest are read."""

    def __init__(self, found: Recordings, cases: Sequence[str]) -> None:
        self._found, self._cases = found, cases
        self._files = SessionFiles()
        self._seen: dict[Path, SessionFile] = {}
        self._named: set[Path] = set()

    def add_named(self, path: Path) -> bool:
        if file := self._files.recognise(path):
            self._seen[path.resolve()] = file
            self._named.add(path.resolve())
        return file is not None

    def add_among(self, paths: Iterable[Path]) -> set[Path]:
        files = [file for file in map(self._recognise, filter(Path.is_file, paths)) if file]
        self._seen |= {file.path.resolve(): file for file in files}
        return {file.path for file in files}

    def add_from_home(self, root: Path) -> None:
        listed = git("worktree", "list", "--porcelain", cwd=root, check=False)
        tops = [top_of(root), *map(Path, re.findall(r"(?m)^worktree (.+)", listed))]
        paths = [path for store in stores() for path in store.in_home() if path.is_file()]
        said = {file.path: Path(file.header.cwd) for file in map(self._recognise, paths) if file}
        places = {p: Path(os.path.realpath(cwd)) for p, cwd in said.items() if cwd.is_absolute()}
        if unplaced := len(paths) - len(places):
            self._note(f"session files left out because they name no folder: {unplaced}")
        ours = [path for path, cwd in places.items() if any(map(cwd.is_relative_to, tops))]
        if not self.add_among(ours):
            self._note(f"of {count(len(paths), 'session file')} in the home, none is of {tops[0]}")

    def read(self, last: int) -> None:
        """Each that was named, and the `last` of the others."""
        main = {path: file for path, file in self._seen.items() if not file.header.parent}
        wanted = [path for path, file in main.items() if chosen(file.path.stem, self._cases)]
        taken, older = 0, 0
        for path in sorted(wanted, key=lambda path: path.stat().st_mtime, reverse=True):
            if path not in self._named and taken == last:
                older += 1
            elif work := _session_work(self._files, main[path], self._found.notices):
                self._found.works.append(work)
                taken += path not in self._named
        if older:
            self._note(f"older sessions left out: {older}; `--last {last + older}` reads them all")
        known = {file.header.id for file in self._seen.values()}
        for file in self._seen.values():
            if file.header.parent and file.header.parent not in known:
                self._note(f"{file.path.name} is left out: it is a subagent's; give its parent's")

    def _recognise(self, path: Path) -> SessionFile | None:
        try:
            return self._files.recognise(path)
        except UsageError as error:
            self._note(f"left out: {error}")
            return None

    def _note(self, text: str) -> None:
        self._found.notices.append(text)


def _session_work(files: SessionFiles, file: SessionFile, notices: list[str]) -> Work | None:
    session = files.read(file)
    name, transcript = file.path.name, completed(session.transcript)
    if not (transcript.turns or transcript.ending.error):
        notices.append(f"{name} is left out: it has no reply")
        return None
    work = _work(file.path, transcript, notices)
    if work and session.unfinished:
        notices.append(f"{name} {session.unfinished}; it is scored as it stands")
        work.process["hand-off note"] = None
    if work and any(gap.part == "children" for gap in transcript.gaps):
        notices.append(f"{name} is scored without a subagent, whose file is not beside it")
    return work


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
    files = SessionFiles()
    if file := files.recognise(path):
        return _session_work(files, file, notices)
    return _work(path, read_log(path), notices)


def _work(path: Path, transcript: Transcript, notices: list[str]) -> Work | None:
    if transcript.ending.error:
        notices.append(f"{path.name} is left out: {transcript.ending.error}")
        return None
    return work_from_log(path, transcript)
