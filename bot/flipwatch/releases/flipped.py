"""Bisects the flips of a run, and puts each culprit in its report."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flipwatch.model.agent import AgentSpec
from flipwatch.model.baseline import KINDS
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, NotJudged, UsageError
from flipwatch.model.report import CellResult, Culprit, RunOptions, RunReport
from flipwatch.releases.bisect import Bisection, CaseBisection, Search, bisect, default_old
from flipwatch.releases.diff import ReleaseDiff, SentRequests, compare
from flipwatch.releases.output import excerpt
from flipwatch.releases.reproduction import Recording, record, reproduction
from flipwatch.releases.runner import ReleaseRunner
from flipwatch.report.formats import write_markdown
from flipwatch.report.templates import Templates
from flipwatch.sandbox.build import source_files
from flipwatch.util.files import write_atomically

if TYPE_CHECKING:
    from flipwatch.engine.store import Run
    from flipwatch.suite import Suite


# An issue shows no more of a script than this, and part of one would not run.
LONGEST_REPRODUCTION = 16_000
# One line, long enough to mean something, and no regular expression.
_CLUE = re.compile(r"[^\n|\\*]{5,}")
_GRADER_WORDS = {"child", "system", "tools", "shell", "write"}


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
    """`on_flip` is called as soon as a cell's search ends, and again once it has recordings."""
    flipped = [
        cell
        for cell in report.with_status("flipped")
        if KINDS[cell.kind].counts_passes or cell.is_fact
    ]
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
            is_a_script = flip.case.is_probe and not flip.cell.is_fact
            if flip.found.changed_by and is_a_script and runner.source.package:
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
    if not job or (cell.fingerprint and not job.cell.is_of(cell.fingerprint)):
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


def save_culprit(run: "Run", suite: "Suite", flip: "BisectedFlip") -> None:
    """Put what was found in report.json and report.md. `lead.cell` is one of the report's own."""
    cell, found = flip.cell, flip.found
    if cell.culprit and cell.culprit.first_changed and not flip.recordings:
        return  # An earlier search learned at least as much.
    if found.last_unchanged:
        cell.culprit = Culprit(
            last_unchanged=found.last_unchanged,
            first_changed=found.first_changed,
            summary=found.summary,
            diff=excerpt(flip.diff, clues(flip.case)) if flip.diff else "",
            pin="" if flip.spec.build else f"version: {found.last_unchanged}",
            reproduction=_save_reproduction(run, suite, flip) if flip.recordings else "",
        )
    elif found.summary not in cell.changes:
        cell.changes.append(found.summary)
    run.save_report(run.report)
    write_markdown(run, suite)


def _save_reproduction(run: "Run", suite: "Suite", flip: "BisectedFlip") -> str:
    script = reproduction(flip, clues(flip.case), Templates.of(suite))
    name = "reproductions/" + re.sub(r"[^\w.+-]", "_", f"{flip.cell.case}-{flip.cell.agent}.sh")
    write_atomically(run.folder / name, script.encode())
    if len(script) > LONGEST_REPRODUCTION:
        return f"# The script is too long to show here. It is {name} in the run's folder."
    return script


def clues(case: Case) -> list[str]:
    """The texts that the case's graders look for."""
    found = (text.strip() for entry in case.graders for text in _texts(entry))
    usable = (text for text in found if _CLUE.fullmatch(text))
    return [text for text in dict.fromkeys(usable) if text not in _GRADER_WORDS]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key not in ("label", "run")])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
