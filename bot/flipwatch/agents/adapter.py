"""What flipwatch needs to know about a CLI."""

import base64
import mimetypes
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from flipwatch.agents.events import Event
from flipwatch.agents.npm import Package
from flipwatch.agents.stream import StreamReader
from flipwatch.model.case import Options
from flipwatch.model.transcript import ToolKind
from flipwatch.model.trial import Wire
from flipwatch.sandbox import Process

if TYPE_CHECKING:
    from flipwatch.agents.inventory import Repository
    from flipwatch.agents.ui import Ui
    from flipwatch.model.elements import Inventory

RETRIES = 3
"""A CLI's own retries of one request. Their defaults can outlast a case's timeout."""
LONGEST_ARGUMENT = 100_000
"""Bytes. Linux refuses to start a program with an argument or variable of over 128 KiB."""

RESUME_WHILE_TALKING = "resume, with permissions or a user's step"
ONLY_BY_ID = {RESUME_WHILE_TALKING: "the protocol that it then speaks finds a session by its id"}

Tools = Mapping[ToolKind, tuple[str, ...]]


HookEvents = Mapping[str, Mapping[str, tuple[str, ...]]]
"""For each event: the steps that cause it ("" is any run), and what a `matcher` then meets."""


@dataclass(frozen=True)
class Layout:
    """Where a CLI looks in a project. The first of each is the one that it calls its own."""

    instruction_files: tuple[str, ...] = ()
    skill_folders: tuple[str, ...] = ()
    hook_files: tuple[str, ...] = ()
    hook_events: HookEvents = field(default_factory=dict, hash=False)
    flat_hook_keys: tuple[str, ...] = ()
    """If a hook may stand by itself in an event's list: the keys that can hold its command."""
    other_files: tuple[str, ...] = ()
    """Globs for more of its own files, by which a repository is known to use it."""


@dataclass(frozen=True)
class Login:
    """One way for a CLI to log in."""

    name: str
    """A variable, or a file's path in the home."""
    payer: Literal["API account", "subscription", "cloud account", "gateway"] = "API account"
    form: Literal["key", "file", "switch"] = "key"
    """A switch is a variable that turns the CLI to another provider."""
    keys: tuple[str, ...] = ()
    """The runner's secrets that go with a switch. List only those that open nothing but models."""
    settings: tuple[str, ...] = ()
    """The runner's other variables that go with it, such as a region."""
    url: str = ""
    """The variable that holds its address, which goes with it too."""
    provider: str = ""
    """It serves only the models named PROVIDER/MODEL."""
    only_if_named: bool = False
    """That the runner has it is no sign that this CLI is set up for it."""
    sign: str = ""
    """The JSON key that a file has only while its owner is logged in to a subscription."""


@dataclass(frozen=True)
class UsualTools:
    """What a CLI calls its tools. The scripted model tries these when they were taken away."""

    wire: Wire
    tools: Mapping[str, tuple[str, ...]]
    """Each with its required arguments. There must be one to run a command and one to spawn."""
    agent_argument: str
    """Names the kind of subagent. Some CLIs honour it and leave it out of the schema."""
    default_agent: str
    patch_command: str | None = None
    """The shell command that applies a patch, for a model that is offered no tool to write with."""
    mcp_tool: str = "mcp__{server}__{tool}"


@dataclass(frozen=True)
class Image:
    path: Path
    data: bytes

    @property
    def media_type(self) -> str:
        return mimetypes.guess_type(self.path)[0] or "image/png"

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()


