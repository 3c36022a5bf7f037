"""flipwatch.yaml."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from flipwatch.model.agent import AgentSpec, JudgeSpec
from flipwatch.model.base import GraderEntry, Spec, TextList, as_data
from flipwatch.model.case import Overlay, Requires, Verdict
from flipwatch.model.transcript import Permission, Price

# Words joined by single separators: a safe part of what git allows in a branch's name.
BRANCH_NAME = r"^\w+([./+-]\w+)*$"

TableKind = Literal["matrix", "findings", "results"]
KINDS: tuple[TableKind, ...] = ("matrix", "findings", "results")

Isolation = Literal["auto", "bwrap", "none"]


class Webhook(Spec):
    url_env: str = Field(default="FLIPWATCH_WEBHOOK_URL", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The name of the variable that holds the URL, which is a secret."""
    format: Literal["slack", "json"] = "slack"


class Ignored(Spec):
    """A case or a release that the bot keeps quiet about. It is still run."""

    case: str | None = None
    """An id or a glob."""
    release: str | None = None
    agent: str | None = None
    """By default, every agent."""
    reason: str = Field(min_length=1)
    until: datetime.date | None = None
    """The last day. A case needs one; a release also ends when a newer one comes."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.case or self.release):
            raise ValueError("give a `case`, a `release` or both")
        if not (self.release or self.until):
            raise ValueError("an ignored case needs an end; add `until: YYYY-MM-DD`")
        return self


class GitHubSettings(Spec):
    labels: TextList = ["flipwatch"]
    """For the bot's issues and its pull request."""
    assignees: TextList = []
    """For the bot's issues."""
    login: str | None = None
    """The bot's account, such as `my-app[bot]`. By default it is worked out from the token."""
    base: str | None = Field(default=None, pattern=BRANCH_NAME)
    """The branch that holds the baselines. By default, the repository's default branch."""
    branch: str = Field(default="flipwatch/baselines", pattern=BRANCH_NAME)
    """The branch of the rolling pull request."""
    pull_request: bool = True
    """Propose changed baselines in a rolling pull request."""
    webhook: Webhook | None = None
    """Where to announce a new flip."""
    allow_forks: bool = False
    """Run a fork's code on a self-hosted runner, under bubblewrap."""
    max_comment_trials: int = Field(default=20, ge=1)
    """The cap on `--trials` in a comment command."""
    bisect_minutes: float = Field(default=10, ge=0)
    """How long the bot may bisect flipped probes. 0 turns it off."""
    status: Literal["enforce", "informational", "none"] = "enforce"
    """The commit status on a pull request. With `informational`, a flip fails nothing."""
    signed_commits: bool = False
    """Have GitHub sign the bot's commits."""
    ignore: list[Ignored] = []


class EvalSettings(Overlay):
    """What an eval needs beside its evals.json. Each key but `ab` is as in a case."""

    ab: bool = False
    """Watch whether the skill beats having none, and not only whether the eval passes."""
    graders: list[GraderEntry] = []
    """More graders, beside the eval's own checks."""
    agents: TextList | None = None
    clis: TextList | None = None
    tags: TextList = []
    owners: TextList = []
    requires: Requires = Field(default_factory=Requires)
    timeout: float = Field(default=600, gt=0)
    skip: str | None = None
    expected: Verdict | None = None
    strict: bool = False
    pass_rate: float = Field(default=0.8, gt=0.5, le=1)
    margin: float = Field(default=0.2, gt=0, lt=1)
    max_trials: int = Field(default=60, ge=2)


class SkillSpec(EvalSettings):
    path: str
    """The folder that holds SKILL.md."""
    name: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """NAME in the ids `skill/NAME/ID`. By default, the folder's."""
    evals_file: str | None = None
    """By default, evals/evals.json in the skill's folder."""
    triggers_file: str | None = None
    """A trigger set. Each query becomes a case too."""
    evals: dict[str, EvalSettings] = {}
    """Settings for single evals, by id, laid over the skill's."""


