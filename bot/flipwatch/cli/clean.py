"""flipwatch clean"""

from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.engine.store import clean
from flipwatch.util.text import count


def command(
    everything: Annotated[
        bool, typer.Option("--all", help="Remove the history and teams' notes too.")
    ] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Remove the runs in .flipwatch/, and the sandboxes that they kept."""

    done = clean(common.suite_root(suite_path), everything=everything)
    if as_json:
        common.print_json(done)
        return
    common.say(f"Removed {count(done.runs, 'run')}{' and the history' if done.history else ''}.")
    if done.busy:
        common.say(f"Left {count(done.busy, 'run')} still in progress.")
