"""flipwatch show"""

from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.engine.store import open_run
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.model.report import CellResult
from flipwatch.model.trial import Trial
from flipwatch.report.summary import STATUS_ORDER
from flipwatch.report.terminal import print_cell, print_trial


def command(
    case: Annotated[
        str | None, typer.Argument(metavar="[CASE]", help="By default, the gravest cell.")
    ] = None,
    agent_argument: Annotated[str | None, typer.Argument(metavar="[AGENT]", hidden=True)] = None,
    case_option: Annotated[str | None, typer.Option("--case", hidden=True)] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The cell's agent.")] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="By default, the one that shows the status.")
    ] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The trial's variant.")
    ] = None,
    run_ref: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="By default, the last run.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing.")] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Show one cell's evidence: grades, transcript, requests and changed files."""

    run = open_run(common.suite_root(suite_path), run_ref)
    cell = _find_cell(run.report.cells, case or case_option, agent or agent_argument)
    trials = [each for each in run.trials() if (each.case, each.agent) == (cell.case, cell.agent)]
    trials.sort(key=lambda each: each.key)
    if len(trials) < cell.trials + cell.errors and (lost := run.lost_trials()):
        common.note(f"warning: {lost}")
    evidence = None
    if chosen := _find_trial(cell, trials, trial, variant):
        evidence, damage = run.evidence_or_damage(chosen)
        chosen = chosen.noting(damage).with_usage_of(evidence)
    if as_json:
        common.print_json({"cell": cell, "trials": trials, "trial": chosen, "evidence": evidence})
        return
    print_cell(cell.model_copy(update={"exhibit": None}))
    if len(trials) > 1:
        common.say(f"  trials: {' '.join(each.outcome for each in trials[:60])}")
    if chosen:
        common.say()
        print_trial(chosen, evidence, run.evidence_folder(chosen), full)


def _find_cell(cells: list[CellResult], case: str | None, agent: str | None) -> CellResult:

    for key, name in (("case", case), ("agent", agent)):
        names = {getattr(cell, key) for cell in cells}
        if name and name not in names:
            raise UsageError(f"this run has no {key} `{name}`{suggestion(name, names)}")
        cells = [cell for cell in cells if name in (None, getattr(cell, key))]
    if not cells:
        raise UsageError("this run has no cells")
    return min(cells, key=lambda cell: STATUS_ORDER.index(cell.status))


def _find_trial(
    cell: CellResult, trials: list[Trial], index: int | None, variant: str | None
) -> Trial | None:

    if index is None and variant is None:
        shown = cell.exhibit.evidence if cell.exhibit else None
        return next(
            (each for each in trials if each.evidence == shown), trials[0] if trials else None
        )
    for each in trials:
        if index in (None, each.index) and variant in (None, each.variant):
            return each
    raise UsageError(f"`{cell.case}` on `{cell.agent}` has no such trial; they count from 0")
