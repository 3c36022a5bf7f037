"""flipwatch watch"""

from functools import partial
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, split_commas
from flipwatch.model.agent import parse_agent
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.releases.watch import print_watch, watch, watched
from flipwatch.report.console import PlainProgress
from flipwatch.report.formats import write_markdown
from flipwatch.suite.select import unmatched_selectors


def command(
    case: common.CaseOption = None,
    agent: common.AgentOption = None,
    tag: common.TagOption = None,
    seen: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT@VERSION", help="A release that has been dealt with."),
    ] = None,
    jobs: common.JobsOption = None,
    read_only_history: common.ReadOnlyHistoryOption = False,
    trusted_config: common.TrustedConfigOption = None,
    require_isolation: common.RequireIsolationOption = False,
    out: common.OutOption = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Run the probes on any release not seen before.

    For a pinned agent it says whether the upgrade is safe. With nothing new it installs nothing
    and exits 0. Otherwise it exits as `run` does.
    """

    known = {}
    for text in seen or []:
        name, version = parse_agent(text)
        if not (name and version):
            raise UsageError(f"`--seen` takes AGENT@VERSION, not `{text}`")
        known[name] = version
    suite, options = common.load_with_options(
        suite_path,
        trusted=trusted_config,
        cases=split_commas(case),
        agents=split_commas(agent),
        tags=split_commas(tag),
        jobs=jobs,
        read_only_history=read_only_history,
        require_isolation=require_isolation,
    )
    if pinned := [name for name in options.agents if parse_agent(name, suite.agents).release]:
        raise UsageError(f"`watch` finds the release itself; for `{pinned[0]}`, use `run`")
    with common.stop_on_signals() as stop:
        result = watch(
            suite,
            options,
            seen=known,
            out=out,
            stop=stop,
            observer=PlainProgress(),
            on_run=partial(write_markdown, suite=suite),
        )
        if as_json:
            common.print_json(result)
        if typos := unmatched_selectors(suite, options):
            common.note("\n".join(typos))
        if not watched(suite, options):
            common.note("There is nothing to watch: no probe runs on an agent with releases.")
            raise typer.Exit(ExitCode.NOTHING_RAN if typos else ExitCode.OK)
        if not as_json:
            print_watch(result)
        raise typer.Exit(result.exit_code)
