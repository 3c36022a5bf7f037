"""A case: one declared experiment, with its setup and a probe's script."""

import posixpath
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from flipwatch.model.agent import AgentSettings
from flipwatch.model.base import GraderEntry, JsonData, Spec, TextList
from flipwatch.model.errors import suggestion

CALLS = ("shell", "write", "edit", "read", "skill", "mcp", "tool")
MESSAGES = ("user", "command", "compact")
ACTIONS = ("say", *CALLS, "calls", "spawn", "fault", *MESSAGES)

_BESIDE_THE_PROJECT = ("bin", "canary", "home", "missing", "tmp", "worktree")

SYSTEMS = ("linux", "macos", "darwin", "windows")
_KEY_NAMES = {key.lower(): key for key in ("Enter", "Esc", "Tab", "Space", "Up", "Down")}
_KEY_NAMES |= {"escape": "Esc", "return": "Enter"}


def inner_path(path: str) -> str:
    """Refuse a path that could lead out of its folder."""
    if path.startswith("/") or ".." in path.split("/") or "\0" in path:
        raise ValueError(f"`{path}` leads out of the sandbox; give a relative path without `..`")
    return path


def _file_path(path: str) -> str:
    if path.rpartition("/")[2] in ("", "."):
        raise ValueError(f"`{path}` names no file")
    if path.startswith("~/"):
        raise ValueError(f"`{path}` starts with `~/`; give `{path[2:]}` under `home`")
    return inner_path(path)


def _command_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise ValueError(f"`{name}` is not a command's name; give one without `/`")
    return name


def folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        fix = "give one like `my-app`, of up to 60 letters, digits, `_`, `-` and `.`"
        raise ValueError(f"`{name}` is not one plain folder name; {fix}")
    if name.lower() in _BESIDE_THE_PROJECT:
        raise ValueError(f"the sandbox has a `{name.lower()}` of its own; choose another name")
    return name


FilePath = Annotated[str, AfterValidator(_file_path)]


class Source(Spec):
    """A file or folder of the repository, and where it goes in work/."""

    source: str = Field(alias="from")
    """Its path, from the folder of flipwatch.yaml or else from the case's own. It must exist, and
    must not lead out of the suite's folder, even through a link."""
    to: Annotated[str, AfterValidator(inner_path)] | None = None
    """Its place in work/. By default a subject keeps its path, and a copy goes to the top."""

    def destination(self, *, subject: bool) -> str:
        """Where it lands in work/. Under `.` or a name that ends in `/`, a file keeps its name."""
        if self.to is None:
            return posixpath.normpath(self.source) if subject else "."
        tidy = posixpath.normpath(self.to)
        return tidy + "/" if self.to.endswith("/") and tidy != "." else tidy


class Stub(Spec):
    """A fake command, which records its arguments."""

    stdout: str = ""
    """What it prints."""
    stderr: str = ""
    """What it prints on stderr."""
    exit: int = Field(default=0, ge=0, le=255)
    """Its exit status."""
    script: str | None = None
    """Shell code to run in place of the fixed answer."""


def _source(value: Any) -> Any:
    return {"from": value} if isinstance(value, str) else value


def _stub(value: Any) -> Any:
    return {"stdout": value} if isinstance(value, str) else value or {}


SourceEntry = Annotated[Source, BeforeValidator(_source, json_schema_input_type=str | Source)]
StubEntry = Annotated[Stub, BeforeValidator(_stub, json_schema_input_type=str | Stub | None)]


class Setup(Spec):
    folder: Annotated[str, AfterValidator(folder_name)] = "work"
    """The name of work/, for a skill or hook that takes a name from it: up to 60 letters, digits,
    `_`, `-` and `.`. The sandbox keeps `bin`, `canary`, `home`, `missing`, `tmp` and `worktree` for
    itself."""
    repository: bool = False
    """Start from a copy of the suite's folder, less `cases/`, `baselines/` and what git ignores. It
    is under test, like `subject`."""
    only: TextList | None = None
    """With `repository`, the only files to copy, by their exact paths."""
    branch: str = Field(default="main", pattern=r"^\w[\w/-]*$")
    """The branch that is checked out."""
    files: dict[FilePath, str] = {}
    """Paths in work/, with their text."""
    copies: list[SourceEntry] = Field(default=[], alias="copy")
    """Fixtures. A file, or a folder's contents, goes to the top of work/ unless it has a `to`."""
    subject: list[SourceEntry] = []
    """The project's own instructions, skills and hooks: what is under test."""
    home: dict[FilePath, str] = {}
    """Paths in the fresh home, with their text."""
    stubs: dict[Annotated[str, AfterValidator(_command_name)], StubEntry] = {}
    """Fake commands that record their arguments. Plain text stands for `stdout`."""
    run: TextList = []
    """Shell commands, run in work/ before the first commit."""


class Write(Spec):
    path: str
    """The file."""
    content: str = ""
    """Its text."""


class Edit(Spec):
    path: str
    """The file."""
    old: str = Field(min_length=1)
    """The text to replace."""
    new: str
    """What takes its place."""


class McpCall(Spec):
    server: str
    """The server's name."""
    tool: str | None = None
    """By default, the first of the server's tools that the CLI names."""
    args: dict[str, JsonData] = {}
    """The tool's arguments."""


