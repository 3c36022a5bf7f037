"""Turns decided cells into a run's report and history."""

import shlex
from contextlib import suppress

from flipwatch.decide.kind import History
from flipwatch.decide.kinds.agent import decide_agents
from flipwatch.engine.history import append_history, read_history
from flipwatch.engine.job import CellJob
from flipwatch.engine.results import conclude
from flipwatch.engine.store import Run, history_path, open_run, state_folder
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunReport
from flipwatch.suite import Suite
from flipwatch.suite.select import unmatched_selectors
from flipwatch.util.git import git
from flipwatch.version import VERSION


def history_before(suite: Suite, run_id: str | None = None) -> tuple[History, list[str]]:
    """The history as it stood when a run began, and any warnings about it."""
    path = history_path(suite.root)
    history, warnings = read_history(path)
    for key, entries in history.items():
        end = len(entries)
        while run_id and end and entries[end - 1].run >= run_id:
            end -= 1
        history[key] = entries[:end]
    return history, [warning.replace(f"{suite.root}/", "") for warning in warnings]


def finish(
    suite: Suite, run: Run, jobs: list[CellJob], history: History, report: RunReport
) -> None:
    """Decide each job, fill in `report`, and save it."""
    decided = [conclude(job, run) for job in jobs]
    report.cells = [result for result, _ in decided]
    folder, commit = _place_in_repository(suite)
    report.commit = report.commit or commit
    for cell in report.cells if folder else []:  # whoever reads an issue starts at the top
        cell.reproduce += f" --suite {shlex.quote(folder)}"
    report.notices += unmatched_selectors(suite, run.manifest.options)
    if not history and any(_had_history(job) for job in jobs):
        report.notices.append("there is no history here, so small changes may take longer to show")
    save(suite, run, report, [entry for _, entry in decided if entry], history)


def save(
    suite: Suite, run: Run, report: RunReport, entries: list[HistoryEntry], history: History
) -> None:
    """Add what concerns the cells together, then write the report and the history."""
    manifest, options = run.manifest, run.manifest.options
    report.id, report.started, report.options = manifest.id, manifest.started, options
    report.flipwatch = VERSION
    if options.fail_on:
        failing = [cell for cell in report.cells if cell.observed == options.fail_on]
        report.gate_failures = [f"{cell.case} on {cell.agent} failed" for cell in failing]
    if not (options.shard or options.controls):  # a shard sees too few cells; `merge` decides
        for result, entry in decide_agents(
            report.cells,
            entries,
            history,
            suite.baselines,
            run=manifest.id,
            at=manifest.started,
            false_alarms_per_year=suite.config.false_alarms_per_year,
        ):
            report.cells += [result] if result else []
            entries = [*entries, entry]
    kept = [e for e in entries if e.agent in suite.agents] if options.writes_history else []
    run.save_history_entries(kept)
    try:
        if kept:
            state_folder(suite.root)
            append_history(history_path(suite.root), kept)
    except OSError as error:
        report.notices.append(f"cannot add this run to the history: {error.strerror}")
    run.save_report(report)


def _had_history(job: CellJob) -> bool:
    baseline = job.cell.baseline
    return bool(baseline and baseline.run and job.trials and not job.scripted)


def _place_in_repository(suite: Suite) -> tuple[str, str | None]:
    """The suite's folder from the top of its repository, and the commit."""
    asked = ("--show-prefix", "--verify", "--quiet", "HEAD")
    folder, _, commit = git("rev-parse", *asked, cwd=suite.root, check=False).rpartition("\n")
    return folder.rstrip("/"), commit or None


def flipped_cells(suite: Suite) -> list[tuple[str, str]]:
    """The cells that were flipped when last judged, and have not been accepted since."""
    history, _ = history_before(suite)
    latest = {key: (runs[-1].run, runs[-1].status) for key, runs in history.items() if runs}
    # The last run may be one that writes no history.
    with suppress(UsageError):
        report = open_run(suite.root).report
        for cell in report.with_status("flipped"):
            key = (cell.case, cell.agent)
            latest[key] = max(latest.get(key, ("", "")), (report.id, cell.status))
    cells = []
    for (case, agent), (run, status) in latest.items():
        baseline = suite.baseline(case, agent)
        if status == "flipped" and not (baseline and baseline.run and baseline.run >= run):
            whole_agent = case == f"agent/{agent}"
            cells += [(each, agent) for each in (suite.cases if whole_agent else [case])]
    return [cell for cell in cells if suite.has_cell(*cell)]
