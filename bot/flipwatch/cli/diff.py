"""flipwatch diff"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.model.config import Config
from flipwatch.model.errors import ExitCode
from flipwatch.releases.diff import (
    BUILT_IN,
    capture,
    compare,
    parse_release,
    with_default_probe,
    with_every_cli,
)
from flipwatch.releases.output import print_diff
from flipwatch.report.console import PlainProgress
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.config import has_config


def command(
    old: Annotated[str, typer.Argument(metavar="AGENT@OLD", help="An agent or a CLI's name.")],
    new: Annotated[str, typer.Argument(metavar="AGENT@NEW", help="The same, at another release.")],
    case: Annotated[
        str | None, typer.Option(metavar="ID", help="The probe. By default, a built-in greeting.")
    ] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Show only the summary.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Show what two releases send differently for one probe.

    It compares the system prompt, the messages, the tools and their schemas, the model and the
    size. Dates, ids and paths are left out. It needs a suite only for --case.
    """

    with common.stop_on_signals() as stop, tempfile.TemporaryDirectory() as empty:
        if case or suite_path != HERE or has_config(HERE):
            suite = load_suite(suite_path)
        else:
            suite = Suite.in_memory(Path(empty), Config())
        suite, probe = (
            with_default_probe(with_every_cli(suite)),
            case or BUILT_IN,
        )
        ends = [parse_release(suite, text, probe) for text in (old, new)]
        observer = PlainProgress()
        before, after = (capture(suite, *end, probe, stop, observer) for end in ends)
        diff = compare(probe, before, after)
        if as_json:
            common.print_json(diff)
        else:
            print_diff(diff, brief=stat)
        raise typer.Exit(ExitCode.GATE_NOT_MET if exit_code and not diff.same else ExitCode.OK)
