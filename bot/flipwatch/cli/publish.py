"""flipwatch publish"""

from typing import Annotated

import typer

from flipwatch.cli.common import (
    HERE,
    JsonOption,
    RunArgument,
    SuiteOption,
    note,
    print_json,
    say,
    suite_root,
)
from flipwatch.engine.store import open_run
from flipwatch.github.api.context import Context
from flipwatch.github.publish.run import publish

EXIT_INCOMPLETE = 1


def command(
    run: RunArgument = None,
    suite: SuiteOption = HERE,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be published, and write nothing.")
    ] = False,
    pull: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Report on this pull request, whatever the event."),
    ] = None,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Say whether the run's NAME@VERSION is a safe upgrade."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring GitHub's issues, pull requests and comments in line with a run.

    Reads the usual GITHUB_* variables and pushes to `origin`. With no token it prints what it
    would have published. Exits 1 if GitHub refused a part; it is always safe to publish again.
    """

    root = suite_root(suite)
    outcome = publish(
        root, open_run(root, run), Context.from_env(), dry_run=dry_run, pull=pull, upgrade=upgrade
    )
    for notice in outcome.notices:
        note(f"note: {notice}")
    if as_json:
        print_json(outcome)
    elif summary := outcome.summary():
        say(summary)
    for failure in outcome.failures:
        note(f"error: {failure}")
    if outcome.failures:
        raise typer.Exit(EXIT_INCOMPLETE)