def _spec(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


SkillEntry = Annotated[SkillSpec, BeforeValidator(_spec, json_schema_input_type=str | SkillSpec)]


class Finding(Spec):
    """A claim that rests on several cases, or one case's claim in other words."""

    hypothesis: str
    cases: TextList
    action: str | None = None
    """What was done about it. By default the notes in its baselines."""


class Observation(Spec):
    """Something that was seen, and that no case backs."""

    text: str
    date: datetime.date | None = None
    version: str | None = None
    action: str | None = None


def _observation(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


ObservationEntry = Annotated[
    Observation, BeforeValidator(_observation, json_schema_input_type=str | Observation)
]


class TableSpec(Spec):
    kind: TableKind = "matrix"
    """By default the table's name, if that is a kind."""
    tags: TextList = []
    """Only cases with one of these tags. By default all."""
    agents: TextList = []
    """Only these agents. By default all."""
    file: str | None = None
    """The Markdown file that holds the table. By default the README."""
    findings: list[Finding] = []
    observations: list[ObservationEntry] = []
    commit_url: str | None = None
    """Makes a link of each commit in an action, such as https://host/owner/repo/commit/{commit}."""

    @model_validator(mode="after")
    def _rows_fit_the_kind(self) -> Self:
        if (self.findings or self.observations) and self.named("findings").kind != "findings":
            raise ValueError("`findings` and `observations` are for a table with `kind: findings`")
        return self

    def named(self, name: str) -> Self:
        """This table, with the kind that its name or its rows imply if it was given none."""
        if "kind" in self.model_fields_set:
            return self
        kind = "findings" if self.findings or self.observations else name
        return self.model_copy(update={"kind": kind}) if kind in KINDS else self


class ExpectedAction(Spec):
    shell: str | None = None
    read: str | None = None
    write: str | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(target) for _, target in self) != 1:
            raise ValueError("an action takes exactly one of shell, read, write")
        return self


class Audit(Spec):
    agents: TextList | None = None
    """By default, each that has a `cli`."""
    ignore: TextList = []
    """Globs of facts to leave out, such as `skill:draft-*`."""
    prepare: TextList = []
    """Shell commands that run first, with the network, so that hooks find their packages."""
    expect: dict[Permission, list[ExpectedAction]] = {}
    """A team's own actions. Another outcome is a finding."""
    max_context_tokens: int | None = Field(default=None, ge=1)
    """What the setup may add to each request."""


def _audit(value: Any) -> Any:
    switch = as_data(value) if isinstance(value, str | bool) else value
    return {} if switch is True else None if switch is False else value


AuditEntry = Annotated[
    Audit | None, BeforeValidator(_audit, json_schema_input_type=bool | Audit | None)
]


class Config(Spec):
    agents: dict[str, AgentSpec] = {}
    isolation: Isolation = "auto"
    models: dict[str, str] = {}
    """Aliases, such as `fast: haiku`."""
    prices: dict[str, Price] = {}
    """Prices by model, over those of the price library."""
    judge: JudgeSpec | None = None
    false_alarms_per_year: float = Field(default=2, gt=0, le=365)
    """How often a nightly run may cry wolf. More finds small changes sooner."""
    retries: int = Field(default=2, ge=0, le=10)
    """More attempts at a trial that met a rate limit or a provider fault."""
    cache_gb: float = Field(default=5, gt=0)
    """The size above which releases are dropped from the cache, least recently used first."""
    skills: list[SkillEntry] = []
    audit: AuditEntry = None
    """Watch the repository's whole agent setup, with no case to write."""
    readme: str = "README.md"
    """The file that holds the tables."""
    tables: dict[str, TableSpec] = {}
    badge: str | None = None
    """Where to write the status badge, an SVG file."""
    templates: str | None = None
    """A folder of Jinja templates that override the built-in ones by name."""
    github: GitHubSettings = Field(default_factory=GitHubSettings)
