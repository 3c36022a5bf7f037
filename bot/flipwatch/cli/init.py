"""flipwatch init"""

import shlex
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, say, split_commas
from flipwatch.init.scaffold import scaffold


def command(
    agent: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="CLI[@VERSION]",
            help="The CLIs to watch. By default those that this repository has files for.",
        ),
    ] = None,
    runs_on: Annotated[
        list[str] | None,
        typer.Option(
            "--runs-on", metavar="LABEL", help="The runner's labels. [default: self-hosted]"
        ),
    ] = None,
    action_ref: Annotated[
        str | None,
        typer.Option(
            "--action-ref",
            metavar="OWNER/REPO@COMMIT",
            help="Where the workflows get the action. By default, where pip got flipwatch.",
        ),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option("--shards", min=2, max=256, metavar="N", help="Run each night on N runners."),
    ] = None,
    server: Annotated[
        bool | None,
        typer.Option(
            "--enterprise-server/--no-enterprise-server",
            help="Adapt to GitHub Enterprise Server. By default, the host of `origin` tells.",
            show_default=False,
        ),
    ] = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Write a suite that audits this repository's agent setup, an example probe, and the workflows.

    No file is overwritten.
    """

    done = scaffold(
        common.suite_root(suite_path),
        split_commas(agent),
        labels=split_commas(runs_on or ["self-hosted"]),
        action=action_ref,
        shards=shards,
        server=server,
    )
    if as_json:
        common.print_json(done)
        return
    suite = "" if suite_path == HERE else f" --suite {shlex.quote(str(suite_path))}"
    sections = {
        "Wrote": done.written,
        "Kept as they are": done.kept,
        "Record the baselines, with no key": [f"flipwatch run{suite}", f"flipwatch accept{suite}"],
        "Left to do": [f"{number}. {item}" for number, item in enumerate(done.todo, 1)],
    }
    blocks = ("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
    say("\n\n".join(blocks))