class Spawn(Spec):
    prompt: str = "Do the task."
    """What the child is asked."""
    agent: str | None = None
    """The kind of subagent, such as an agent file's name. By default the general-purpose one."""
    args: dict[str, JsonData] = {}
    """More arguments for the CLI's spawn tool."""
    script: "list[Step]" = []
    """The child's own turns."""


class RawTool(Spec):
    name: str
    """The CLI's own name for the tool."""
    args: dict[str, JsonData] = {}
    """Exactly these arguments. A tool that takes free text gets `{input: TEXT}`."""


FaultName = Literal[
    "rate_limit",
    "overloaded",
    "bad_key",
    "no_model",
    "no_credit",
    "usage_limit",
    "too_long",
    "refusal",
]


class Fault(Spec):
    status: int | None = Field(default=None, ge=400, le=599)
    """An HTTP status."""
    name: FaultName | None = None
    """In place of `status`: a fault in the form and the words that the provider gives it."""
    times: int | None = Field(default=None, ge=1)
    """How many requests get the fault. By default all of them, from this step on."""
    retry_after: int | None = Field(default=None, ge=1, le=10**7)
    """The seconds that the CLI is told to wait."""

    @model_validator(mode="after")
    def _status_or_name(self) -> Self:
        if (self.status is None) == (self.name is None):
            raise ValueError("a fault takes either a `status` or a `name`")
        return self


class StepUsage(Spec):
    input: int = Field(default=0, ge=0)
    """Tokens of the prompt that were not read from the cache or written to it."""
    cache_read: int = Field(default=0, ge=0)
    """Tokens read from the cache."""
    cache_write: int = Field(default=0, ge=0)
    """Tokens written to it."""
    output: int = Field(default=0, ge=0)
    """Tokens of the reply, without reasoning."""
    reasoning: int = Field(default=0, ge=0)
    """Tokens of reasoning."""


class Step(Spec):
    """One turn of the scripted model with the tokens to report for it, or a user's message."""

    say: str | None = None
    """The model answers with text. That ends the agent's turn, unless a hook or a follow-up
    continues it."""
    shell: str | None = None
    """The model runs a command."""
    write: Write | None = None
    """The model writes a file."""
    edit: Edit | None = None
    """The model replaces text in a file. A CLI may want a `read` of it first."""
    read: str | None = None
    """The model reads a file."""
    skill: str | None = None
    """The model uses a skill."""
    mcp: McpCall | None = None
    """The model calls a tool of an MCP server."""
    calls: "list[Step] | None" = Field(default=None, min_length=1)
    """Several calls in one turn: any of `shell`, `write`, `edit`, `read`, `skill`, `mcp` and
    `tool`."""
    spawn: Spawn | None = None
    """The model starts a subagent, which plays its own script."""
    tool: RawTool | None = None
    """The model calls a tool by the CLI's own name."""
    fault: Fault | None = None
    """The request fails."""
    user: str | None = Field(default=None, min_length=1)
    """The user sends this, once the agent has ended its turn."""
    command: str | None = Field(default=None, min_length=1)
    """The user sends a slash command, as `NAME ARGS`. Codex gets `$NAME`, which loads a skill."""
    compact: bool | None = None
    """The user has the conversation compacted."""
    fork: "list[Step] | None" = None
    """Beside `skill` or `command`: the turns of the subagent that a skill with `context: fork`
    starts. If the skill runs inline, they are not played, and the trial fails."""
    usage: StepUsage | None = None
    """Beside a step of the model: the tokens to report, in place of 1,000 input, 200 read from the
    cache and 40 output."""
    capture: dict[str, str] = {}
    """Beside a step of the model: regular expressions over the tool results so far. The last match,
    or its first group, is `{NAME}` from here on. No match is an error."""

    @field_validator("capture")
    @classmethod
    def _patterns(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            if not name.isidentifier():
                raise ValueError(f"`{name}` cannot be a placeholder; use letters, digits and `_`")
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
        return patterns

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in ACTIONS) != 1:
            raise ValueError(f"a step takes exactly one of {', '.join(ACTIONS)}")
        if self.compact is False:
            raise ValueError("`compact` must be true; to do without it, leave out the step")
        if any(each.action not in CALLS for each in self.calls or ()):
            raise ValueError(f"`calls` takes only {', '.join(CALLS)}")
        if self.fork is not None and self.action not in ("skill", "command"):
            raise ValueError("`fork` goes with a `skill` or a `command` step")
        if any(each.fork is not None for each in self.calls or ()):
            raise ValueError("a skill with a `fork` needs a step of its own, outside `calls`")
        if any(each.message for each in (self.spawn.script if self.spawn else self.fork or ())):
            raise ValueError(f"no user talks to a subagent, so it takes no {', '.join(MESSAGES)}")
        return self

    @property
    def action(self) -> str:
        return next(action for action in ACTIONS if getattr(self, action) is not None)

    @property
    def message(self) -> str | None:
        """What the user types, in a step that is theirs."""
        command = "compact" if self.compact else self.command
        return f"/{command.removeprefix('/')}" if command else self.user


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
