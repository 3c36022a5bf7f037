"""A probe's script: the scripted model's turns, and the user's messages."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from flipwatch.model.base import JsonData, Spec

CALLS = ("shell", "write", "edit", "read", "skill", "mcp", "tool")
MESSAGES = ("user", "command", "compact")
ACTIONS = ("say", *CALLS, "calls", "spawn", "fault", *MESSAGES)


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