@dataclass(frozen=True)
class Job:
    """One prompt for a CLI."""

    prompt: str
    cwd: Path
    work: Path
    """The repository, of which `cwd` may be a worktree."""
    home: Path
    version: tuple[int, ...]
    rules: str | None
    options: Options
    model: str | None
    url: str | None
    """The scripted model, or the agent's `endpoint`. None means the CLI's own provider."""
    session: str | None
    """The session to resume."""
    images: list[Image]
    args: list[str]
    """The user's own arguments, which the adapter must place on the command line."""
    env: dict[str, str]
    """The keys and the user's own variables. They are laid over those of the launch."""
    read_settings: Callable[[str], dict[str, Any]]
    """The user's own settings in a JSON or TOML file of the home."""
    messages: Sequence[str] = ()
    """More for the user to send, each once the last is answered. Only with `conversation`."""
    before_message: Callable[[], None] = lambda: None
    """Call it just before each of them is sent."""
    servers: Mapping[str, list[str]] = field(default_factory=dict)
    """The command of each of `options.mcp_servers`."""
    shell_wrapper: Path | None = None
    """With `record_hooks` or `dry_shell`: each hook and command must go to it, as one argument."""
    read_work: Callable[[str], bytes | None] = lambda _: None
    unpacked: Path | None = None
    """Where the install put the files of `Package.packed`."""
    program: Path = Path()
    """The CLI's own."""
    bridge: Path | None = None
    """The program of the mode's `bridge`."""
    before_refusal: Callable[[], None] = lambda: None
    """Call it before a message that is no step: the one that follows a refusal in a terminal."""

    scripted: bool = False
    """This is a probe, which no setting may lead away from `url`."""

    def has_flag(self, *flags: str) -> bool:
        return any(argument.partition("=")[0] in flags for argument in self.args)

    def without(self, *flags: str, starting: str = "") -> tuple[list[str], list[str]]:
        """The user's arguments less each of these flags whose value starts so, and those values."""
        kept, values, ahead = [], [], list(self.args)
        while ahead:
            flag, equals, value = (word := ahead.pop(0)).partition("=")
            if flag in flags and equals and value.startswith(starting):
                values.append(value)
            elif word in flags and ahead and ahead[0].startswith(starting):
                values.append(ahead.pop(0))
            else:
                kept.append(word)
        return kept, values

    def default(self, flag: str, *values: object, unless: Iterable[str] = ()) -> list[str]:
        """A flag, or nothing when a value is unset or the user gave that flag or a rival."""
        if self.has_flag(flag, *unless) or None in values:
            return []
        return [flag, *map(str, values)]

    def resume_flags(self, by_id: str, latest: str, fork: str) -> list[str]:
        """`by_id` takes the session. `fork` goes with it."""
        if not self.session or self.has_flag(by_id, latest):
            return []
        if self.options.resume == "latest":
            return [latest]
        return [by_id, self.session, *[fork] * (self.options.resume == "fork")]

    @property
    def trusted(self) -> bool:
        return not self.options.untrusted

    @property
    def missing_directory(self) -> Path | None:
        return self.cwd if self.options.directory == "missing" else None

    @property
    def v1_url(self) -> str | None:
        """`url` as OpenAI's clients want it: with the API's version, unless it has a path."""
        return self.url if not self.url or urlsplit(self.url).path else f"{self.url}/v1"


@dataclass
class Launch:
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    stdin: str | None = None
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Defaults for JSON or TOML files in the home. What the case put there outranks them."""
    files: dict[str, str] = field(default_factory=dict)
    """Other files to write in the home."""
    drive: Callable[[Job, Process, StreamReader], None] | None = None
    """Talks to it while it runs, in place of `stdin`. The reader gets each line first."""
    program: str | None = None
    """Gets `args` in place of the CLI, which it may start in turn."""
    ui: "Ui | None" = None
    """With one it runs in a terminal, and the reader has only its session files."""
    secrets: Sequence[str] = ()
    """Pieces of a key that the launch has put where the agent can read them."""
    forced: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For files in `settings`: what outranks the case's. None removes a key."""


@dataclass(frozen=True)
class Bridge:
    """A program that speaks a protocol for a CLI. It is pinned, so only the CLI changes."""

    package: Package
    version: str


@dataclass(frozen=True)
class Mode:
    """Another way to drive a CLI. Its `launch`, `reader` and `offers` replace the adapter's."""

    launch: Callable[[Job], Launch]
    reader: type[StreamReader]
    offers: Collection[str] = ()
    refuses: Mapping[str, str] = field(default_factory=dict)
    """Beside the adapter's own."""
    bridge: Bridge | None = None


