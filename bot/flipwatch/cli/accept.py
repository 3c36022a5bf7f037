"""flipwatch accept"""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from flipwatch.cli.common import (
    HERE,
    AgentOption,
    CaseOption,
    JsonOption,
    RunArgument,
    SuiteOption,
    print_json,
    say,
    split_commas,
)
from flipwatch.engine.store import open_run
from flipwatch.model.agent import family
from flipwatch.model.errors import ExitCode, UsageError, suggestion
from flipwatch.model.report import CellResult
from flipwatch.report.accept import Accepted, accept
from flipwatch.report.summary import cell_names
from flipwatch.suite import load_suite
from flipwatch.suite.select import matches
from flipwatch.util.text import count

STATUSES = ("flipped", "new", "edited")


def command(
    run: RunArgument = None,
    suite: SuiteOption = HERE,
    case: CaseOption = None,
    agent: AgentOption = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="STATUS", help="Only flipped, new or edited cells."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run's flipped, new and edited cells to baselines/ and the README tables."""

    statuses = split_commas(only)
    for status in statuses:
        if status not in STATUSES:
            raise UsageError(f"`--only` does not take `{status}`{suggestion(status, STATUSES)}")
    loaded = load_suite(suite)
    report = open_run(loaded.root, run).report
    cells = _select(report.cells, split_commas(case), split_commas(agent))
    accepted = accept(loaded, cells, statuses, report.id)
    if as_json:
        print_json(_as_data(accepted, loaded.root))
    else:
        _print(accepted, cells, loaded.root)
    if accepted.refused and not (accepted.cells or accepted.unchanged):
        raise typer.Exit(ExitCode.BAD_USAGE)


def _select(cells: list[CellResult], cases: list[str], agents: list[str]) -> list[CellResult]:

    def names(cell: CellResult, noun: str) -> tuple[str, str]:
        return (cell.case, cell.path or "") if noun == "case" else (cell.agent, family(cell.agent))

    chosen = cells
    for noun, patterns in (("case", cases), ("agent", agents)):
        known = {name for cell in cells for name in names(cell, noun)}
        for pattern in patterns:
            if not any(matches(name, [pattern]) for name in known):
                nearest = suggestion(pattern, {names(cell, noun)[0] for cell in cells})
                raise UsageError(f"the run has no {noun} `{pattern}`{nearest}")
        if patterns:
            chosen = [c for c in chosen if any(matches(name, patterns) for name in names(c, noun))]
    return chosen


def _as_data(accepted: Accepted, root: Path) -> dict[str, Any]:
    def entry(cell: CellResult, **more: object) -> dict[str, object]:
        return {"case": cell.case, "agent": cell.agent, "status": cell.status, **more}

    return {
        "format": 1,
        "accepted": [
            entry(cell, before=cell.expected, expected=cell.proposed and cell.proposed.expected)
            for cell in accepted.cells
        ],
        "short": [entry(cell, needs=cell.needs) for cell in accepted.short],
        "interim": [entry(cell) for cell in accepted.interim],
        "refused": [entry(cell, reason=reason) for cell, reason in accepted.refused],
        "moved": [
            {"case": case, "agent": agent, "from": {"case": old[0], "agent": old[1]}}
            for (case, agent), old in accepted.moved.items()
        ],
        "files": [str(path.relative_to(root)) for path in accepted.files],
    }


def _print(accepted: Accepted, cells: list[CellResult], root: Path) -> None:

    plain = [c for c in accepted.cells if c.is_fact and c.status == "new" and not c.finding]
    for agent, number in Counter(cell.agent for cell in plain).items():
        say(f"Accepted {count(number, 'new fact')} on {agent}")
    for cell in (each for each in accepted.cells if each not in plain):
        verdict = cell.proposed.expected if cell.proposed else ""
        change = (
            f"{cell.expected} -> {verdict}" if cell.expected not in (None, verdict) else verdict
        )
        why = (
            cell.status if cell.status in STATUSES else "corrected" if cell.baseline else "recorded"
        )
        say(f"Accepted {cell.case} on {cell.agent}: {change} ({why})")
    for cell in accepted.short:
        again = shlex.join(["flipwatch", "run", "--case", cell.case, "--agent", cell.agent])
        lack = count(cell.needs, "more trial")
        say(f"Not accepted: {cell.case} on {cell.agent} needs {lack}; run `{again}`")
    for cell, reason in accepted.refused:
        say(f"Not accepted: {cell.case} on {cell.agent}: {reason}")
    if errors := sum(cell.status == "error" for cell in cells):
        say(f"Not accepted: {count(errors, 'cell')} that could not be judged")
    if accepted.interim:
        say(f"The tables show the trials so far of {cell_names(accepted.interim)}")
    for new, old in accepted.moved.items():
        say(f"Moved the baseline of {' on '.join(old)} to {' on '.join(new)}")
    for path in accepted.files:
        say(f"{'Wrote' if path.exists() else 'Removed'} {path.relative_to(root)}")
    if not (accepted.cells or accepted.moved or accepted.interim):
        say("Nothing to accept.")
