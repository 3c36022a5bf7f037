"""Write what a run proposes to the baselines, the README tables and the badge."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from flipwatch.model.baseline import Baseline, kind_of_id
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult
from flipwatch.report.tables import stale_files
from flipwatch.suite import Suite, fingerprint
from flipwatch.suite.baseline_edit import measurement, replacing
from flipwatch.suite.baselines import by_case, prepare_baselines, read_baselines
from flipwatch.util.files import editing, replace_files


@dataclass
class Accepted:
    cells: list[CellResult] = field(default_factory=list)
    """Those whose baseline changed."""
    unchanged: list[CellResult] = field(default_factory=list)
    """Those whose proposal was the baseline already."""
    short: list[CellResult] = field(default_factory=list)
    """Those with too few trials for a verdict. Each `needs` so many more."""
    refused: list[tuple[CellResult, str]] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


def accept(suite: Suite, cells: Iterable[CellResult], only: Collection[str] = ()) -> Accepted:
    """Record each cell's proposal; with `only`, just those with one of these statuses."""
    with editing(suite.root):
        accepted, contents = prepare(suite, cells, only)
        replace_files(contents)
    return accepted


def prepare(
    suite: Suite, cells: Iterable[CellResult], only: Collection[str] = ()
) -> tuple[Accepted, dict[Path, bytes]]:
    """What `accept` would do, and the new content of each file. Nothing is written."""
    suite = _with_current_baselines(suite)
    accepted = Accepted()
    changes: dict[tuple[str, str], Baseline] = {}
    for cell in cells:
        if cell.status in ("error", "skipped") or (only and cell.status not in only):
            continue
        if cell.needs:
            accepted.short.append(cell)
        elif cell.proposed is None:
            continue
        elif reason := _refusal(suite, cell, cell.proposed):
            accepted.refused.append((cell, reason))
        else:
            old = suite.baseline(cell.case, cell.agent)
            if old and measurement(old) == measurement(cell.proposed):
                accepted.unchanged.append(cell)
            elif old and _is_later(old, cell.proposed):
                accepted.refused.append((cell, "its baseline is newer than this run; run it again"))
            else:
                accepted.cells.append(cell)
                changes[cell.case, cell.agent] = replacing(old, cell.proposed)
    contents = prepare_baselines(suite.root, changes) | stale_files(suite.with_baselines(changes))
    accepted.files = list(contents)
    return accepted, contents


def _is_later(old: Baseline, proposed: Baseline) -> bool:
    """It comes from a later run, or from this one and a person has edited it since."""
    if not old.run or not proposed.run:
        return False
    regraded = old.fingerprint != proposed.fingerprint
    return old.run > proposed.run or (old.run == proposed.run and not regraded)


def _with_current_baselines(suite: Suite) -> Suite:
    """Another `accept` may have written some since the suite was loaded."""
    files = read_baselines(suite.root)
    if problems := [problem for file in files for problem in file.document.problems]:
        raise UsageError(*problems)
    return replace(suite, baselines=by_case(files))


def _refusal(suite: Suite, cell: CellResult, proposed: Baseline) -> str | None:
    owner = kind_of_id(cell.case)
    scope = owner.scope if owner and owner.name == proposed.kind else "case"
    if scope == "recorded":  # it has neither a case nor a column
        return None
    if cell.agent not in suite.agents:
        return f"`{cell.agent}` is not a column of the suite; add it to flipwatch.yaml first"
    if scope == "agent":
        return None
    case = suite.cases.get(cell.case)
    if case is None:
        return "the suite has no such case now"
    if cell.agent not in suite.agents_for(case):
        return f"the case does not run on `{cell.agent}` now"
    current = fingerprint(suite, case.for_cli(suite.agents[cell.agent].cli))
    if current != (proposed.fingerprint or cell.fingerprint):
        return "the case was edited after this run; run it again"
    return None
