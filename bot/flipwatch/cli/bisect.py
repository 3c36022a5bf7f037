"""flipwatch bisect"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, split_commas
from flipwatch.engine.store import open_run
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.releases.bisect import (
    BISECTION_FORMAT,
    agent_to_search,
    bisect,
    last_results,
    searches_for,
)
from flipwatch.releases.flipped import bisect_flipped, save_culprit
from flipwatch.releases.output import print_bisection
from flipwatch.releases.runner import ReleaseRunner, time_cap
from flipwatch.report.console import PlainProgress
from flipwatch.report.summary import awaits_bisection
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite


def command(
    cases: Annotated[
        list[str] | None,
        typer.Argument(metavar="CASE...", help="The cases. With --flipped, a run's folder or id."),
    ] = None,
    agent: common.OneAgentOption = None,
    old: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="A release with the old behaviour. By default the baseline's, or else the last "
            "that agreed with `expected`.",
        ),
    ] = None,
    new: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="A release with the new behaviour. By default the last run's, or `latest`.",
        ),
    ] = None,
    flipped: Annotated[
        bool, typer.Option("--flipped", help="Bisect a run's flips, and add to its report.")
    ] = False,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", min=0.001, help="Stop after this long.")
    ] = None,
    budget: common.BudgetOption = None,
    fresh: common.FreshOption = False,
    jobs: common.JobsOption = None,
    trusted_config: common.TrustedConfigOption = None,
    require_isolation: common.RequireIsolationOption = False,
    read_only_history: Annotated[bool, typer.Option("--read-only-history", hidden=True)] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Find the first release with a case's new behaviour.

    For an agent with a `build`, the versions are git commits. A search that was cut off goes on
    where it was. Exits 0 with the release named, 1 if the two ends behave alike, 2 on bad usage,
    4 if only a range or nothing is known, and 5 if every case is skipped.
    """

    if flipped and (old or new or agent or len(cases or []) > 1):
        raise UsageError("`--flipped` takes one run, which gives the cases, agents and releases")
    if not (flipped or cases):
        raise UsageError("name a case, or give `--flipped` for the last run's flips")
    suite, options = common.load_with_options(
        suite_path,
        budget=budget,
        trusted=trusted_config,
        cases=[] if flipped else split_commas(cases),
        jobs=jobs,
        require_isolation=require_isolation,
    )
    with common.stop_on_signals() as stop, time_cap(minutes, stop) as deadline:
        if flipped:
            _flipped(suite, options, next(iter(cases or []), None), stop, deadline, fresh, as_json)

        name = agent_to_search(suite, options, agent)
        observer = PlainProgress()
        runner = ReleaseRunner(
            suite, name, options, stop=stop, observer=observer, fresh=fresh, deadline=deadline
        )
        result = bisect(runner, searches_for(runner, old, new))
        (common.print_json if as_json else print_bisection)(result)
        found = {(each.case, name) for each in result.cases if each.changed_by}
        if any((c.case, c.agent) in found and awaits_bisection(c) for c in last_results(suite)):
            common.note("To add this to the last run's report: flipwatch bisect --flipped")
        raise typer.Exit(result.exit_code)


def _flipped(
    suite: Suite,
    options: RunOptions,
    ref: str | Path | None,
    stop: Stop,
    deadline: float | None,
    fresh: bool,
    as_json: bool,
) -> None:

    run = open_run(suite.root, ref)
    runner_for = partial(
        ReleaseRunner, suite, stop=stop, observer=PlainProgress(), fresh=fresh, deadline=deadline
    )
    with run.claimed():
        results = bisect_flipped(run.report, options, runner_for, partial(save_culprit, run, suite))
    if as_json:
        common.print_json({"format": BISECTION_FORMAT, "run": run.folder, "agents": results})
    for result in [] if as_json else results:
        print_bisection(result)
    if not results:
        common.note("The run has no flip to bisect.")
    unfinished = any(result.exit_code == ExitCode.NOT_JUDGED for result in results)
    raise typer.Exit(ExitCode.NOT_JUDGED if unfinished else ExitCode.OK)
