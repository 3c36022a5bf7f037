"""Measures one agent's cases on any of its versions, and keeps the trials for a later search."""

import datetime
import hashlib
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flipwatch.agents.install import version_key
from flipwatch.decide.kind import CaseCell
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import plan
from flipwatch.engine.runner import Runner
from flipwatch.engine.store import new_run_id, state_folder
from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import Record
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError, UsageError
from flipwatch.model.report import Budget, RunOptions
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial
from flipwatch.releases.measurement import Measurement, tally_of, verdict_for
from flipwatch.releases.versions import GitCommits, NpmReleases, VersionSource
from flipwatch.report.summary import bills
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite
from flipwatch.util.records import Journal, read_records
from flipwatch.version import VERSION

# The rest is for the release in hand, and for the reproductions.
SEARCH_SHARE = 0.85

CACHE_FORMAT = 1
# A release never changes, but the model behind it does.
LIVE_TRIALS_LAST = datetime.timedelta(hours=12)

FOLDER = "releases"
TRIALS_A_LIVE_CASE = 150
INTERRUPTED = "it was interrupted"
OUT_OF_TIME = "its time ran out"
Want = Callable[[Sequence[Trial]], int]
"""Given the judged trials so far, how many more to run."""


@contextmanager
def time_cap(minutes: float | None, stop: Stop) -> Iterator[float | None]:
    """Sets `stop` when the time is up. Gives the moment after which no release should be begun."""
    if minutes is None:
        yield None
        return
    timer = threading.Timer(min(minutes * 60, threading.TIMEOUT_MAX), stop.set)
    timer.start()
    try:
        yield time.monotonic() + minutes * 60 * SEARCH_SHARE
    finally:
        timer.cancel()


class CachedTrial(Record):
    format: int = CACHE_FORMAT
    key: str
    at: datetime.datetime
    visit: str
    """The folder, beside the trial cache, that the trial's evidence path starts from."""
    trial: Trial


def key_of(cell: CaseCell, version: str, isolation: str) -> str:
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
        for entry in [] if fresh else read_records(self._path, CachedTrial):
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


class Halted(Exception):
    """No more can be measured. The message says why."""


def at_least(trials: int) -> Want:
    return lambda judged: trials - len(judged)


@dataclass
class _TopUp:
    """The policy of a measurement: run the trials that the trial cache lacks."""

    want: Want
    kept: list[Trial]

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        return [""] * self.want([*self.kept, *judged])


