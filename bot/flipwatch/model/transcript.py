"""What an agent did for one prompt, in the same shape for every CLI."""

from typing import Any, Literal

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.errors import TrialError
from flipwatch.model.usage import Figures, Usage

ToolKind = Literal["shell", "write", "read", "skill", "spawn", "other"]


class ToolCall(Record):
    id: str = ""
    name: str
    """The CLI's own name for the tool."""
    kind: ToolKind = "other"
    """The portable name."""
    arguments: dict[str, Any] = {}
    target: str = ""
    """The main argument, by kind: the command, the path, the skill, the child's prompt."""
    result: str | None = None
    failed: bool = False


class Turn(Record):
    """One reply of the model."""

    text: str = ""
    tool_calls: list[ToolCall] = []
    usage: Usage | None = None
    model: str | None = None
    subagent: str | None = None
    """The id of the child that took this turn; None for the main agent."""


class Subagent(Record):
    id: str
    name: str = ""
    model: str | None = None
    usage: Usage | None = None


class Ending(Record):
    kind: Literal["finished", "timeout", "max_turns", "exit", "error"] = "finished"
    """`exit`: a non-zero status with no known cause. `error`: a cause that `error` names."""
    exit_code: int | None = None
    error: TrialError | None = None
    detail: str = ""
    """The end of stderr, where that explains the ending."""


class Transcript(Record):
    role: str | None = None
    prompt: str = ""
    turns: list[Turn] = []
    final_text: str = ""
    ending: Ending = Field(default_factory=Ending)
    session_id: str | None = None
    model: str | None = None
    """The model that answered, which may not be the one that was asked for."""
    usage: Usage | None = None
    """This prompt alone, subagents included wherever they can be known."""
    usage_by_model: dict[str, Usage] = {}
    subagents: list[Subagent] = []
    dollars: float | None = None
    seconds: float = 0
    notes: list[str] = []
    """What a reader should know: another model answered, the output was cut short."""
    unknown_events: list[Any] = []

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.tool_calls]

    @property
    def figures(self) -> Figures:
        return Figures(
            turns=sum(turn.subagent is None for turn in self.turns),
            seconds=round(self.seconds, 3),
            tokens=self.usage.total if self.usage else None,
            dollars=self.dollars,
        )
