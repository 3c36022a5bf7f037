"""A case: one declared experiment."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from flipwatch.model.agent import AgentSettings
from flipwatch.model.base import Spec, TextList
from flipwatch.model.errors import suggestion
from flipwatch.model.grade import GraderEntry
from flipwatch.model.script import Step
from flipwatch.model.setup import Setup

SYSTEMS = ("linux", "macos", "darwin", "windows")


def any_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _systems(names: list[str]) -> list[str]:
    for name in map(any_case, names):
        if name not in SYSTEMS:
            raise ValueError(f"unknown system `{name}`{suggestion(name, SYSTEMS)}")
    return [any_case(name) for name in names]


Verdict = Annotated[Literal["pass", "fail", "flaky"], BeforeValidator(any_case)]
# One script, or one for each role of a team or each variant.
Control = list[Step] | dict[str, list[Step]]


class Requires(Spec):
    """What the runner must have. Where it does not, the cell is skipped."""

    commands: TextList = []
    env: TextList = []
    """Variables that must be set on the runner. This does not pass them to the agent."""
    os: Annotated[TextList, AfterValidator(_systems)] = []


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
    """Keys laid over the case for one CLI."""
    _folder: str = PrivateAttr(default=".")

    @property
    def is_probe(self) -> bool:
        scripted = [variant.script is not None for variant in self.variants.values()]
        return self.script is not None or (bool(scripted) and all(scripted))

    @property
    def control_variant(self) -> str | None:
        """The name of the variant that the others are compared with."""
        default = "control" if "control" in self.variants else next(iter(self.variants), None)
        return self.control or default

    @property
    def folder(self) -> str:
        """Where the case's file is, relative to the root. Graders' files may be beside it."""
        return self._folder

    def in_folder(self, folder: str) -> Self:
        case = self.model_copy()
        case._folder = folder
        return case
