"""A probe's script, and the requests that the scripted model received."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from flipwatch.model.base import JsonData, Record, Spec
from flipwatch.model.transcript import ToolKind
from flipwatch.model.usage import Usage

Wire = Literal["anthropic", "openai-responses", "openai-chat", "gemini"]
ACTIONS = ("say", "shell", "write", "read", "skill", "spawn", "tool", "fault")


class Write(Spec):
    path: str
    content: str = ""


class Spawn(Spec):
    prompt: str = "Do the task."
    agent: str | None = None
    """The kind of subagent, such as the name of an agent file."""
    args: dict[str, JsonData] = {}
    """More arguments for the CLI's spawn tool."""
    script: "list[Step]" = []
    """The child's own turns."""


class RawTool(Spec):
    name: str
    args: dict[str, JsonData] = {}


class Fault(Spec):
    status: int = Field(ge=400, le=599)
    times: int | None = Field(default=None, ge=1)
    """How many requests get the fault. By default all of them, from this step on."""


class StepUsage(Spec):
    input: int = Field(default=0, ge=0)
    cache_read: int = Field(default=0, ge=0)
    cache_write: int = Field(default=0, ge=0)
    output: int = Field(default=0, ge=0)
    reasoning: int = Field(default=0, ge=0)


class Step(Spec):
    """One turn of the scripted model: one action, and the tokens to report for it."""

    say: str | None = None
    shell: str | None = None
    write: Write | None = None
    read: str | None = None
    skill: str | None = None
    spawn: Spawn | None = None
    tool: RawTool | None = None
    fault: Fault | None = None
    usage: StepUsage | None = None
    capture: dict[str, str] = {}
    """Regular expressions over the tool results so far. Each gives a `{name}` to use from here."""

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
        return self


class OfferedTool(Record):
    name: str
    kind: ToolKind = "other"
    description: str = ""
    parameters: dict[str, Any] = {}


class ModelRequest(Record):
    """One request from the CLI to the scripted model."""

    wire: Wire
    path: str = ""
    sender: Literal["main", "child", "side"] = "main"
    """`side` is housekeeping, such as asking for a title."""
    subagent: str | None = None
    """Which child sent it: the same for all of one child's requests."""
    prompt_index: int = 0
    """Which of the trial's prompts was running, from 0."""
    model: str | None = None
    system: str = ""
    tools: list[OfferedTool] = []
    images: int = 0
    body: Any = None
    status: int = 200
    usage: Usage | None = None
    """The tokens that the reply reported."""
