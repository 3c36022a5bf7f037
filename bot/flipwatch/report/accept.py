"""Write what a run proposes to the baselines, the README tables and the badge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flipwatch.decide.change import BASELINE_TRIALS
from flipwatch.decide.kind import CellKey
from flipwatch.engine.store import history_before
from flipwatch.model.baseline import KINDS, Baseline, HistoryEntry, Interim, kind_of_id
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult
from flipwatch.report.tables import survey
from flipwatch.suite import Suite
from flipwatch.suite.baseline_edit import measurement, replacing
from flipwatch.suite.baselines import (
    INTERIMS,
    baseline_stamps,
    by_case,
    interims_file,
    prepare_baselines,
    read_baselines,
    read_interims,
)
from flipwatch.suite.fingerprints import is_fingerprint_of
from flipwatch.suite.orphans import adopt_baselines
from flipwatch.util.files import editing, replace_files


@dataclass
class Accepted:
    cells: list[CellResult] = field(default_factory=list)
    """Those whose baseline changed."""
    unchanged: list[CellResult] = field(default_factory=list)
    """Those whose proposal was the baseline already."""
    short: list[CellResult] = field(default_factory=list)
    """Those with too few trials for a verdict. Each `needs` so many more."""
    interim: list[CellResult] = field(default_factory=list)
    """Those with no verdict yet, whose trials so far the tables now show."""
    refused: list[tuple[CellResult, str]] = field(default_factory=list)
    moved: dict[CellKey, CellKey] = field(default_factory=dict)
    """For a renamed cell, the names that its baseline had."""
    files: list[Path] = field(default_factory=list)


def accept(
    suite: Suite, cells: Iterable[CellResult], only: Collection[str] = (), run: str | None = None
) -> Accepted:
    """Record each cell's proposal; with `only`, just those with one of these statuses.

    `run` is the id of the cells' run, which a fact does not know.
    """
    with editing(suite.root):
        accepted, contents = prepare(suite, cells, only, run)
        replace_files(contents)
    return accepted


def prepare(
    suite: Suite, cells: Iterable[CellResult], only: Collection[str] = (), run: str | None = None
) -> tuple[Accepted, dict[Path, bytes | None]]:
    """What `accept` would do, and the new content of each file. Nothing is written."""
    suite = _with_current_baselines(suite)
    accepted = Accepted()
    changes: dict[tuple[str, str], Baseline] = {}
    history, _ = history_before(suite.root)
    cells = [cell for cell in cells if not only or cell.status in only]
    for cell in cells:
        if cell.status in ("error", "skipped"):
            continue
        if cell.needs:
            accepted.short.append(cell)
        elif cell.proposed is None:
            continue
        elif reason := _refusal(suite, (cell.case, cell.agent), cell.proposed, cell.fingerprint):
            accepted.refused.append((cell, reason))
        else:
            old = suite.baseline(cell.case, cell.agent)
            if old and measurement(old) == measurement(cell.proposed):
                accepted.unchanged.append(cell)
            elif old and _is_later(old, cell.proposed):
                accepted.refused.append((cell, "its baseline is newer than this run; run it again"))
            elif _is_overtaken(cell, history.get((cell.case, cell.agent), ()), run):
                accepted.refused.append((cell, "it has recovered or changed since this run"))
            else:
                accepted.cells.append(cell)
                changes[cell.case, cell.agent] = replacing(old, cell.proposed)
    # A file moves as one, whichever of its cells was chosen.
    moving = {cell.case for cell in cells if (cell.case, cell.agent) in suite.renamed}
    accepted.moved = {new: old for new, old in suite.renamed.items() if new[0] in moving}
    contents = prepare_baselines(suite.root, changes, accepted.moved, suite.baselines)
    stored = read_interims(suite.root)
    current = {key: it for key, it in stored.items() if not _refusal(suite, key, it)}
    fresh = _fresh_interims(suite, cells, current)
    tables = survey(suite.with_baselines(changes), current | fresh)
    # Only what a table shows is kept, so an interim goes when its cell gets a baseline.
    if tables.shown != stored:
        contents[suite.root / INTERIMS] = interims_file(tables.shown)
    noted = fresh.keys() & tables.shown.keys()
    accepted.interim = [cell for cell in cells if (cell.case, cell.agent) in noted]
    contents |= tables.files
    accepted.files = list(contents)
    return accepted, contents


def _fresh_interims(
    suite: Suite, cells: list[CellResult], stored: dict[CellKey, Interim]
) -> dict[CellKey, Interim]:
    """Those that tell more than the stored ones. Another run with the same counts does not."""
    fresh = {}
    for cell in cells:
        key = cell.case, cell.agent
        new, old = cell.interim, stored.get(key)
        if new is None or cell.status in ("error", "skipped"):
            continue
        if _refusal(suite, key, new, cell.fingerprint):
            continue
        told = {"passed", "trials", "version", "fingerprint"}
        same = old and old.model_dump(include=told) == new.model_dump(include=told)
        if not (same or (old and old.run > new.run)):
            fresh[key] = new
    return fresh


def _is_later(old: Baseline, proposed: Baseline) -> bool:
    """It comes from a later run, or from this one and a person has edited it since."""
    if not old.run or not proposed.run:
        return False
    regraded = old.fingerprint != proposed.fingerprint
    return old.run > proposed.run or (old.run == proposed.run and not regraded)


def _is_overtaken(cell: CellResult, history: Sequence[HistoryEntry], run: str | None) -> bool:
    """A later run has shown that the cell no longer does what this one proposes."""
    proposed = cell.proposed
    if not proposed or not (run := run or proposed.run):
        return False
    entries = [each for each in history if each.fingerprint == cell.fingerprint]
    later = [each for each in entries if each.run > run and each.status != "suspect"]
    # An experiment, as with another release, is in no history, and the usual runs do not answer it.
    if not later or (later[-1].version != cell.version and all(e.run != run for e in entries)):
        return False
    last = later[-1]
    if KINDS[cell.kind].counts_passes and proposed.expected != cell.expected:
        seen = {0: "fail", last.trials: "pass"}.get(last.passed)
        if seen == proposed.expected:
            return False
        if seen and last.trials >= min(proposed.trials, BASELINE_TRIALS):
            return True
    if last.status == "flipped":
        return cell.status == "flipped" and last.verdict not in (None, cell.verdict)
    return cell.status == "flipped" and last.status == "same"


def _with_current_baselines(suite: Suite) -> Suite:
    """Another `accept` may have written some since the suite was loaded."""
    if suite.baselines_as_read == (baseline_stamps(suite.root), suite.baselines):
        return suite
    files = read_baselines(suite.root)
    if problems := [problem for file in files for problem in file.document.problems]:
        raise UsageError(*problems)
    return adopt_baselines(replace(suite, baselines=by_case(files)))


def _refusal(
    suite: Suite, key: CellKey, proposed: Baseline | Interim, fingerprint: str = ""
) -> str | None:
    name, agent = key
    owner = kind_of_id(name)
    scope = owner.scope if owner and owner.name == proposed.kind else "case"
    if scope == "recorded":  # it has neither a case nor a column
        return None
    if agent not in suite.agents:
        return f"`{agent}` is not a column of the suite; add it to flipwatch.yaml first"
    if scope == "agent":
        return None
    case = suite.cases.get(name)
    if case is None:
        return "the suite has no such case now"
    if agent not in suite.agents_for(case):
        return f"the case does not run on `{agent}` now"
    current = case.for_cli(suite.agents[agent].cli)
    if not is_fingerprint_of(suite, current, proposed.fingerprint or fingerprint):
        return "the case was edited after this run; run it again"
    return None
