"""A run from start to report: anew, resumed after a stop, or graded again."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Self

from flipwatch.decide.kind import Cell, Decision, History
from flipwatch.engine.finish import Concluded, conclude, finish
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import plan
from flipwatch.engine.results import result_of_job
from flipwatch.engine.runner import Runner
from flipwatch.engine.store import PlannedCell, Run, history_before
from flipwatch.model.agent import at_version
from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.model.trial import Trial
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite
from flipwatch.suite.fingerprints import experiment_fingerprint, is_fingerprint_of, ungraded
from flipwatch.suite.select import releases_asked, select_cells, unmatched_selectors
from flipwatch.util.files import write_atomically
from flipwatch.util.records import Journal


def start_run(
    suite: Suite, options: RunOptions, out: Path | None = None, *, last: bool = True
) -> Run:
    """A new run's folder. With `last`, it becomes the run that other commands take."""
    options = options.model_copy(update={"releases": releases_asked(suite, options)})
    return Run.create(suite.root, options, out, last=last)


class ActiveRun:
    """A run while this process writes it. A command brings its jobs, and then calls `finish`."""

    def __init__(
        self, suite: Suite, run: Run, *, observer: Observer | None = None, stop: Stop | None = None
    ) -> None:
        self.suite, self.run = suite, run
        self.report = RunReport()
        """A draft, which `finish` completes."""
        self._observer, self._stop = observer, stop
        self._runner: Runner | None = None
        self._began = time.monotonic()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        self._resources.enter_context(self.run.claimed())
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @cached_property
    def history(self) -> History:
        """As it stood when the run began."""
        history, warnings = history_before(self.suite.root, self.run.manifest.id)
        self.report.notices += warnings
        return history

    @property
    def runner(self) -> Runner:
        """For running agents. Asking for it sets up the sandboxes."""
        self._runner = self._runner or self._open_runner(self.run.manifest.options)
        return self._runner

    def run_trials(self, jobs: list[CellJob]) -> None:
        """Of jobs that are `ready`. Each trial is written to the run as it ends."""
        with Journal(self.run.folder / "trials.jsonl") as journal:
            self.runner.run(jobs, journal.append)

    def run_planned(self) -> list[CellJob]:
        """Run whichever trials the run's options call for, and it still lacks."""
        jobs = self.plan()
        restore_progress(self.run, jobs)
        self.runner.ready(jobs)
        refuse_other_versions(self.run, jobs)
        self._save_plan(jobs)
        self.run_trials(jobs)
        files = {job.cell.path for job in jobs}
        self.report.notices += [str(each) for each in self.suite.warnings if each.file in files]
        self.report.notices += unmatched_selectors(self.suite, self.run.manifest.options)
        if not self.history and any(map(_had_history, jobs)):
            notice = "there is no history here, so small changes may take longer to show"
            self.report.notices.append(notice)
        return jobs

    def regrade(self, workers: int | None = None) -> list[CellJob]:
        """The run keeps its id, so its trials replace themselves in the history and count once."""
        self.report = self.run.report.model_copy(update={"notices": []})
        jobs = _with_stored_trials(self.suite, self.run, self.plan())
        options = self.run.manifest.options.model_copy(update={"keep": False, "jobs": workers})
        self._open_runner(options).regrade(jobs)
        _replace_trials(self.run, jobs)
        self._save_plan(jobs)
        self.report.notices.append("these are stored trials, graded again; no agent ran")
        return jobs

    def conclude(self, cell: Cell, result: CellResult, decision: Decision | None) -> Concluded:
        return conclude(cell, result, decision, self.run.manifest.id, self.run.manifest.started)

    def conclude_job(self, job: CellJob, decision: Decision | None) -> Concluded:
        return self.conclude(job.cell, result_of_job(job, decision, self.suite, self.run), decision)

    def conclude_jobs(self, jobs: Iterable[CellJob]) -> list[Concluded]:
        """Each as its kind decides it."""
        return [self.conclude_job(job, job.decide()) for job in jobs]

    def finish(self, cells: Sequence[Concluded]) -> None:
        report = self.report
        if self._runner:
            report.seconds = round(report.seconds + time.monotonic() - self._began, 2)
            report.isolation = self.runner.sandboxes.isolation
            report.cancelled = self.runner.stop.is_set()
            report.notices += [*self.runner.warnings, *self.runner.budget.notices()]
        finish(self.suite, self.run, cells, self.history, report)

    def _open_runner(self, options: RunOptions) -> Runner:
        runner = Runner(self.suite, options, stop=self._stop, observer=self._observer)
        return self._resources.enter_context(runner.open(self.run.folder))

    def plan(self) -> list[CellJob]:
        manifest = self.run.manifest
        return plan(self.suite, manifest.options, self.history, manifest.started.date())

    def _save_plan(self, jobs: list[CellJob]) -> None:
        cells = [describe_job(self.suite, job) for job in jobs]
        self.run.save_manifest(self.run.manifest.model_copy(update={"cells": cells}))


def run_suite(
    suite: Suite,
    options: RunOptions,
    *,
    out: Path | None = None,
    observer: Observer | None = None,
    stop: Stop | None = None,
    last: bool = True,
) -> Run:
    select_cells(suite, options)  # a bad selector must not leave an empty run behind
    run = start_run(suite, options, out, last=last)
    return continue_run(suite, run, observer=observer, stop=stop)


