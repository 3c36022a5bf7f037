"""Bisects the flips of a run, and gathers what shows each culprit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flipwatch.engine.releases.bisect import Search, bisect
from flipwatch.engine.releases.diff import SentRequests, compare
from flipwatch.engine.releases.lab import ReleaseRunner
from flipwatch.engine.releases.recording import Recording, record
from flipwatch.engine.releases.spans import default_old
from flipwatch.model.agent import AgentSpec
from flipwatch.model.bisection import Bisection, CaseBisection
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, NotJudged, UsageError
from flipwatch.model.options import RunOptions
from flipwatch.model.release_diff import ReleaseDiff
from flipwatch.model.report import CellResult, RunReport
from flipwatch.sandbox.sources import source_files


@dataclass
class BisectedFlip:
    """A flipped cell, and all that the search learned of it."""

    cell: CellResult
    found: CaseBisection
    case: Case
    spec: AgentSpec
    diff: ReleaseDiff | None = None
    recordings: dict[str, Recording] = field(default_factory=dict)
    """By version: the last unchanged release, then the changed one. Or empty."""
    files: dict[str, Path] = field(default_factory=dict)
    """What the case brings from the repository, by its path in work/."""


def bisect_flipped(
    report: RunReport,
    options: RunOptions,
    runner_for: Callable[[str, RunOptions], ReleaseRunner],
    on_flip: Callable[[BisectedFlip], None],
) -> list[Bisection]:
    """`on_lead` is called as soon as a cell's search ends, and again once it has recordings."""
    flipped = [cell for cell in report.with_status("flipped") if cell.kind == "rate"]
    results, recordable = [], []
    for agent in dict.fromkeys(cell.agent for cell in flipped):
        cells = {cell.case: cell for cell in flipped if cell.agent == agent}
        try:
            runner = runner_for(
                agent, options.model_copy(update={"cells": [(c, agent) for c in cells]})
            )
        except UsageError as reason:
            left = [_unsearched(cell, "", str(reason)) for cell in cells.values()]
            results.append(Bisection(agent=agent, cases=left))
            continue
        results.append(_bisect_cells(runner, cells, live=options.budget is not None))
        for flip in _bisected_flips(runner, cells, results[-1]):
            on_flip(flip)
            if flip.found.changed_by and flip.case.is_probe and runner.source.package:
                recordable.append((runner, flip))
    for runner, flip in recordable:
        if not runner.stop.is_set() and _add_recordings(runner, flip):
            on_flip(flip)
    return results


def _bisect_cells(runner: ReleaseRunner, cells: dict[str, CellResult], *, live: bool) -> Bisection:
    searches, left = [], []
    for case, cell in cells.items():
        old = cell.baseline.version if cell.baseline else None
        old = old or default_old(runner.suite, case, runner.agent) or ""
        try:
            if why := _reason_to_leave(runner, cell, old, live=live):
                left.append(_unsearched(cell, old, why))
            else:
                searches.append(Search(case, runner.between(old, cell.version)))
        except UsageError as reason:
            left.append(_unsearched(cell, old, str(reason)))
        except NotJudged as reason:
            left.append(_unsearched(cell, old, reason.error.message))
            left[-1].status = "error"
    result = bisect(runner, searches)
    result.cases += left
    return result


def _unsearched(cell: CellResult, old: str, why: str) -> CaseBisection:
    summary, new = f"It was not bisected: {why}.", cell.version or ""
    return CaseBisection(case=cell.case, old=old, new=new, status="skipped", summary=summary)


def _reason_to_leave(
    runner: ReleaseRunner, cell: CellResult, old: str, *, live: bool
) -> str | None:
    job = runner.jobs.get(cell.case)
    if not job or cell.fingerprint not in ("", job.cell.fingerprint):
        return "the case has changed since the run"
    if not (old and cell.version):
        return "no record says which release had the old behaviour"
    if old == cell.version:
        return f"it flipped with no change of release, on {old}"
    if not (job.scripted or live):
        return "a live case costs tokens, so it needs `--budget`"
    return None


def _bisected_flips(
    runner: ReleaseRunner, cells: dict[str, CellResult], result: Bisection
) -> Iterator[BisectedFlip]:
    for found in result.cases:
        if found.status not in ("found", "range", "same"):
            continue
        cell = runner.jobs[found.case].cell
        flip = BisectedFlip(cells[found.case], found, cell.case, cell.spec)
        if found.changed_by and cell.case.is_probe:
            ends = map(found.measured, (found.last_unchanged, found.changed_by))
            with suppress(NotJudged):  # A release may refuse to start, and so send nothing.
                old, new = (SentRequests.of(runner.agent, end, runner.suite.root) for end in ends)
                flip.diff = compare(found.case, old, new)
        yield flip


def _add_recordings(runner: ReleaseRunner, flip: BisectedFlip) -> bool:
    found = flip.found
    try:
        flip.files = {name: path for path, name in source_files(runner.suite.root, flip.case.setup)}
        ends = (str(found.last_unchanged), str(found.changed_by))
        flip.recordings = {version: record(runner, found.case, version) for version in ends}
    except (NotJudged, Cancelled) as reason:
        runner.observer.notice(f"No reproduction of {found.case}: {str(reason) or 'out of time'}")
    return bool(flip.recordings)
