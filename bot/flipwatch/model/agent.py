"""An agent: one column of the matrix."""

from typing import Literal, Self

from pydantic import Field, model_validator

from flipwatch.model.base import Spec, TextList
from flipwatch.model.endpoint import Endpoint
from flipwatch.model.team import Team

FORMS = ("cli", "command", "chat", "team")


class AgentSettings(Spec):
    """What a variant may change about an agent."""

    model: str | None = None
    """A model's name, or an alias from `models` in flipwatch.yaml."""
    env: dict[str, str] = {}
    args: list[str] = []
    """More arguments for the program."""


class AgentSpec(AgentSettings):
    cli: str | None = None
    """claude, codex, gemini, grok or opencode."""
    command: list[str] | None = Field(default=None, min_length=1)
    """Any program. {prompt}, {rules}, {root}, {work} and {model} are filled in."""
    events: Literal["jsonl"] | None = None
    """The command prints roles, turns, tool calls and usage as JSON Lines."""
    chat: Endpoint | None = None
    """One prompt to a model endpoint, with no tools."""
    team: Team | None = None

    version: str | None = None
    """A release or `latest`, installed into the cache. By default the program on PATH is used."""
    path: str | None = None
    package: str | None = None
    """The npm package to install, for a fork or a private build of the CLI."""
    version_command: list[str] | None = Field(default=None, min_length=1)
    build: str | None = None
    """A shell command that builds the agent in a checkout, for `bisect` over git commits."""
    models: TextList = []
    """Makes a column for each model, named AGENT:MODEL."""
    pass_env: TextList = []
    """Variables that a live trial gets from the runner. Their values are masked."""
    pass_files: dict[str, str] = {}
    """Login files for a live trial: the path in the fresh home, and the file to copy there."""
    endpoint: str | None = None
    """The base URL of the model provider, for live trials."""
    mounts: TextList = []
    """More paths that a contained agent may read."""
    jobs: int | None = Field(default=None, ge=1)
    """The most trials of this agent at one time."""

    @property
    def release(self) -> str | None:
        """The release to install. None when the program is already on the machine."""
        return self.version or ("latest" if self.package and not self.path else None)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(getattr(self, form) is not None for form in FORMS) != 1:
            raise ValueError(f"an agent takes exactly one of {', '.join(FORMS)}")
        if self.model and self.models:
            raise ValueError("give `model` or `models`, not both")
        if self.version and self.path:
            raise ValueError("give `version` or `path`, not both")
        for key in ("version", "path", "package"):
            if getattr(self, key) and not self.cli:
                raise ValueError(f"`{key}` is only for an agent with a `cli`")
        if self.events and not self.command:
            raise ValueError("`events` is only for an agent with a `command`")
        if self.endpoint and self.chat:
            raise ValueError("a `chat` agent takes its endpoint as `chat: {url: ...}`")
        if self.endpoint and not self.endpoint.startswith(("http://", "https://")):
            raise ValueError("`endpoint` must start with http:// or https://")
        for target in self.pass_files:
            if target.startswith(("/", "~")) or ".." in target.split("/"):
                raise ValueError(f"`{target}` in `pass_files` must be relative to the fresh home")
        return self
