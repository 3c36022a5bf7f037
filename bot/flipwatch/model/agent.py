"""An agent, which is one column of the matrix: a CLI, a program, an endpoint or a team."""

import re
from collections.abc import Container, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, Field, field_validator, model_validator

from flipwatch.model.base import GraderEntry, JsonData, Spec, TextList
from flipwatch.model.errors import UsageError, suggestion

FORMS = ("cli", "command", "chat", "team")
NO_LOGIN = "none"

ModeName = Literal["headless", "terminal", "acp"]

HasModel = TypeVar("HasModel", bound=BaseModel)


class Endpoint(Spec):
    url: str | None = None
    """The base URL, such as `http://localhost:8000/v1`. Its query is kept. By default the API's
    own."""
    api: Literal["openai", "anthropic"] = "openai"
    """The protocol. `openai` serves for any compatible server."""
    key_env: str | None = None
    """The variable that holds the key. With no `url`, by default `OPENAI_API_KEY` or
    `ANTHROPIC_API_KEY`."""
    temperature: float | None = Field(default=None, ge=0)
    """By default the server's."""
    max_tokens: int | None = Field(default=None, ge=1)
    """The longest reply. By default the server's, or 4,096 for `anthropic`."""


class JudgeSpec(Endpoint):
    """A model behind an endpoint, or one of the suite's agents."""

    model: str | None = None
    """The model that judges. A judge needs this or an `agent`."""
    agent: str | None = None
    """An agent of the suite that judges, as suits a subscription's login."""
    timeout: float = Field(default=120, gt=0)
    """Seconds for each call."""

    @model_validator(mode="after")
    def _names_a_judge(self) -> Self:
        if not self.model and not self.agent:
            raise ValueError("a judge needs a `model` or an `agent`")
        return self


class Role(Spec):
    name: str = Field(min_length=1)
    """The role's name in reports, graders and controls."""
    agent: str | None = None
    """By default, the team's."""
    model: str | None = None
    """A model's name, or an alias from `models`. By default its agent's."""
    prompt: str = ""
    """What the role is to do. The case's prompt and the handoff are added to it."""
    prompt_file: str | None = None
    """A file that holds the prompt, from the suite's folder. Editing it is editing `prompt`."""
    sees: Literal["handoff", "transcript"] = "handoff"
    """`handoff`: the last words of the role before, up to 10,000 characters. `transcript`: all that
    the team has said, done and seen."""
    writes: TextList | None = None
    """Globs of the files that it may change. A folder stands for all in it. `[]` is none; by
    default, any."""
    verify: str | None = Field(default=None, min_length=1)
    """A command that it must have run, with success, before it says that it is complete."""
    gate: list[GraderEntry] = []
    """Graders on its handoff. Output and tool graders see this role alone, and file graders the
    sandbox as it stands."""
    on_fail: str | None = None
    """The earlier role that a failed gate sends the work back to, with the reasons. By default it
    tries again itself."""
    retries: int = Field(default=1, ge=0, le=10)
    """How often its checks may send work back."""


class Team(Spec):
    agent: str | None = None
    """The agent of each role that names none."""
    roles: list[Role] = Field(min_length=1)
    """In the order in which they work."""
    claim: str = r"(?i)(?<!not )(?<!n't )\b(completed?|done)\b"
    """The pattern by which a role says that it is complete. The default finds "complete",
    "completed" or "done", unless after "not"."""
    scratch: TextList = ["**/__pycache__/**", "**/.pytest_cache/**"]
    """Globs of what running the code leaves behind, which no role is blamed for."""
    persist: TextList = []
    """Files or folders of work/ that are kept from one run to the next."""

    @field_validator("claim")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"bad pattern: {error}") from None
        return pattern

    @field_validator("persist")
    @classmethod
    def _stays_inside(cls, paths: list[str]) -> list[str]:
        for path in map(PurePosixPath, paths):
            if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
                raise ValueError(f"`{path}` must be a file or folder inside work/")
        return [str(PurePosixPath(path)) for path in paths]

    @model_validator(mode="after")
    def _roles_fit_together(self) -> Self:
        seen: list[str] = []
        for role in self.roles:
            if role.name in seen:
                raise ValueError(f"the role `{role.name}` is given twice")
            seen.append(role.name)
            if role.on_fail and role.on_fail not in seen:
                raise ValueError(
                    f"`on_fail` of `{role.name}` must name an earlier role"
                    + suggestion(role.on_fail, seen)
                )
        return self