def continue_run(
    suite: Suite, run: Run, *, observer: Observer | None = None, stop: Stop | None = None
) -> Run:
    """Run whichever trials the run still lacks, and write its report."""
    with ActiveRun(suite, run, observer=observer, stop=stop) as active:
        earlier = run.report if (run.folder / "report.json").exists() else RunReport(cancelled=True)
        if earlier.cancelled or earlier.options.budget != run.manifest.options.budget:
            active.report.seconds = earlier.seconds
            active.finish(active.conclude_jobs(_emptying(active.run_planned())))
        else:
            restore_progress(run, active.plan())  # it refuses to speak for a suite that has changed
            notice = "this run had already finished, so nothing ran; these are its results"
            run.report = earlier.model_copy(update={"notices": [*earlier.notices, notice]})
    return run


def regrade(
    suite: Suite, run: Run, *, workers: int | None = None, stop: Stop | None = None
) -> None:
    """Grade a run's stored evidence with today's graders. No agent runs."""
    with ActiveRun(suite, run, stop=stop) as active:
        active.finish(active.conclude_jobs(active.regrade(workers)))


def _emptying(jobs: list[CellJob]) -> Iterator[CellJob]:
    """So that each job's trials can go as its result comes."""
    jobs.reverse()
    while jobs:
        yield jobs.pop()


def _had_history(job: CellJob) -> bool:
    baseline = job.cell.baseline
    return bool(baseline and baseline.run and job.trials and not job.scripted)


def describe_job(suite: Suite, job: CellJob) -> PlannedCell:
    cell = job.cell
    planned = PlannedCell(
        case=cell.id,
        agent=cell.agent,
        fingerprint=cell.fingerprint,
        experiment=experiment_fingerprint(suite, cell.case),
        version=cell.version,
        launch_revision=cell.launch_revision,
        settings=cell.settings,
        subject=cell.subject,
    )
    planned.shrink()
    return planned


def planned_cells(run: Run) -> dict[tuple[str, str], PlannedCell]:
    return {(each.case, each.agent): each for each in run.manifest.cells}


def trials_by_cell(run: Run) -> dict[tuple[str, str], list[Trial]]:
    found = defaultdict(list)
    for trial in {trial.key: trial for trial in run.trials()}.values():
        found[trial.case, trial.agent].append(trial)
    return found


def restore_progress(run: Run, jobs: list[CellJob]) -> None:
    """Give each job the trials that it has finished, and the release that it began on."""
    planned, finished = planned_cells(run), trials_by_cell(run)
    for job in jobs:
        cell = job.cell
        if not (before := planned.get((cell.id, cell.agent))):
            continue
        job.trials = finished.get((cell.id, cell.agent), [])
        same = (cell.settings, cell.subject) == (before.settings, before.subject)
        if job.trials and not (same and cell.is_of(before.fingerprint)):
            raise _changed(f"`{cell.id}` on `{cell.agent}`")
        cell.version = before.version
        if before.version and cell.spec.version:  # `latest` may have moved on
            cell.spec = at_version(cell.spec, before.version)


def refuse_other_versions(run: Run, jobs: list[CellJob]) -> None:
    """An agent that flipwatch does not install may have been upgraded in the meantime."""
    planned = planned_cells(run)
    for job in jobs:
        if job.trials and job.cell.version != planned[job.cell.id, job.cell.agent].version:
            raise _changed(f"the version of `{job.cell.agent}`")


def _changed(what: str) -> UsageError:
    return UsageError(f"{what} has changed since the run began; start a new run")


def _with_stored_trials(suite: Suite, run: Run, jobs: list[CellJob]) -> list[CellJob]:
    """The jobs that the run had, as it left them."""
    if lost := run.lost_trials():
        raise UsageError(replace(lost, message=f"{lost.message}; the report stays as it is"))
    planned, stored = planned_cells(run), trials_by_cell(run)
    jobs = [job for job in jobs if (job.cell.id, job.cell.agent) in planned]
    _refuse_if_cells_are_gone(stored.keys() - {(job.cell.id, job.cell.agent) for job in jobs})
    if not jobs:
        raise UsageError("this run has no trials to grade again")
    causes = {(cell.case, cell.agent): cell for cell in run.report.cells}
    for job in jobs:
        key = (job.cell.id, job.cell.agent)
        if key not in causes:
            cause = f"damaged: it lacks `{key[0]}` on `{key[1]}`, which run.json has"
            raise UsageError(Problem(cause, str(run.folder / "report.json")))
        job.trials = stored.pop(key, [])
        # What kept a cell from running then still holds, and today's credentials do not matter.
        job.blocked = None if job.trials else causes[key].error
        job.skipped = None if job.trials or job.blocked else causes[key].explanation
        _put_back_circumstances(suite, job, planned[key])
    return jobs


def _refuse_if_cells_are_gone(gone: set[tuple[str, str]]) -> None:
    """Their trials would drop out of the run."""
    if gone:
        case, agent = min(gone)
        skill = "; for a skill's run, use `flipwatch skill PATH --regrade RUN`"
        raise UsageError(
            f"`{case}` on `{agent}` is not in the suite{skill * case.startswith('skill/')}"
        )


def _put_back_circumstances(suite: Suite, job: CellJob, then: PlannedCell) -> None:
    cell = job.cell
    if job.trials and not is_fingerprint_of(suite, ungraded(cell.case), then.experiment):
        raise UsageError(
            f"more than the graders of `{cell.id}` has changed since this run, "
            "so its evidence no longer answers the case; run it again"
        )
    cell.version, cell.settings, cell.subject = then.version, then.settings, then.subject
    cell.launch_revision = then.launch_revision


def _replace_trials(run: Run, jobs: list[CellJob]) -> None:
    path = run.folder / "trials.jsonl"
    backups = (run.folder / f"trials.{number}.jsonl" for number in count(1))
    write_atomically(next(each for each in backups if not each.exists()), path.read_bytes())
    lines = (t.model_dump_json(exclude_none=True) + "\n" for job in jobs for t in job.trials)
    write_atomically(path, "".join(lines).encode())
