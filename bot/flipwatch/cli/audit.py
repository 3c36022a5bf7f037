"""flipwatch audit"""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from flipwatch.audit.output import print_audit
from flipwatch.audit.plan import PREFIX
from flipwatch.audit.run import as_case, open_audit
from flipwatch.cli import common
from flipwatch.cli.common import HERE, flag, split_commas, value
from flipwatch.engine.run import run_suite
from flipwatch.model.errors import ExitCode, UsageError, suggestion
from flipwatch.model.report import RunOptions
from flipwatch.report.console import progress
from flipwatch.report.formats import write_markdown
from flipwatch.sandbox.bubblewrap import find_bubblewrap


def command(
    agent: Annotated[
        list[str] | None,
        value(
            "--agent",
            "CLI[@VERSION]",
            "The CLIs to audit; give one twice to see what an upgrade changes. By default "
            "the suite's agents, or else the CLIs that the repository has files for.",
        ),
    ] = None,
    everything: Annotated[bool, flag("--all", "List every fact.")] = False,
    fact: Annotated[
        str | None, value("--as-case", "FACT", "Print this fact as a probe, to edit or to send on.")
    ] = None,
    fail_on: Annotated[
        Literal["finding"] | None, flag("--fail-on", "Exit 1 if there is a finding.")
    ] = None,
    yes: Annotated[
        bool, flag("--yes", "Run the repository's hooks even where they cannot be contained.")
    ] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Show what the agent really gets and may do in this repository. It needs no suite and no key.

    Exits 0 when it is done, 1 if `--fail-on` is met, 2 on bad usage, 4 if a CLI could not be run,
    and 5 if nothing was observed.
    """

    root = common.suite_root(suite_path)
    suite, audits = open_audit(
        root, split_commas(agent), uncontained=_may_go_uncontained(root, yes)
    )
    wanted = [PREFIX + fact.removeprefix(PREFIX)] if fact else []
    if wanted and wanted[0] not in suite.cases:
        raise UsageError(f"unknown fact `{fact}`{suggestion(wanted[0], suite.cases)}")
    cells = [(case, column) for case in wanted for column in suite.agents_for(case)[:1]]
    options = RunOptions(trials=1, read_only_history=True, cells=cells or None)
    with common.stop_on_signals() as stop:
        with progress() as observer:
            run = run_suite(suite, options, observer=observer, stop=stop, last=False)
        report = run.report
        write_markdown(run, suite)
        if wanted:
            [cell] = report.cells
            common.say(as_case(audits[cell.agent], str(suite.agents[cell.agent].cli), cell).strip())
        elif as_json:
            common.print_json(report)
        else:
            print_audit(report, audits, everything=everything)
            # An audit does not become the last run, so `report` has to be told which.
            page = shlex.join(["flipwatch", "report", os.path.relpath(run.folder), "--html"])
            common.note(f"To read it in a browser: {page}")
        unmet = fail_on and any(cell.finding for cell in report.cells)
        raise typer.Exit(report.exit_code or (ExitCode.GATE_NOT_MET if unmet else ExitCode.OK))


def _may_go_uncontained(root: Path, yes: bool) -> bool:
    problem = find_bubblewrap()[1]
    if not problem or yes or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return bool(problem and yes)
    question = (
        f"The hooks and servers of {root} would get your rights and your network, as {problem}."
    )
    return typer.confirm(f"{question} Run them?", err=True)
