"""A run from start to report, and going on with one that was cut off."""

import time
from collections.abc import Callable
from pathlib import Path

from flipwatch.engine.finish import finish, history_before
from flipwatch.engine.job import CellJob
from flipwatch.engine.manifest import describe_job, refuse_other_versions, restore_progress
from flipwatch.engine.observer import Observer
from flipwatch.engine.plan import plan
from flipwatch.engine.records import Journal
from flipwatch.engine.scheduler import Scheduler
from flipwatch.engine.select import select_cells
from flipwatch.engine.store import Run
from flipwatch.engine.workbench import Runner
from flipwatch.model.options import RunOptions
from flipwatch.model.report import RunReport
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite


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