@dataclass(frozen=True)
class Adapter:
    title: str
    package: Package
    launch: Callable[[Job], Launch]
    reader: type[StreamReader]
    key_variables: tuple[str, ...]
    """Any one of these logs it in. A probe gets a dummy value in the first."""
    login_file: str | None = None
    """Where in the home it keeps a subscription's login."""
    layout: Layout = Layout()
    refuses: Mapping[str, str] = field(default_factory=dict)
    """Why it cannot do an option, by the option's name, `rules` or `directory: missing`."""
    login_hint: str = ""
    """How a person logs in to it: "run `acme login`"."""
    usual_tools: UsualTools | None = None
    """Without them, the scripted model takes it for the CLI that it is most like."""
    child_header: str | None = None
    """An HTTP header that only its subagents' requests have."""
    is_housekeeping: Callable[[Mapping[str, str], str], bool] | None = None
    """Whether a request is for its own housekeeping, by its headers and the last text."""
    litter: tuple[str, ...] = ()
    """How the paths start that it leaves in /tmp by itself."""
    varying: tuple[str, ...] = ()
    """Patterns for what is different in its requests each time."""
    offers: Collection[str] = ()
    """Which it can do of `permission_mode`, `on_ask`, `plugins`, `mcp_servers`, `record_hooks`,
    `dry_shell`, `command`, `compact`, `screen`, `resume: latest` and `resume: fork`;
    `conversation`: several messages in one run; and `screen`: it keeps a terminal's."""
    agent_commands: str = "*"
    """A shell pattern that tells the agent's own commands from those of hooks and servers."""
    launch_corrections: tuple[str, ...] = ()
    """Each change to `launch` that may change a verdict, oldest first. Never drop one."""
    known_tools: str = ""
    """A pattern for the names of its own tools, beyond those that its reader sorts by kind."""
    inventory: "Callable[[Repository], Inventory] | None" = None
    """Finds a repository's setup for the audit. Without it, `layout` is gone by."""
    hook_input: Callable[[Event], Event] = lambda given: given
    """Puts a hook's input in the usual keys: `hook_event_name`, `tool_name` and `tool_input`."""
    modes: Mapping[str, Mode | str] = field(default_factory=dict)
    """`terminal` and `acp`, where it has them. One given as `module:name` is imported when used."""
    bridge: Bridge | None = None
    """Installed beside the CLI."""
    refuses_headless: Mapping[str, str] = field(default_factory=dict)
    """Like `refuses`, for `on_ask: allow` and `RESUME_WHILE_TALKING`, which a mode may do."""
    saved_sessions: str | None = None
    """`module:name` of its `SessionStore`, by which `evaluate` reads a person's own sessions."""
    logins: tuple[Login, ...] = ()
    """Best first. By default `login_file`, then `key_variables`."""
    route_variables: str = ""
    """A pattern for the variables, beside its logins', that lead elsewhere. A probe gets none."""
    for_probe: Callable[[Job], Job] = lambda job: job
    """Overrides what in the user's own arguments would lead a probe elsewhere."""

    @property
    def all_logins(self) -> tuple[Login, ...]:
        files = [Login(self.login_file, "subscription", "file")] if self.login_file else []
        listed = {each.name for each in self.logins}
        implied = (*files, *map(Login, self.key_variables))
        return (*self.logins, *(each for each in implied if each.name not in listed))

    @property
    def secret_variables(self) -> list[str]:
        """All that may hold a key of its."""
        own = [each.name for each in self.all_logins if each.form == "key"]
        return own + [name for each in self.logins for name in each.keys]

    def in_mode(self, name: str) -> "Adapter":
        if name == "headless":
            return self
        entry = self.modes[name]
        mode: Mode = resolve_name(entry) if isinstance(entry, str) else entry
        refuses = {**self.refuses, **mode.refuses}
        return replace(
            self,
            launch=mode.launch,
            reader=mode.reader,
            offers=mode.offers,
            refuses=refuses,
            bridge=mode.bridge,
        )


def common_hook_events(**matchers: tuple[str, ...]) -> HookEvents:
    """The events that most CLIs share. `matchers` are the names of each step's tool."""
    return {
        **dict.fromkeys(("PreToolUse", "PostToolUse"), matchers),
        **{event: {"": ()} for event in ("UserPromptSubmit", "Stop", "SessionEnd")},
        **{event: {"spawn": ()} for event in ("SubagentStart", "SubagentStop")},
        "SessionStart": {"": ("startup",)},
    }


def native_tools(names: Iterable[str], tools: Tools) -> list[str]:
    """Replace each portable name, such as `shell`, with the CLI's own names."""
    portable = {str(kind): native for kind, native in tools.items()}
    return list(dict.fromkeys(tool for name in names for tool in portable.get(name, (name,))))


def imported_later(place: str) -> "Callable[[Repository], Inventory]":
    """An `inventory` at `module:name`, which a run with no audit need not import."""
    return lambda repository: resolve_name(place)(repository)
