"""flipwatch merge"""

from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.engine.merge import merge
from flipwatch.suite import load_suite


def command(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="The shards' folders, or one that holds them."),
    ],
    out: common.OutOption = None,
    trusted_config: common.TrustedConfigOption = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Join the shards of a run, and decide agent-wide drift over all of them.

    The cells of a missing shard are errors. Exits as `run` does.
    """

    suite = load_suite(suite_path, trusted_config=trusted_config)
    common.finish_run(merge(suite, folders, out), suite, as_json=as_json)
