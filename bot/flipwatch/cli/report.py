"""flipwatch report"""

from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.engine.store import open_run
from flipwatch.report.formats import export
from flipwatch.report.terminal import print_report


def command(
    run_ref: common.RunArgument = None,
    html: Annotated[bool, typer.Option("--html", help="One file that works offline.")] = False,
    junit: Annotated[bool, typer.Option("--junit", help="JUnit XML.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print it as Markdown.")] = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="PATH", help="By default, the run's folder."),
    ] = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Write a run as HTML, JUnit XML or Markdown. With no format, print its result again."""

    root = common.suite_root(suite_path)
    run = open_run(root, run_ref)
    formats = [
        name for name, on in (("html", html), ("junit", junit), ("markdown", markdown)) if on
    ]
    written = export(run, root, formats, out)
    if as_json:
        common.print_json(written or run.report)
    elif not written:
        print_report(run, root)
    elif formats == ["markdown"] and not out:
        common.say(written["markdown"].read_text(encoding="utf-8"))
    else:
        for path in written.values():
            common.say(f"Wrote {path}")
