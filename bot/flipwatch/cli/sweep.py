"""flipwatch sweep"""

from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, split_commas, value
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.releases.output import print_timeline, render_markdown, render_timeline
from flipwatch.releases.runner import ReleaseRunner
from flipwatch.releases.sweep import Timeline, sweep
from flipwatch.releases.versions import one_agent
from flipwatch.report.console import PlainProgress
from flipwatch.report.templates import Templates
from flipwatch.suite.select import unmatched_selectors
from flipwatch.util.files import write_atomically
from flipwatch.util.records import read_record


def command(
    cases: Annotated[
        list[str] | None, typer.Argument(metavar="[CASE]...", help="By default, every probe.")
    ] = None,
    case: common.CaseOption = None,
    tag: common.TagOption = None,
    agent: common.OneAgentOption = None,
    old: Annotated[str | None, value("--old", "VERSION", "The first release.")] = None,
    new: Annotated[str | None, value("--new", "VERSION", "The last. [default: latest]")] = None,
    last: Annotated[int | None, value("--last", "N", "Only the last N releases.", min=1)] = None,
    every: Annotated[int, value("--every", "N", "Try every Nth, and the last.", min=1)] = 1,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="Bisect each change down to its release.")
    ] = False,
    budget: common.BudgetOption = None,
    fresh: common.FreshOption = False,
    jobs: common.JobsOption = None,
    out: Annotated[Path | None, value("--out", "FILE", "Store the timeline, as JSON.")] = None,
    markdown: Annotated[Path | None, value("--markdown", "FILE", "Write it as Markdown.")] = None,
    html: Annotated[Path | None, value("--html", "FILE", "Write it as a web page.")] = None,
    stored: Annotated[
        list[Path] | None, value("--from", "FILE", "Draw a stored timeline, and run nothing.")
    ] = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Run cases over a range of releases, and draw the timeline.

    A sweep that was cut off goes on where it was. Exits 0 if every point was judged, 2 on bad
    usage, 4 if one was not, and 5 if nothing ran.
    """

    named, tags = split_commas([*(cases or []), *(case or [])]), split_commas(tag)
    for file in filter(None, (out, markdown, html)):
        if file.is_dir():
            raise UsageError(f"{file} is a folder; give the name of a file")
    if stored:
        if named or tags or agent or old or new or last or narrow:
            raise UsageError("`--from` draws what is stored, so it takes no cases or releases")
        if len(stored) > 1 and (out or html or as_json):
            raise UsageError("only `--markdown` takes several timelines")
        timelines = [read_record(path, Timeline) for path in stored]
        _deliver(timelines, Templates(), out, markdown, html, as_json)
        return
    if not (old or last):
        raise UsageError("say how far back to go, with `--old VERSION` or `--last N`")
    suite, options = common.load_with_options(
        suite_path, budget=budget, cases=named, tags=tags, probes_only=not named, jobs=jobs
    )
    with common.stop_on_signals() as stop:
        name = one_agent(suite, agent)
        runner = ReleaseRunner(
            suite, name, options, stop=stop, observer=PlainProgress(), fresh=fresh
        )
        if not runner.jobs:
            nothing = f"no {'such case' if named else 'probe'} runs on `{name}`"
            common.note("\n".join(unmatched_selectors(suite, options) or [nothing]))
            raise typer.Exit(ExitCode.NOTHING_RAN)
        releases = runner.between(old, new)[-(last or 0) :]
        timeline = sweep(runner, releases, every=every, narrow=narrow)
        _deliver([timeline], Templates.of(suite), out, markdown, html, as_json)
        raise typer.Exit(timeline.exit_code)


def _deliver(
    timelines: list[Timeline],
    templates: Templates,
    out: Path | None,
    markdown: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:

    if out:
        _write(out, timelines[0].model_dump_json(indent=1, exclude_none=True) + "\n")
    if markdown:
        _write(markdown, render_markdown(timelines, templates))
    if html:
        _write(html, render_timeline(timelines[0], templates))
    for timeline in timelines:
        (common.print_json if as_json else print_timeline)(timeline)


def _write(path: Path, text: str) -> None:

    write_atomically(path, text.encode())
