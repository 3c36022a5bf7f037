"""flipwatch sweep"""

import os
from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, split_commas, value
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.releases.output import print_timeline, render_markdown, render_timeline
from flipwatch.releases.runner import ReleaseRunner
from flipwatch.releases.sweep import Timeline, read_timeline, sweep
from flipwatch.releases.versions import one_agent
from flipwatch.report.console import PlainProgress
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.select import unmatched_selectors
from flipwatch.util.files import write_atomically


def command(
    cases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CASE]...", help="By default, every probe and fact. A live case must be named."
        ),
    ] = None,
    case: common.CaseOption = None,
    tag: common.TagOption = None,
    agent: common.OneAgentOption = None,
    old: Annotated[str | None, value("--old", "VERSION", "The first release.")] = None,
    new: Annotated[str | None, value("--new", "VERSION", "The last. [default: latest]")] = None,
    last: Annotated[int | None, value("--last", "N", "Only the last N releases.", min=1)] = None,
    release: Annotated[
        list[str] | None, value("--release", "VERSION", "Only these releases. Takes commas.")
    ] = None,
    every: Annotated[int, value("--every", "N", "Try every Nth, and the last.", min=1)] = 1,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="Bisect each change down to its release.")
    ] = False,
    budget: common.BudgetOption = None,
    fresh: common.FreshOption = False,
    jobs: common.JobsOption = None,
    out: Annotated[Path | None, value("--out", "FILE", "Store the timeline, as JSON.")] = None,
    into: Annotated[
        Path | None, value("--into", "FILE", "Add to a stored timeline, and keep what it holds.")
    ] = None,
    markdown: Annotated[Path | None, value("--markdown", "FILE", "Write it as Markdown.")] = None,
    html: Annotated[Path | None, value("--html", "FILE", "Write it as a web page.")] = None,
    stored: Annotated[
        list[Path] | None, value("--from", "FILE", "Draw a stored timeline, and run nothing.")
    ] = None,
    with_matrix: Annotated[
        bool, typer.Option("--matrix", help="Put the suite's baselines on the web page too.")
    ] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Run cases over a range of releases, and draw the timeline.

    A sweep that was cut off goes on where it was. Exits 0 if every point was judged, 2 on bad
    usage, 4 if one was not, and 5 if nothing ran.
    """

    named, tags = split_commas([*(cases or []), *(case or [])]), split_commas(tag)
    chosen = split_commas(release)
    if with_matrix and not html:
        raise UsageError("`--matrix` is a part of the web page, so give `--html FILE`")
    if out and into:
        raise UsageError("give `--out` or `--into`, not both")
    for file in filter(None, (out, into, markdown, html)):
        if file.is_dir():
            raise UsageError(f"{file} is a folder; give the name of a file")
    taken = {os.path.realpath(file) for file in (*(stored or ()), out, into) if file}
    for page in filter(None, (markdown, html)):
        if (real := os.path.realpath(page)) in taken:
            raise UsageError(f"{page} is named twice, and would be written over; give another file")
        taken.add(real)
    if stored:
        if named or tags or agent or old or new or last or chosen or narrow or into:
            raise UsageError("`--from` draws what is stored, so it takes no cases or releases")
        if len(stored) > 1 and (out or as_json):
            raise UsageError("only `--markdown` and `--html` take several timelines")
        timelines = [read_timeline(path) for path in stored]
        shown = load_suite(suite_path) if with_matrix else None
        templates = Templates.of(shown) if shown else Templates()
        _deliver(timelines, templates, shown, out, markdown, html, as_json)
        return
    if chosen and (old or new or last):
        raise UsageError("`--release` names each release, so it takes no range")
    if not (old or last or chosen):
        raise UsageError("say how far back to go, with `--old VERSION` or `--last N`")
    earlier = read_timeline(into) if into and into.exists() else None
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
        only = [runner.source.resolve(each) for each in chosen]
        releases = runner.covering(only) if only else runner.between(old, new)[-(last or 0) :]
        timeline = sweep(
            runner, releases, every=every, narrow=narrow, stored=earlier, only=only, fresh=fresh
        )
        shown = suite if with_matrix else None
        _deliver([timeline], Templates.of(suite), shown, out or into, markdown, html, as_json)
        raise typer.Exit(timeline.part(runner.jobs, releases).exit_code)


def _deliver(
    timelines: list[Timeline],
    templates: Templates,
    matrix_of: Suite | None,
    out: Path | None,
    markdown: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:

    if out:
        _write(out, timelines[0].as_stored())
    if markdown:
        _write(markdown, render_markdown(timelines, templates))
    if html:
        _write(html, render_timeline(timelines, templates, matrix_of))
    for timeline in timelines:
        (common.print_json if as_json else print_timeline)(timeline)


def _write(path: Path, text: str) -> None:

    write_atomically(path, text.encode())
