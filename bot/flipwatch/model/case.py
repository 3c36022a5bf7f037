"""A case: one declared experiment."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from flipwatch.model.agent import AgentSettings
from flipwatch.model.base import GraderEntry, Spec, TextList
from flipwatch.model.errors import suggestion
from flipwatch.model.script import Step
from flipwatch.model.setup import Setup, inner_path

SYSTEMS = ("linux", "macos", "darwin", "windows")
_KEY_NAMES = {key.lower(): key for key in ("Enter", "Esc", "Tab", "Space", "Up", "Down")}
_KEY_NAMES |= {"escape": "Esc", "return": "Enter"}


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
    """Programs that must be on PATH."""
    env: TextList = []
    """Variables that must be set on the runner. This does not pass them to the agent."""
    os: Annotated[TextList, AfterValidator(_systems)] = []
    """`linux` or `macos`."""


class StubServer(Spec):
    """An MCP server whose every tool answers `TOOL answered`."""

    tools: list[Annotated[str, Field(pattern=r"^[\w-]+$")]] = Field(default=["ping"], min_length=1)
    """The names of its tools."""
    delay: int = Field(default=0, ge=0)
    """Seconds that it takes to start."""


class Dialog(Spec):
    """An answer to a dialog in the terminal."""

    when: str = Field(min_length=1)
    """Text that the dialog shows. The first entry that fits is taken."""
    press: TextList = Field(min_length=1)
    """Keys, in order: Enter, Esc, Tab, Space, Up, Down, or text to type."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.when.strip():
            raise ValueError("a blank `when` would fit every dialog")
        # A misspelt key would be typed as text, again and again until the timeout.
        for key in self.press:
            if (meant := _KEY_NAMES.get(key.strip().lower(), key)) != key:
                raise ValueError(f"unknown key `{key}` in `press`; did you mean `{meant}`?")
        return self


class Options(Spec):
    """Settings that each adapter maps onto its CLI. One that it cannot map skips the cell."""

    max_turns: int | None = Field(default=None, ge=1)
    """The most turns of the model."""
    allow_tools: TextList | None = None
    """The only tools to allow, by the CLI's own names or the portable ones."""
    deny_tools: TextList = []
    """Tools to deny."""
    env: dict[str, str] = {}
    """More variables for the program. For a CLI, `{work}` and `{home}` are filled in."""
    args: list[str] = []
    """More arguments for the program, filled in likewise."""
    untrusted: bool = False
    """Start the CLI without trusting the folder."""
    images: TextList = []
    """Files in work/ to attach to the first prompt."""
    directory: Literal["work", "worktree", "missing"] = "work"
    """Where the agent starts: the repository, a git worktree of it, or nowhere that exists."""
    follow_ups: TextList = []
    """More prompts. Each resumes the session in a new process."""
    resume: Literal["id", "latest", "fork"] = "id"
    """How a follow-up finds the session: by its id, as the latest here, or as a copy of it."""
    first_release: str | None = Field(default=None, pattern=r"^\d[\w.+-]*$")
    """This release gets the first prompt, and the agent's own gets the follow-ups, in the same
    home. It shows whether an upgrade keeps people's conversations. Give it with one of `clis`, or
    in `per_cli`."""
    subfolder: Annotated[str, AfterValidator(inner_path)] | None = None
    """Start in this folder of the repository."""
    permission_mode: str | None = None
    """A mode by the CLI's own name, or `unset` for its default. No tool is then approved in
    advance."""
    on_ask: Literal["allow", "deny"] | None = None
    """The answer to each permission prompt. No tool is then approved in advance."""
    dialogs: list[Dialog] = []
    """Answers to dialogs in the terminal, before flipwatch's own. Other modes pass over them."""
    plugins: TextList = []
    """Folders in work/ to load as plugins."""
    mcp_servers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], StubServer] = {}
    """Stub servers by name, such as `{docs: {tools: [search], delay: 2}}`."""
    record_hooks: bool = False
    """Keep each hook's command, exit status and output, for `hook_ran`. A Stop hook is not run
    again once it has blocked."""
    dry_shell: bool = False
    """The agent's commands meet the permissions and the hooks, and are then not run."""

    @property
    def tests_permissions(self) -> bool:
        return bool(self.permission_mode or self.on_ask)


class ExitEnding(Spec):
    exit: int | Literal["nonzero"]
    """The agent's exit status."""


Ends = Literal["max_turns", "timeout"] | ExitEnding


class Overlay(Spec):
    """Keys laid over a case. Mappings are merged; anything else is replaced."""

    setup: Setup = Field(default_factory=Setup)
    """What the sandbox holds."""
    prompt: str = ""
    """What the agent is asked."""
    rules: str | None = None
    """Extra instructions, given to the CLI beside its system prompt."""
    options: Options = Field(default_factory=Options.unset)
    """How the CLI is started."""
    script: list[Step] | None = None
    """The scripted model's turns. A case with a script is a probe."""


class Variant(Overlay):
    agent: AgentSettings = Field(default_factory=AgentSettings)
    """What the variant changes about the agent."""


class CliOverride(Overlay):
    graders: list[GraderEntry] = []
    """What must hold afterwards. The canary is always checked too."""
    ends: Ends | None = None
    """The ending that the case is about. Without it, a bad ending cannot pass."""
    expected: Verdict | None = None
    """Stands in until a baseline is recorded, with the weight of 10 trials: 10 passes, 5 for
    `flaky`, none for `fail`."""
    controls: dict[str, Control] = {}
    """Scripts that prove the graders, for `run --controls`. Each name starts with `pass` or `fail`.
    A control may have a script for each role of a team, or for each variant."""
    variants: dict[str, Variant] = {}
    """Named overlays to compare, at least two."""
    skip: str | None = None
    """Why the case is not run."""


class Case(CliOverride):
    hypothesis: str = ""
    """The claim that a pass supports. Lists, issues and tables show it."""
    tags: TextList = []
    """For `--tag`, and to select a table's rows."""
    owners: TextList = []
    """GitHub users or teams to tell when the case flips. A team needs an App's token."""
    agents: TextList | None = None
    """The agents to run on; by default all but teams. `grok` covers each `grok:MODEL` column."""
    clis: TextList | None = None
    """Run only on agents with one of these CLIs."""
    requires: Requires = Field(default_factory=Requires.unset)
    """What the runner must have. Where it does not, the cell is skipped."""
    prompt_file: str | None = None
    """A file that holds the prompt, in place of `prompt`."""
    timeout: float = Field(default=120, gt=0)
    """Seconds for each prompt."""
    strict: bool = False
    """One failure is a flip, and only a clean record is `pass`. It recovers after 10 passes in a
    row. For boundaries, such as a leak."""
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
    _may_time_out: bool = PrivateAttr(default=False)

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

    @property
    def may_time_out(self) -> bool:
        """It is about the first tool calls, so running out of time after them is no fault."""
        return self._may_time_out

    def allowed_to_time_out(self) -> Self:
        case = self.model_copy()
        case._may_time_out = True
        return case

    def in_folder(self, folder: str) -> Self:
        case = self.model_copy()
        case._folder = folder
        # Both are frozen, and a suite holds both for thousands of cases.
        for shared in ("__dict__", "__pydantic_fields_set__"):
            object.__setattr__(case, shared, getattr(self, shared))
        return case
