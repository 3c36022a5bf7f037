"""A run from start to report: anew, resumed after a stop, or graded again."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from flipwatch.engine.finish import finish, history_before
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import plan
from flipwatch.engine.runner import Runner
from flipwatch.engine.scheduler import Scheduler, default_jobs
from flipwatch.engine.store import PlannedCell, Run
from flipwatch.model.agent import at_version
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunOptions, RunReport
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite, fingerprint
from flipwatch.suite.select import releases_asked, select_cells
from flipwatch.util.files import write_atomically
from flipwatch.util.records import Journal


def run_suite(
    suite: Suite,
    options: RunOptions,
    *,
    out: Path | None = None,
    observer: Observer | None = None,
    stop: Stop | None = None,
    last: bool = True,
) -> Run:
    """Run the selected cells. With `last`, this becomes the run that other commands take."""
    select_cells(suite, options)  # a bad selector must not leave an empty run behind
    options = options.model_copy(update={"releases": releases_asked(suite, options)})
    run = Run.create(suite.root, options, out, last=last)
    return continue_run(suite, run, observer=observer, stop=stop)


def continue_run(
    suite: Suite, run: Run, *, observer: Observer | None = None, stop: Stop | None = None
) -> Run:
    """Run whichever trials the run still lacks, and write its report."""
    began = time.monotonic()
    observer, stop = observer or Observer(), stop or Stop()
    manifest, options = run.manifest, run.manifest.options
    with run.claimed():
        history, notices = history_before(suite, manifest.id)
        jobs = plan(suite, options, history, manifest.started.date())
        restore_progress(run, jobs)
        earlier = run.report if (run.folder / "report.json").exists() else RunReport(cancelled=True)
        if not earlier.cancelled and earlier.options.budget == options.budget:
            notice = "this run had already finished, so nothing ran; these are its results"
            run.report = earlier.model_copy(update={"notices": [*earlier.notices, notice]})
            return run
        with Runner(
            suite,
            run.folder,
            stop,
            options=options,
            observer=observer,
        ) as runner:
            runner.ready(jobs)
            refuse_other_versions(run, jobs)
            cells = [describe_job(suite, job) for job in jobs]
            run.save_manifest(manifest.model_copy(update={"cells": cells}))
            run_jobs(runner, jobs, run, observer)
        report = RunReport(
            seconds=round(earlier.seconds + time.monotonic() - began, 2),
            isolation=runner.sandboxes.isolation,
            cancelled=stop.is_set(),
            notices=[*notices, *filter(None, [runner.sandboxes.notice])],
        )
        finish(suite, run, jobs, history, report)
    return run


def run_jobs(runner: Runner, jobs: list[CellJob], run: Run, observer: Observer) -> None:
    """Run jobs that `bench` has made ready, and write each trial to the run as it ends."""
    options = run.manifest.options
    observer.run_started(jobs)
    with Journal(run.folder / "trials.jsonl") as journal:

        def run_trial(job: CellJob, key: TrialKey, on_rate_limit: Callable[[], None]) -> Trial:
            trial = runner.run_trial(job, key, on_rate_limit)
            journal.append(trial)
            return trial

        scheduler = Scheduler(
            run_trial, runner.stop, workers=options.jobs, budget=options.budget, observer=observer
        )
        scheduler.run(jobs)


def describe_job(suite: Suite, job: CellJob) -> PlannedCell:
    cell = job.cell
    ungraded = cell.case.model_copy(update={"graders": [], "ends": None})
    return PlannedCell(
        case=cell.id,
        agent=cell.agent,
        fingerprint=cell.fingerprint,
        experiment=fingerprint(suite, ungraded),
        version=cell.version,
        settings=cell.settings,
        subject=cell.subject,
    )


def planned_cells(run: Run) -> dict[tuple[str, str], PlannedCell]:
    return {(each.case, each.agent): each for each in run.manifest.cells}


def trials_by_cell(run: Run) -> dict[tuple[str, str], list[Trial]]:
    found = defaultdict(list)
    for trial in run.trials():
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
        now = (cell.fingerprint, cell.settings, cell.subject)
        if job.trials and now != (before.fingerprint, before.settings, before.subject):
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


def regrade(suite: Suite, run: Run, *, workers: int | None = None, stop: Stop | None = None) -> Run:
    """The run keeps its id, so its trials replace themselves in the history and count once."""
    earlier, manifest = run.report, run.manifest
    with run.claimed():
        history, notices = history_before(suite, manifest.id)
        planned, stored = planned_cells(run), trials_by_cell(run)
        jobs = plan(suite, manifest.options, history, manifest.started.date())
        jobs = [job for job in jobs if (job.cell.id, job.cell.agent) in planned]
        _refuse_if_cells_are_gone(stored.keys() - {(job.cell.id, job.cell.agent) for job in jobs})
        if not jobs:
            raise UsageError("this run has no trials to grade again")
        causes = {(cell.case, cell.agent): cell for cell in earlier.cells}
        for job in jobs:
            key = (job.cell.id, job.cell.agent)
            job.trials = stored.pop(key, [])
            # What kept a cell from running then still holds, and today's credentials do not matter.
            job.blocked = None if job.trials else causes[key].error
            job.skipped = None if job.trials or job.blocked else causes[key].explanation
            _put_back_circumstances(suite, job, planned[key])
        options = manifest.options.model_copy(update={"keep": False})
        with (
            Runner(suite, run.folder, stop or Stop(), options=options) as runner,
            ThreadPoolExecutor(workers or default_jobs()) as pool,
        ):
            regraded = [pool.map(partial(runner.regrade, job), job.trials) for job in jobs]
            for job, trials in zip(jobs, regraded, strict=True):
                job.trials = list(trials)
        _replace_trials(run, jobs)
        cells = [describe_job(suite, job) for job in jobs]
        run.save_manifest(manifest.model_copy(update={"cells": cells}))
        notices.append("these are stored trials, graded again; no agent ran")
        finish(suite, run, jobs, history, earlier.model_copy(update={"notices": notices}))
    return run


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
    if job.trials and describe_job(suite, job).experiment != then.experiment:
        raise UsageError(
            f"more than the graders of `{cell.id}` has changed since this run, "
            "so its evidence no longer answers the case; run it again"
        )
    cell.version, cell.settings, cell.subject = then.version, then.settings, then.subject


def _replace_trials(run: Run, jobs: list[CellJob]) -> None:
    path = run.folder / "trials.jsonl"
    backups = (run.folder / f"trials.{number}.jsonl" for number in count(1))
    write_atomically(next(each for each in backups if not each.exists()), path.read_bytes())
    lines = (t.model_dump_json(exclude_none=True) + "\n" for job in jobs for t in job.trials)
    write_atomically(path, "".join(lines).encode())
