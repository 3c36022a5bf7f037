"""Finishes a run: the one place that stamps proposals, and writes a report and the history."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flipwatch.decide.kind import AgentKind, Cell, Decision, History
from flipwatch.engine.history import append_history
from flipwatch.engine.results import result_of
from flipwatch.engine.store import Run, history_path, state_folder
from flipwatch.model.baseline import KINDS, REMEMBERED_RUNS, Baseline, HistoryEntry
from flipwatch.model.report import CellResult, RunReport
from flipwatch.suite import Suite
from flipwatch.suite.orphans import listed, orphan_notices, rename_notices
from flipwatch.version import VERSION


class Concluded(NamedTuple):
    result: CellResult
    entry: HistoryEntry | None
    """None where the cell was not judged."""
    shown: bool = True


def conclude(
    cell: Cell, result: CellResult, decision: Decision | None, run: str, at: datetime.datetime
) -> Concluded:
    """For a cell of any kind, in the run with that id and start."""
    if result.proposed:
        result.proposed = _stamped(result.proposed, cell, result, run)
    if interim := result.interim:
        interim.kind, interim.run, interim.version = result.kind, run, cell.version
        interim.fingerprint = cell.fingerprint or None
        interim.figures = _mean_figures(result) | interim.figures
    # In the history, the few trials of a cell in error could end a flip that stands.
    if decision is None or (result.status == "error" and decision.status != "error"):
        return Concluded(result, None)
    entry = HistoryEntry(
        run=run,
        at=at,
        case=result.case,
        agent=result.agent,
        fingerprint=result.fingerprint,
        version=result.version,
        status=decision.status,
        verdict=decision.verdict if decision.status == "flipped" else None,
        passed=result.passed,
        trials=result.trials,
        figures=result.mean,
        judge=result.judge and result.judge.divided(result.trials or 1),
        data=decision.remember,
    )
    for record in (result, entry, result.mean, result.total, *result.history):
        record.shrink()
    return Concluded(result, entry, decision.shown)


def conclude_agents(
    results: Sequence[CellResult],
    history: History,
    baselines: Mapping[str, Mapping[str, Baseline]],
    *,
    run: str,
    at: datetime.datetime,
    false_alarms_per_year: float,
) -> Iterator[Concluded]:
    """The cells that sum up a whole agent."""
    for kind in [each for each in KINDS.values() if isinstance(each, AgentKind)]:
        for agent in sorted({each.agent for each in results if each.scope == "case"}):
            name = f"{kind.prefix}{agent}"
            versions = (r.version for r in results if r.agent == agent and r.trials and r.version)
            cell = Cell(
                id=name,
                agent=agent,
                today=at.date(),
                baseline=baselines.get(name, {}).get(agent),
                history=history.get((name, agent), ()),
                false_alarms_per_year=false_alarms_per_year,
                version=max(versions, default=None),
            )
            if decision := kind.decide(cell, results, history):
                yield conclude(cell, result_of(cell, kind, decision), decision, run, at)


def finish(
    suite: Suite, run: Run, cells: Sequence[Concluded], history: History, report: RunReport
) -> None:
    """Complete `report` with these cells and what concerns them together, and save it."""
    manifest, options = run.manifest, run.manifest.options
    report.id, report.started, report.options = manifest.id, manifest.started, options
    report.flipwatch, report.commit = VERSION, report.commit or suite.checkout[1]
    report.changed_settings = list(suite.changed_settings)
    results = [each.result for each in cells]
    report.unwatched = [*orphan_notices(suite), *_unwatched(results, history)]
    notices = [*report.notices, *rename_notices(suite), *report.unwatched]
    report.notices = list(dict.fromkeys(notices))
    if options.fail_on:
        failing = [cell for cell in results if cell.observed == options.fail_on]
        report.gate_failures = [f"{cell.case} on {cell.agent} failed" for cell in failing]
    if not (options.shard or options.controls):  # a shard sees too few cells; `merge` decides
        agents = conclude_agents(
            results,
            history,
            suite.baselines,
            run=manifest.id,
            at=manifest.started,
            false_alarms_per_year=suite.config.false_alarms_per_year,
        )
        cells = [*cells, *agents]
    report.cells = [each.result for each in cells if each.shown]
    # A column that `--model` made is in no suite, and so has no history.
    entries = [
        entry
        for result, entry, _ in (cells if options.writes_history else [])
        if entry and (result.scope == "recorded" or result.agent in suite.agents)
    ]
    run.save_history_entries(entries)
    try:
        if entries:
            state_folder(suite.root)
            append_history(history_path(suite.root), entries)
    except OSError as error:
        report.notices.append(f"cannot add this run to the history: {error.strerror}")
    run.save_report(report)


def _unwatched(results: Sequence[CellResult], history: History) -> Iterator[str]:
    """The cells that could not flip tonight, though they could before."""
    lost = []
    for cell in (each for each in results if not each.is_fact):
        name, verdict = f"`{cell.case}` on `{cell.agent}`", cell.verdict or cell.observed
        if cell.status == "edited" and cell.is_regression:
            yield f"{name} was edited, and got worse: {cell.expected} → {verdict}"
        if cell.status == "new" and not cell.baseline:
            runs = history.get((cell.case, cell.agent), ())
            if any(each.status in ("same", "flipped") for each in runs[-REMEMBERED_RUNS:]):
                lost.append(name)
    if lost:
        yield f"nothing is expected of {listed(lost)} any more: its baseline has gone"


def _stamped(proposed: Baseline, cell: Cell, result: CellResult, run_id: str) -> Baseline:
    """A kind's proposal, with the circumstances that it was measured in."""
    circumstances = {
        "version": cell.version,
        "launch_revision": cell.launch_revision,
        "subject": cell.subject,
    }
    if result.is_fact:
        return proposed.model_copy(update=circumstances)
    return proposed.model_copy(
        update={
            **circumstances,
            "since": proposed.since or result.since or cell.today,
            "fingerprint": cell.fingerprint or None,
            "run": run_id,
            "model": result.model,
            "settings": cell.settings,
            "figures": _mean_figures(result) | proposed.figures,
        }
    )


def _mean_figures(result: CellResult) -> dict[str, float]:
    # A probe's tokens are its script's, and would only pass for a measurement.
    means = result.mean.model_dump(include={"turns", "seconds"} if result.probe else None)
    return {name: _short(value) for name, value in means.items() if value is not None}


def _short(value: float) -> float:
    return round(value) if value >= 1000 or value == int(value) else float(f"{value:.3g}")