class AgentSettings(Spec):
    """What a variant may change about an agent."""

    model: str | None = None
    """A model's name, or an alias from `models`. By default the CLI's own choice."""
    env: dict[str, str] = {}
    """More variables for the program. Put only what is not secret here."""
    args: list[str] = []
    """More arguments for the program."""


class AgentSpec(AgentSettings):
    cli: str | None = None
    """`claude`, `codex`, `copilot`, `gemini`, `grok`, `opencode`, or an adapter that you have
    installed. An agent has exactly one of `cli`, `command`, `chat` and `team`."""
    mode: ModeName = "headless"
    """How it is driven: with no interface, in the terminal interface of a `cli`, or over ACP as an
    editor would drive a `cli` or a `command`."""
    command: list[str] | None = Field(default=None, min_length=1)
    """Any program, with its arguments. No shell reads them. `{prompt}`, `{rules}`, `{root}`,
    `{work}` and `{model}` are filled in. With `mode: acp`, the protocol brings the prompt, and
    `{url}` is the address of the model."""
    home: dict[str, str | dict[str, JsonData]] = {}
    """Files for the fresh home of a `command` over ACP: text, or a mapping that is written as JSON
    or TOML. A case's `setup.home` outranks them, key by key in a mapping, but may not replace the
    file for `{rules}`. Probes get them too, so write no key here."""
    reports_all_calls: bool = False
    """Your word that a `command` over ACP reports each tool call, even one that it refuses. Try a
    deny rule in a probe first."""
    events: Literal["jsonl"] | None = None
    """The `command` prints roles, turns, tool calls and usage as JSON Lines."""
    chat: Endpoint | None = None
    """One prompt to a model endpoint, with no tools."""
    team: Team | None = None
    """Roles that work in turn in one sandbox."""

    version: str | None = None
    """A release of the `cli`, or `latest` or another npm tag. It is installed into the cache. By
    default the program on PATH is used."""
    path: str | None = None
    """The `cli`'s program, in place of the one on PATH."""
    package: str | None = None
    """Another npm package to install for the `cli`, such as a fork. `version` is then `latest` by
    default."""
    version_command: list[str] | None = Field(default=None, min_length=1)
    """Prints the version. It runs in the suite's folder, outside the sandbox."""
    build: str | None = None
    """A shell command that builds a `cli` or `command` in a checkout, to `bisect` git commits."""
    models: TextList = []
    """In place of `model`: makes a column for each, named `AGENT:MODEL`."""
    pass_env: TextList = []
    """Variables that a live `cli` or `command` gets from the runner. Their values are masked."""
    pass_files: dict[str, str] = {}
    """Login files for a live `cli` or `command`: the path in the fresh home, and the file to copy
    there."""
    login: str | None = None
    """The variable or login file that a `cli` is to use, or `none` if its settings log it in."""
    endpoint: str | None = None
    """The base URL of another model provider, for a live `cli` or `command`."""
    mounts: TextList = []
    """More paths that a contained `cli` or `command` may read."""
    only_tags: TextList = []
    """It runs only the cases that have one of these tags, as suits a slow or costly column. The
    audit's tag is `audit`."""
    jobs: int | None = Field(default=None, ge=1)
    """The most trials of this agent at one time."""

    @property
    def release(self) -> str | None:
        """The release to install. None when the program is already on the machine."""
        return self.version or ("latest" if self.package and not self.path else None)

    @property
    def takes_scripts(self) -> bool:
        """Whether the scripted model can stand in for its own."""
        return bool(self.cli) or self.mode == "acp"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(getattr(self, form) is not None for form in FORMS) != 1:
            raise ValueError(f"an agent takes exactly one of {', '.join(FORMS)}")
        if self.model and self.models:
            raise ValueError("give `model` or `models`, not both")
        if self.version and self.path:
            raise ValueError("give `version` or `path`, not both")
        for key in ("version", "path", "package", "login"):
            if getattr(self, key) and not self.cli:
                raise ValueError(f"`{key}` is only for an agent with a `cli`")
        if self.mode == "terminal" and not self.cli:
            raise ValueError("`mode: terminal` is only for an agent with a `cli`")
        if self.mode == "acp" and not (self.cli or (self.command and not self.events)):
            raise ValueError("`mode: acp` needs a `cli`, or a `command` without `events`")
        for key in ("home", "reports_all_calls"):
            if getattr(self, key) and not (self.command and self.mode == "acp"):
                raise ValueError(f"`{key}` is only for a `command` with `mode: acp`")
        if self.events and not self.command:
            raise ValueError("`events` is only for an agent with a `command`")
        if self.endpoint and self.chat:
            raise ValueError("a `chat` agent takes its endpoint as `chat: {url: ...}`")
        if self.endpoint and not self.endpoint.startswith(("http://", "https://")):
            raise ValueError("`endpoint` must start with http:// or https://")
        for key in ("pass_files", "home"):
            for target in getattr(self, key):
                if target.startswith(("/", "~")) or ".." in target.split("/"):
                    raise ValueError(f"`{target}` in `{key}` must be relative to the fresh home")
                if target.rpartition("/")[2] in ("", "."):
                    raise ValueError(f"`{target}` in `{key}` names no file")
        return self


