"""Grades a run's stored evidence with today's graders. No agent runs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

from flipwatch.engine.finish import finish, history_before
from flipwatch.engine.job import CellJob
from flipwatch.engine.manifest import describe_job, planned_cells, trials_by_cell
from flipwatch.engine.plan import plan
from flipwatch.engine.scheduler import default_jobs
from flipwatch.engine.store import PlannedCell, Run
from flipwatch.engine.workbench import Runner
from flipwatch.model.errors import UsageError
from flipwatch.sandbox import Stop
from flipwatch.sandbox.atomic import write_atomically
from flipwatch.suite import Suite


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
