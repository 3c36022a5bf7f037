"""flipwatch run"""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, flag, split_commas, value
from flipwatch.engine.budget import parse_budget
from flipwatch.engine.estimate import estimate
from flipwatch.engine.plan import flipped_cells
from flipwatch.engine.run import continue_run, run_suite
from flipwatch.engine.store import Run, open_run
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.report.console import progress
from flipwatch.report.terminal import print_estimate
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.select import parse_cells

# These change how fast or how far a run goes, not what it measures.
_MAY_CHANGE_ON_RESUME = {"jobs", "budget", "keep"}


def command(
    case: common.CaseOption = None,
    agent: Annotated[
        list[str] | None,
        value("--agent", "NAME[@VERSION]", "Only these agents, each on that release."),
    ] = None,
    model: Annotated[
        list[str] | None,
        value("--model", "MODEL", "Only these models. An unknown one becomes a new column."),
    ] = None,
    tag: common.TagOption = None,
    cell: Annotated[list[str] | None, value("--cell", "CASE:AGENT", "Only these cells.")] = None,
    flipped: Annotated[bool, flag("--flipped", "Only cells whose flip still stands.")] = False,
    probes: Annotated[bool, flag("--probes", "Only probes, which cost nothing.")] = False,
    controls: Annotated[
        bool, flag("--controls", "Play the cases' controls, to prove their graders.")
    ] = False,
    reproduce: Annotated[
        bool, flag("--reproduce", "Run each cell on the release that its baseline records.")
    ] = False,
    trials: Annotated[int | None, value("--trials", "N", "Exactly N trials a cell.", min=1)] = None,
    jobs: common.JobsOption = None,
    timeout: Annotated[
        float | None, value("--timeout", "SECONDS", "Replace every case's timeout.", min=0.001)
    ] = None,
    budget: common.BudgetOption = None,
    shard: Annotated[str | None, value("--shard", "K/N", "Run the Kth of N parts.")] = None,
    resume: Annotated[bool, flag("--resume", "Go on with the last run, or that in --out.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Estimate trials, time and cost.")] = False,
    keep: Annotated[bool, flag("--keep", "Keep the sandboxes.")] = False,
    no_skips: Annotated[bool, flag("--no-skips", "Make a skipped cell an error.")] = False,
    keyless: Annotated[
        bool, flag("--keyless", "Skip a cell that lacks a key, though it has a baseline.")
    ] = False,
    fail_on: Annotated[
        Literal["fail"] | None, flag("--fail-on", "Exit 1 if a cell fails, flipped or not.")
    ] = None,
    read_only_history: common.ReadOnlyHistoryOption = False,
    trusted_config: common.TrustedConfigOption = None,
    require_isolation: common.RequireIsolationOption = False,
    out: common.OutOption = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Run the cases and compare them with their baselines.

    Exits 0 if nothing flipped, 1 if a gate is not met, 2 on bad usage, 3 on a flip, 4 if a cell
    could not be judged, and 5 if nothing ran.
    """

    options = RunOptions(
        cases=split_commas(case),
        agents=split_commas(agent),
        models=split_commas(model),
        tags=split_commas(tag),
        probes_only=probes,
        controls=controls,
        reproduce=reproduce,
        trials=trials,
        jobs=jobs,
        timeout=timeout,
        budget=None if budget is None else parse_budget(budget),
        shard=None if shard is None else _parse_shard(shard),
        keep=keep,
        no_skips=no_skips,
        keyless=keyless,
        fail_on=fail_on,
        read_only_history=read_only_history,
        trusted_config=str(trusted_config.resolve()) if trusted_config else None,
        require_isolation=require_isolation,
    )
    run = _run_to_resume(suite_path, out, options) if resume else None
    options = run.manifest.options if run else options
    trusted = Path(options.trusted_config) if options.trusted_config else None
    suite = load_suite(suite_path, trusted_config=trusted)
    if not run:
        options.cells = _chosen_cells(suite, cell, flipped)
    if dry_run:
        exit_with_estimate(suite, options, as_json)
    with common.stop_on_signals() as stop:
        with progress() as observer:
            if run:
                run.make_last(suite.root)
                continue_run(suite, run, observer=observer, stop=stop)
            else:
                run = run_suite(suite, options, out=out, observer=observer, stop=stop)
        common.finish_run(run, suite, as_json=as_json)


def _parse_shard(text: str) -> tuple[int, int]:

    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"cannot read the shard `{text}`; write K/N with K from 1 to N, as in 2/4")
    return int(found[1]), int(found[2])


def _chosen_cells(
    suite: Suite, named: list[str] | None, flipped: bool
) -> list[tuple[str, str]] | None:

    if not named and not flipped:
        return None
    cells = parse_cells(named or [], suite)
    return [*cells, *(flipped_cells(suite) if flipped else [])]


def _run_to_resume(suite_path: Path, out: Path | None, given: RunOptions) -> Run:

    root = common.suite_root(suite_path)
    run = open_run(root, out)
    stored = run.manifest.options
    asked = given.model_dump(exclude_defaults=True).keys()
    changes = {
        name: getattr(given, name)
        for name in asked
        if getattr(given, name) != getattr(stored, name)
    }
    if others := sorted(changes.keys() - _MAY_CHANGE_ON_RESUME):
        raise UsageError(f"`--resume` keeps the run's own options, and `{others[0]}` differs")
    run.manifest.options = stored.model_copy(update=changes)
    return run


def exit_with_estimate(suite: Suite, options: RunOptions, as_json: bool) -> None:

    expected = estimate(suite, options)
    files = {suite.cases[cell.case].path for cell in expected.cells if cell.case in suite.cases}
    common.warn(each for each in suite.warnings if each.file in files)
    (common.print_json if as_json else print_estimate)(expected)
    raise typer.Exit(ExitCode.OK if expected.trials else ExitCode.NOTHING_RAN)
