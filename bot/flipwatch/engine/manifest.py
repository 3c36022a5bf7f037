"""Keeps a run's later trials comparable with its earlier ones."""

from collections import defaultdict

from flipwatch.engine.job import CellJob
from flipwatch.engine.select import at_version
from flipwatch.engine.store import PlannedCell, Run
from flipwatch.model.errors import UsageError
from flipwatch.model.trial import Trial
from flipwatch.suite import Suite, fingerprint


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