def unaliased(spec: HasModel, aliases: Mapping[str, str]) -> HasModel:
    model = getattr(spec, "model", None) or ""
    return spec.model_copy(update={"model": aliases[model]}) if model in aliases else spec


def expand(agents: Mapping[str, AgentSpec], aliases: Mapping[str, str]) -> dict[str, AgentSpec]:
    """A column for each of an agent's `models`, with every alias resolved."""
    columns = {}
    for name, spec in agents.items():
        if spec.team:
            roles = [unaliased(role, aliases) for role in spec.team.roles]
            spec = spec.model_copy(update={"team": spec.team.model_copy(update={"roles": roles})})
        for model in spec.models:
            columns[column_for(name, model)] = spec.model_copy(
                update={"model": model, "models": []}
            )
        if not spec.models:
            columns[name] = spec
    return {name: unaliased(spec, aliases) for name, spec in columns.items()}


def covers(names: Iterable[str], column: str) -> bool:
    """`grok` stands for each of its `grok:MODEL` columns too."""
    return any(column == name or column.startswith(column_for(name, "")) for name in names)


def column_for(agent: str, model: str) -> str:
    return f"{agent}:{model}"


def family(column: str) -> str:
    """The agent that a column comes from: `grok` for `grok:grok-4.5`."""
    return column.partition(":")[0]


def overridden(spec: AgentSpec, settings: AgentSettings) -> AgentSpec:
    """With a variant's or a role's settings."""
    update = {"env": spec.env | settings.env, "args": spec.args + settings.args}
    return spec.model_copy(update=update | {"model": settings.model or spec.model})


def settings_of(role: Role, team: AgentSpec) -> AgentSettings:
    return AgentSettings(model=role.model or team.model, env=team.env, args=team.args)


def at_version(spec: AgentSpec, version: str) -> AgentSpec:
    return spec.model_copy(update={"version": version, "path": None})


class AgentRef(NamedTuple):
    """`NAME` or `NAME@VERSION`. The name is a column's, an agent's or a CLI's."""

    name: str
    release: str | None = None


def parse_agent(text: str, columns: Container[str] = ()) -> AgentRef:
    """A column's own name may hold an `@`, as in `claude:sonnet@20250514`."""
    name, at, release = text.rpartition("@")
    if not at or text in columns:
        return AgentRef(text)
    if not release:
        raise UsageError(f"`{text}` lacks a release after the `@`")
    return AgentRef(name, release)
