"""Joins the shards of a run."""

import shutil
from pathlib import Path

from flipwatch.engine.finish import Concluded
from flipwatch.engine.plan import plan
from flipwatch.engine.run import ActiveRun
from flipwatch.engine.store import Run, history_before
from flipwatch.model.errors import ErrorKind, Problem, TrialError, UsageError
from flipwatch.model.report import RunReport
from flipwatch.suite import Suite
from flipwatch.util.records import Journal

# A runner may set these for itself without running other cells.
_LOCAL_OPTIONS = {"shard", "jobs", "keep", "trusted_config"}


def find_shards(folders: list[Path]) -> tuple[list[Run], list[str]]:
    """The finished runs in or just below these folders, and a notice for each with none."""
    shards: dict[Path, Run] = {}
    notices = []
    for folder in folders:
        reports = [*folder.glob("report.json")] or sorted(folder.glob("*/report.json"))
        shards |= {path.resolve(): Run(path.resolve().parent) for path in reports}
        if not reports:
            notices.append(f"{folder} holds no finished run")
    return list(shards.values()), notices


def merge(suite: Suite, folders: list[Path], out: Path | None = None) -> Run:
    found, notices = find_shards(folders)
    shards = _by_number(
        [run for run in found if not (out and run.folder == out.resolve())], notices
    )
    reports = [shard.report for shard in shards.values()]
    options = reports[0].options
    total = options.shard[1] if options.shard else 1
    missing = [number for number in range(1, total + 1) if number not in shards]
    whole = options.model_copy(update={"shard": None})
    # The same shards always give the same id, so that merging them twice counts them once.
    last = max(shards.values(), key=lambda shard: shard.manifest.id).manifest
    merged = Run.create(suite.root, whole, out)
    cells = [cell for shard in shards.values() for cell in shard.manifest.cells]
    merged.save_manifest(last.model_copy(update={"options": whole, "cells": cells}))
    with ActiveRun(suite, merged) as active:
        _copy_trials(list(shards.values()), merged)
        active.history, _ = history_before(suite.root, min(each.id for each in reports))
        active.report = RunReport(
            seconds=max(each.seconds for each in reports),
            commit=reports[0].commit,
            isolation="bwrap" if all(each.isolation == "bwrap" for each in reports) else "none",
            cancelled=any(each.cancelled for each in reports),
            notices=list(dict.fromkeys([*notices, *(n for each in reports for n in each.notices)])),
        )
        active.report.notices += [f"shard {number}/{total} is missing" for number in missing]
        active.finish(_all_cells(active, list(shards.values()), total))
    return merged


def _by_number(runs: list[Run], notices: list[str]) -> dict[int, Run]:
    if not runs:
        raise UsageError(*notices or ["there are no shards to merge"])
    shards: dict[int, Run] = {}
    for run in runs:
        if not (shard := run.report.options.shard):
            raise UsageError(Problem("this run was not made with `--shard`", str(run.folder)))
        if _origin(run.report) != _origin(runs[0].report):
            cause = f"its commit or options differ from those of {runs[0].folder}"
            raise UsageError(Problem(cause, str(run.folder)))
        if shards.setdefault(shard[0], run).report.id != run.report.id:
            cause = f"shard {shard[0]}/{shard[1]} is also in {shards[shard[0]].folder}"
            raise UsageError(Problem(cause, str(run.folder)))
    return dict(sorted(shards.items()))


def _origin(report: RunReport) -> object:
    total = report.options.shard and report.options.shard[1]
    return report.commit, total, report.options.model_dump(exclude=_LOCAL_OPTIONS)


def _all_cells(merged: ActiveRun, shards: list[Run], total: int) -> list[Concluded]:
    """In the suite's order, with an error for each cell that no shard has."""
    entries = {(e.case, e.agent): e for shard in shards for e in shard.history_entries()}
    results = {(c.case, c.agent): c for shard in shards for c in shard.report.cells}
    found = {key: Concluded(result, entries.get(key)) for key, result in results.items()}
    cells = []
    for position, job in enumerate(plan(merged.suite, merged.run.manifest.options)):
        if not (cell := found.pop((job.cell.id, job.cell.agent), None)):
            cause = f"shard {position % total + 1}/{total} has no result for it"
            job.skipped, job.blocked = None, TrialError(kind=ErrorKind.NOT_RUN, message=cause)
            cell = merged.conclude_job(job, None)
        cells.append(cell)
    return [*cells, *found.values()]


def _copy_trials(shards: list[Run], merged: Run) -> None:
    with Journal(merged.folder / "trials.jsonl") as journal:
        for shard in shards:
            for trial in shard.trials():
                journal.append(trial)
            if (evidence := shard.folder / "evidence").is_dir():
                shutil.copytree(
                    evidence, merged.folder / "evidence", symlinks=True, dirs_exist_ok=True
                )
