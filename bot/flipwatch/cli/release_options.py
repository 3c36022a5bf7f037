"""Options that the commands over releases share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from flipwatch.model.options import RunOptions
    from flipwatch.suite import Suite

OneAgent = Annotated[
    str | None, typer.Option("--agent", metavar="NAME", help="The agent whose releases to try.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Use no earlier measurement.")]


def load(
    path: Path, *, budget: str | None = None, trusted: Path | None = None, **options: object
) -> "tuple[Suite, RunOptions]":
    from flipwatch.engine.budget import parse_budget
    from flipwatch.model.options import RunOptions
    from flipwatch.suite import load_suite

    options["budget"] = None if budget is None else parse_budget(budget)
    options["trusted_config"] = str(trusted.resolve()) if trusted else None
    return load_suite(path, trusted_config=trusted), RunOptions.model_validate(options)
