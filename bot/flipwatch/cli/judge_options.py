"""Options that name a judge, for commands that work without a flipwatch.yaml."""

from typing import Annotated, Literal

from typer import Option

Agent = Annotated[
    str | None, Option(metavar="NAME", help="Judge through this agent, or this CLI on PATH.")
]
Model = Annotated[str | None, Option(metavar="MODEL", help="The judge's model.")]
Url = Annotated[str | None, Option(metavar="URL", help="Its base URL.")]
Api = Annotated[Literal["openai", "anthropic"] | None, Option(help="Its API.")]
KeyEnv = Annotated[str | None, Option(metavar="NAME", help="The variable that holds its key.")]
