"""Finds the flips that still stand, for `run --flipped`."""

from contextlib import suppress

from flipwatch.engine.finish import history_before
from flipwatch.engine.store import open_run
from flipwatch.model.errors import UsageError
from flipwatch.suite import Suite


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
        baseline = suite.baselines.get(case, {}).get(agent)
        if status == "flipped" and not (baseline and baseline.run and baseline.run >= run):
            whole_agent = case == f"agent/{agent}"
            cells += [(each, agent) for each in (suite.cases if whole_agent else [case])]
    return cells
