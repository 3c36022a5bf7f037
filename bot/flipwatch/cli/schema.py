"""flipwatch schema"""

from pathlib import Path
from typing import Annotated

import typer

from flipwatch.cli.common import say
from flipwatch.model.errors import UsageError
from flipwatch.suite.schemas import NAMES, schema_text, write_schemas


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="config, case or baseline.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Write DIR/NAME.schema.json; with no NAME, all."),
    ] = None,
) -> None:
    """Print the JSON Schema of a file format, for an editor to complete and check it with."""

    if out:
        for path in write_schemas(out, (name,) if name else NAMES):
            say(f"Wrote {path}")
    elif name:
        print(schema_text(name), end="")
    else:
        raise UsageError(f"name a format ({', '.join(NAMES)}), or write them all with `--out DIR`")
