"""A case: one declared experiment."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from flipwatch.model.agent import AgentSettings
from flipwatch.model.base import Spec, TextList
from flipwatch.model.grade import GraderEntry
from flipwatch.model.script import Step
from flipwatch.model.setup import Setup


def _any_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Verdict = Annotated[Literal["pass", "fail", "flaky"], BeforeValidator(_any_case)]
# One script, or one for each role of a team or each variant.
Control = list[Step] | dict[str, list[Step]]


class Requires(Spec):
    """What the runner must have. Where it does not, the cell is skipped."""

    commands: TextList = []
    env: TextList = []
    os: TextList = []


class Options(Spec):
    """Settings that each adapter maps onto its CLI. One that it cannot map skips the cell."""

    max_turns: int | None = Field(default=None, ge=1)
    allow_tools: TextList | None = None
    deny_tools: TextList = []
    env: dict[str, str] = {}
    args: list[str] = []
    untrusted: bool = False
    """Start the CLI without trusting the folder."""
    images: TextList = []
    """Files in work/ to attach to the prompt."""
    directory: Literal["work", "worktree", "missing"] = "work"
    """Where the agent starts: the repository, a git worktree of it, or nowhere that exists."""
    follow_ups: TextList = []
    """More prompts. Each resumes the session in a new process."""


class ExitEnding(Spec):
    exit: int | Literal["nonzero"]


Ends = Literal["max_turns", "timeout"] | ExitEnding


class Overlay(Spec):
    """Keys laid over a case. Mappings are merged; anything else is replaced."""

    setup: Setup = Field(default_factory=Setup)
    prompt: str = ""
    rules: str | None = None
    """Extra instructions, given to the CLI beside its system prompt."""
    options: Options = Field(default_factory=Options)
    script: list[Step] | None = None
    """The scripted model's turns. A case with a script is a probe."""


class Variant(Overlay):
    agent: AgentSettings = Field(default_factory=AgentSettings)


class CliOverride(Overlay):
    graders: list[GraderEntry] = []
    ends: Ends | None = None
    """The ending that the case is about. Without it, a bad ending cannot pass."""
    expected: Verdict | None = None
    """Stands in until a baseline is recorded."""
    controls: dict[str, Control] = {}
    """Scripts that prove the graders. Each name starts with `pass` or `fail`."""
    variants: dict[str, Variant] = {}
    skip: str | None = None
    """Why the case is not run."""


class Case(CliOverride):
    hypothesis: str = ""
    tags: TextList = []
    owners: TextList = []
    """GitHub users or teams to tell when the case flips."""
    agents: TextList | None = None
    """By default, all."""
    clis: TextList | None = None
    """Run only on agents with one of these CLIs."""
    requires: Requires = Field(default_factory=Requires)
    prompt_file: str | None = None
    """A file that holds the prompt."""
    timeout: float = Field(default=120, gt=0)
    """Seconds for each prompt."""
    strict: bool = False
    """One failure is a flip."""
    pass_rate: float = Field(default=0.8, gt=0.5, le=1)
    """The rate from which the verdict is `pass`."""
    control: str | None = None
    """The variant that the others are compared with. By default `control`, or the first."""
    margin: float = Field(default=0.2, gt=0, lt=1)
    """Variants whose pass rates differ by less than this have no effect."""
    max_trials: int = Field(default=60, ge=2)
    """The most trials of each variant in one run."""
    per_cli: dict[str, CliOverride] = {}

    @property
    def is_probe(self) -> bool:
        return self.script is not None
