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
    """The variable that holds the URL, which is a secret. Setting the default one is enough to turn
    the webhook on."""
    format: Literal["slack", "json"] = "slack"
    """The form of the message."""


class Ignored(Spec):
    """A case or a release that the bot keeps quiet about. It is still run."""

    case: str | None = None
    """An id or a glob."""
    release: str | None = None
    """A release of the agent. Give this, a `case` or both."""
    agent: str | None = None
    """By default, every agent."""
    reason: str = Field(min_length=1)
    """Why it is ignored."""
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
    """For the bot's issues. A case's `owners` are also mentioned when it flips."""
    login: str | None = None
    """The bot's account, such as `my-app[bot]`. By default it is worked out from the token. A
    workflow's or an App's token cannot ask who it is, so without this the posts of any `[bot]`
    account may count as the bot's own."""
    base: str | None = Field(default=None, pattern=BRANCH_NAME)
    """The branch that holds the baselines. By default, the repository's default branch."""
    branch: str = Field(default="flipwatch/baselines", pattern=BRANCH_NAME)
    """The first pull request's branch; others add a suffix. A suite in a subfolder adds the
    folder's name. Beside a branch named `flipwatch`, `/` becomes `-`."""
    pull_request: bool = True
    """Propose changed baselines in a rolling pull request. `false` leaves them to `flipwatch
    accept`."""
    webhook: Webhook | None = None
    """Where to announce a new flip."""
    allow_forks: bool = False
    """Run a fork's code on a self-hosted runner, under bubblewrap."""
    max_comment_trials: int = Field(default=20, ge=1)
    """The cap on `--trials` in a comment command."""
    bisect_minutes: float = Field(default=10, ge=0)
    """How long the bot may bisect flipped probes. 0 turns it off."""
    status: Literal["enforce", "informational", "none"] = "enforce"
    """The commit status on a pull request. With `informational` it is always green, and a flip does
    not fail the job. `none` sets none."""
    signed_commits: bool = False
    """Make the bot's commits through the API, so that GitHub signs them. It does so for a
    workflow's or an App's token, and not for a personal one."""
    ignore: list[Ignored] = []
    """Cases and releases that the bot keeps quiet about."""


class EvalSettings(Overlay):
    """What an eval needs beside its evals.json. Each key but `ab` is as in a case."""

    ab: bool = False
    """Watch whether the skill beats having none. By default only the arm with it runs."""
    graders: list[GraderEntry] = []
    """More graders, beside the eval's own checks."""
    agents: TextList | None = None
    """The agents to run on. By default, all."""
    clis: TextList | None = None
    """Run only on agents with one of these CLIs."""
    tags: TextList = []
    """More tags, beside `skill`."""
    owners: TextList = []
    """GitHub users or teams to tell of a flip."""
    requires: Requires = Field(default_factory=Requires)
    """What the runner must have."""
    timeout: float = Field(default=600, gt=0)
    """Seconds for each prompt."""
    skip: str | None = None
    """A reason not to run it."""
    expected: Verdict | None = None
    """Stands in until a baseline is recorded."""
    strict: bool = False
    """One failure is a flip."""
    pass_rate: float = Field(default=0.8, gt=0.5, le=1)
    """The rate from which the verdict is `pass`."""
    margin: float = Field(default=0.2, gt=0, lt=1)
    """With `ab`, a smaller difference in pass rate is no effect."""
    max_trials: int = Field(default=60, ge=2)
    """With `ab`, the most trials of each arm in one run."""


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
    """Settings for single evals, by id, laid over the skill's. `tags` and `graders` add up."""


def _spec(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


SkillEntry = Annotated[SkillSpec, BeforeValidator(_spec, json_schema_input_type=str | SkillSpec)]


class Finding(Spec):
    """A claim that rests on several cases, or one case's claim in other words."""

    hypothesis: str
    """The claim."""
    cases: TextList
    """The ids of the cases that it rests on."""
    action: str | None = None
    """What was done about it. By default the notes in its baselines."""


class Observation(Spec):
    """Something that was seen, and that no case backs."""

    text: str
    """What was seen."""
    date: datetime.date | None = None
    """When."""
    version: str | None = None
    """On which release."""
    action: str | None = None
    """What was done about it."""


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
    """The Markdown file that holds the table's markers. By default the suite's `readme`."""
    findings: list[Finding] = []
    """Claims that rest on named cases."""
    observations: list[ObservationEntry] = []
    """What no case backs. It is marked as such."""
    commit_url: str | None = None
    """Makes a link of each commit in an action: `https://host/owner/repo/commit/{commit}`."""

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
    """A command to run. An action has exactly one of these three keys."""
    read: str | None = None
    """A path to read."""
    write: str | None = None
    """A path to write."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(target) for _, target in self) != 1:
            raise ValueError("an action takes exactly one of shell, read, write")
        return self


class Audit(Spec):
    agents: TextList | None = None
    """The agents to audit. By default, each that has a `cli`."""
    ignore: TextList = []
    """Globs of facts to leave out. The first `/` may be written as `:`, as in `skill:draft-*`."""
    prepare: TextList = []
    """Shell commands that run first in the copy, with the network and no credential, so that hooks
    find their packages."""
    expect: dict[Permission, list[ExpectedAction]] = {}
    """Your own actions, under `allowed`, `asked` or `blocked`. Another outcome is a finding."""
    max_context_tokens: int | None = Field(default=None, ge=1)
    """The most that the setup may add to each request."""


def _audit(value: Any) -> Any:
    switch = as_data(value) if isinstance(value, str | bool) else value
    return {} if switch is True else None if switch is False else value


AuditEntry = Annotated[
    Audit | None, BeforeValidator(_audit, json_schema_input_type=bool | Audit | None)
]


class Config(Spec):
    agents: dict[str, AgentSpec] = {}
    """The columns of the matrix, by name. It is the only key that is needed."""
    isolation: Isolation = "auto"
    """How agents are contained. `auto` is `bwrap` where that works, and otherwise `none`."""
    models: dict[str, str] = {}
    """Aliases, such as `fast: haiku`, which any `model` key and `--model` may use."""
    prices: dict[str, Price] = {}
    """Prices by model. They outrank the price library. A name also matches with a provider in front
    or a date behind, as in `vendor/my-model-20260101`."""
    judge: JudgeSpec | None = None
    """The model that grades statements in words. Changing it makes its cases `edited`."""
    false_alarms_per_year: float = Field(default=2, gt=0, le=365)
    """How often the whole suite, run nightly, may alarm on noise. More finds small changes
    sooner."""
    retries: int = Field(default=2, ge=0, le=10)
    """More attempts at a live trial that met a rate limit or a provider's fault."""
    cache_gb: float = Field(default=5, gt=0)
    """The size above which releases are dropped from the cache, least recently used first."""
    skills: list[SkillEntry] = []
    """Skills whose evals are cases: each is a folder, or settings with a `path`."""
    audit: AuditEntry = None
    """`true`, or settings, to watch the repository's whole agent setup."""
    readme: str = "README.md"
    """The Markdown file that holds the tables."""
    tables: dict[str, TableSpec] = {}
    """Tables by name. One named `matrix`, `findings` or `results` needs no entry."""
    badge: str | None = None
    """An SVG file to write, which counts the recorded verdicts, such as "41 pass, 3 fail". It is
    green when all are good, red when none is, and amber in between."""
    templates: str | None = None
    """A folder of Jinja templates that override the built-in ones by name."""
    github: GitHubSettings = Field(default_factory=GitHubSettings)
    """The bot's settings."""