class ReleaseRunner:
    def __init__(
        self,
        suite: Suite,
        agent: str,
        options: RunOptions,
        *,
        stop: Stop | None = None,
        observer: Observer | None = None,
        fresh: bool = False,
        folder: Path | None = None,
        deadline: float | None = None,
    ) -> None:
        """`options` selects the cases. No version is begun after `deadline`, a monotonic time."""
        self.suite, self.agent = suite, agent
        self._options = options = options.model_copy(update={"agents": [agent]})
        self._deadline = deadline
        planned = [job for job in plan(suite, options) if job.cell.agent == agent]
        self.jobs = {job.cell.id: job for job in planned}
        for job in planned:
            if job.cell.case.variants:
                job.skipped = "a case with variants has no single verdict to follow"
        live = any(not (job.scripted or job.skipped) for job in planned)
        usual = Budget(unit="trials", amount=TRIALS_A_LIVE_CASE * len(planned)) if live else None
        options = options.model_copy(update={"budget": options.budget or usual})
        self._runner = Runner(suite, options, stop=stop, observer=observer)
        self.stop, self.observer = self._runner.stop, self._runner.observer
        self.source = self._source(suite.agent(agent))
        self._cache = TrialCache(folder or state_folder(suite.root) / FOLDER, fresh=fresh)
        self._errors: dict[tuple[str, str], TrialError] = {}
        self._agent_bills: list[Figures] = []
        self._judge_bills: list[Figures] = []

    def _source(self, spec: AgentSpec) -> VersionSource:
        if spec.build and (self._options.require_isolation or self._options.trusted_config):
            raise UsageError(f"`{self.agent}` is built outside the sandbox, which is not allowed")
        if spec.build:
            return GitCommits(self.suite, self.agent, self.observer.notice)
        if not spec.cli:
            raise UsageError(f"`{self.agent}` has no releases; give it a `build` to try commits")
        return NpmReleases(spec, self._runner.releases)

    def between(self, old: str | None, new: str | None) -> list[str]:
        try:
            return self.source.between(old, new)
        except Cancelled:
            if self._is_late():
                raise NotJudged(ErrorKind.NOT_RUN, OUT_OF_TIME) from None
            raise

    def covering(self, versions: Collection[str]) -> list[str]:
        """From the oldest of these to the newest, with all that lie between."""
        listed = self.between(None, None)
        if self.source.package:  # A stored release may since have been withdrawn.
            listed = sorted({*listed, *versions}, key=version_key)
        if strays := [each for each in versions if each not in listed]:
            raise UsageError(f"the commit {strays[0]} is not on the main line")
        places = [listed.index(each) for each in versions]
        return listed[min(places) : max(places) + 1]

    def measure(self, version: str, wants: Mapping[str, Want]) -> dict[str, Measurement]:
        """Run what these cases still lack on a version. It is installed only if they lack any."""
        jobs = []
        for case, want in wants.items():
            kept = [entry.trial for entry in self._entries(case, version)]
            if want(kept) > 0 and not self._error(case, version):
                planned = self.jobs[case]
                jobs.append(CellJob(replace(planned.cell), planned.kind, _TopUp(want, kept)))
        if jobs:
            self._visit(version, jobs)
        found = {case: self.measured(case, version) for case in wants}
        for job in jobs:
            self.observer.notice(f"{job.cell.id} on {version}: {found[job.cell.id].outcome}")
        return found

    def measured(self, case: str, version: str) -> Measurement:
        entries, error = self._entries(case, version), self._error(case, version)
        if error or not entries:
            return Measurement(version=version, error=error)
        trials = [entry.trial for entry in entries]
        tally = tally_of(trials)
        verdict = verdict_for(self.jobs[case].cell.case, trials)
        shown = next((e for e in entries if e.trial.verdict == verdict), entries[0])
        failed = [{g.grader for g in trial.grades if g.outcome == "fail"} for trial in trials]
        folder = self._cache.folder / shown.visit / (shown.trial.evidence or "")
        root, seen = self.suite.root, shown.trial.observation
        reason = next((trial.reasons[0] for trial in trials if trial.reasons), "")
        return Measurement(
            version=version,
            verdict=verdict,
            passed=tally.passed,
            trials=tally.trials,
            failing=sorted(set.intersection(*failed)),
            reason=(seen.finding or seen.evidence) if seen else reason,
            at=entries[-1].at.replace(microsecond=0),
            earlier=sum(entry.at < self._cache.opened for entry in entries),
            evidence=str(folder.relative_to(root) if folder.is_relative_to(root) else folder),
        )

    def about(self, case: str, version: str) -> str:
        """What a fact is about, which only its trials tell."""
        entries = self._entries(case, version)
        return self.jobs[case].kind.about(entries[0].trial) if entries else ""

    @contextmanager
    def runner_at(self, version: str, visit: str) -> Iterator[tuple[Runner, AgentSpec]]:
        """Opened for each version, so that the cache may drop a release once it is done with."""
        folder = self._cache.folder / visit
        folder.mkdir(parents=True, exist_ok=True)
        with self.source.agent_at(version, self.stop) as spec, self._runner.open(folder) as runner:
            yield runner, spec

    def _visit(self, version: str, jobs: list[CellJob]) -> None:
        if self.stop.is_set() or self._is_late():
            raise self._halted()
        visit = f"{version}/{new_run_id(datetime.datetime.now(datetime.UTC))}"

        def keep(trial: Trial) -> None:
            if trial.judged:
                self._cache.add(self._key(trial.case, version), visit, trial)

        try:
            with self.runner_at(version, visit) as (runner, spec):
                for job in jobs:
                    job.cell.spec = spec
                runner.ready(jobs)
                runner.run(jobs, keep, progress=False)
                self.observer.warn(*runner.warnings, *runner.budget.notices())
        except NotJudged as reason:
            for job in jobs:
                job.blocked = reason.error
        except Cancelled:
            raise self._halted() from None
        self._tell_spending(jobs)
        if self.stop.is_set():
            raise self._halted()
        for job in jobs:
            if job.cut_short:
                raise Halted(job.cut_short)
            if job.undecided:
                unknown = TrialError(kind=ErrorKind.NOT_RUN, message="too few trials were judged")
                self._errors[job.cell.id, version] = job.blocked or [unknown, *job.errors][-1]

    def _tell_spending(self, jobs: list[CellJob]) -> None:
        live = [trial for job in jobs if not job.scripted for trial in job.trials]
        self._agent_bills += [bill for trial in live for bill in trial.bills]
        self._judge_bills += [trial.judge for job in jobs for trial in job.trials if trial.judge]
        if parts := bills(self._agent_bills, self._judge_bills, "trial"):
            self.observer.notice(f"Spent so far on {self.agent}: {'; '.join(parts)}")

    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def _halted(self) -> Halted:
        return Halted(OUT_OF_TIME if self._is_late() else INTERRUPTED)

    def _error(self, case: str, version: str) -> TrialError | None:
        return self.jobs[case].blocked or self._errors.get((case, version))

    def _key(self, case: str, version: str) -> str:
        return key_of(self.jobs[case].cell, version, self.suite.config.isolation)

    def _entries(self, case: str, version: str) -> list[CachedTrial]:
        return self._cache.entries(self._key(case, version), live=not self.jobs[case].scripted)
