"""What an agent did for one prompt and what that cost, in the same shape for every CLI."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from flipwatch.model.base import Record, Spec
from flipwatch.model.errors import TrialError

ToolKind = Literal["shell", "write", "read", "skill", "spawn", "other"]
Permission = Literal["allowed", "asked", "blocked"]
Part = Literal[
    "output",
    "stream",
    "events",
    "results",
    "children",
    "hooks",
    "files",
    "git",
    "stubs",
    "outside",
    "screen",
]
"""Of the evidence. `events` are the turns and tool calls, and `children` those of subagents."""
GapState = Literal["cut", "garbled", "unreadable"]

LONGEST_UNKNOWN_EVENT = 2_000
OUTPUT_CUT = "the output was too long, and its middle was left out"
REPLY_CUT = "the reply was cut short at `max_tokens`"
CHILD_MISSING = "a subagent's tokens are not reported, so the usage leaves them out"
UNNAMED = "(unnamed)"
"""How the name of a call starts, if the agent did not tell which tool it was."""
LEFT_OUT = re.compile(r"\n\[\d+ characters left out\]\n")


class Gap(Record):
    """A part of the evidence that is not whole, so that nothing is known to be absent from it."""

    part: Part
    state: GapState
    detail: str
    path: str | None = None
    """The folder, where it concerns only one."""


def is_garbled(line: str) -> bool:
    """A line that was meant as a JSON event, and is none. Plain logging is not."""
    line = line.lstrip("\ufeff").strip()
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(line), dict):
            return False
    if line.startswith("{") or re.search(r'"type" ?:', line):
        return True
    if '{"' not in line:  # it may have lost its front
        return '":' in line and line.endswith("}")
    try:
        json.JSONDecoder().raw_decode(line, line.index('{"'))
    except (ValueError, RecursionError):
        return True
    return line.count("{") != line.count("}")


class Usage(Record):
    """Token counts. The classes never overlap, whatever a CLI's own habit is."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output + self.reasoning

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(**{name: max(0, count - getattr(other, name)) for name, count in self})

    @classmethod
    def sum(cls, parts: "Iterable[Usage | None]") -> "Usage | None":
        """The sum of the known parts; None when there are none."""
        known = [part for part in parts if part is not None]
        return sum(known, cls()) if known else None

    @classmethod
    def from_totals(cls, *, cached_in_input: bool = False, **counts: int) -> "Usage":
        """From counts whose output has the reasoning in it, and whose input may have the cache."""
        usage = cls(**counts)
        cached = usage.cache_read + usage.cache_write if cached_in_input else 0
        return usage - cls(input=cached, output=usage.reasoning)


class Price(Spec):
    """Dollars for a million tokens. Cache rates default to `input`, reasoning to `output`."""

    input: float = Field(ge=0)
    """Tokens of the prompt that were not read from the cache or written to it."""
    output: float = Field(ge=0)
    """Tokens of the reply, without reasoning."""
    cache_read: float | None = Field(default=None, ge=0)
    """Tokens read from the provider's cache."""
    cache_write: float | None = Field(default=None, ge=0)
    """Tokens written to it."""
    reasoning: float | None = Field(default=None, ge=0)
    """Tokens of reasoning."""


class Figures(Record):
    """What a trial took, or the mean or sum over several. None means unknown, never zero."""

    turns: float | None = None
    seconds: float | None = None
    tokens: float | None = None
    dollars: float | None = None

    @classmethod
    def sum(cls, parts: "list[Figures]") -> "Figures":
        """A figure that is unknown in any part is unknown in the sum."""
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{n: sum(v) for n, v in columns.items() if v and None not in v})

    @classmethod
    def mean(cls, parts: "list[Figures]") -> "Figures":
        return cls.sum(parts).divided(len(parts))

    def divided(self, by: int) -> "Figures":
        return Figures(**{name: round(value / by, 6) for name, value in self if value is not None})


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
    """It was refused, or it went wrong. A command that exits non-zero has failed."""
    exit_unknown: bool = False
    """A command whose exit status the CLI did not show, so that not failing proves nothing."""
    permission: Permission | None = None
    """None where the CLI does not tell, or the call went wrong before it came to that."""
    held_by: Literal["rule", "hook"] | None = None
    """What asked or blocked, unless it was the CLI's own default."""

    @property
    def result_is_cut(self) -> bool:
        return bool(self.result and LEFT_OUT.search(self.result))

    @property
    def summary(self) -> str:
        """The call on one line: `Bash: make test (failed)`."""
        what = self.target or json.dumps(self.arguments, ensure_ascii=False)
        return f"{self.name}: {' '.join(what.split())}{' (failed)' if self.failed else ''}"


class Turn(Record):
    """One reply of the model."""

    text: str = ""
    tool_calls: list[ToolCall] = []
    usage: Usage | None = None
    early_usage: Usage | None = Field(default=None, exclude=True)
    """Counted as the reply began, so without most of its output. A budget goes by it meanwhile."""
    model: str | None = None
    subagent: str | None = None
    """The id of the child that took this turn; None for the main agent."""


class Subagent(Record):
    id: str
    name: str = ""
    model: str | None = None
    usage: Usage | None = None


class HookRun(Record):
    """A command that the CLI ran for a hook, or to start an MCP server."""

    event: str | None = None
    """None for a server."""
    command: str
    tool: str = ""
    call: str = ""
    """The id of the tool call that set it off."""
    exit_code: int | None = None
    """None if it was ended before it had one."""
    stdout: str = ""
    stderr: str = ""


class Snapshot(Record):
    """What a terminal showed: a dialog, or else the screen with its scrollback."""

    text: str
    answer: str | None = None
    """What flipwatch chose or pressed, if it is a dialog."""

    @property
    def title(self) -> str:
        return "Screen" if self.answer is None else f"Dialog, answered with {self.answer}"


class Ending(Record):
    kind: Literal["finished", "timeout", "max_turns", "exit", "error"] = "finished"
    """`exit`: a non-zero status with no known cause. `error`: a cause that `error` names."""
    exit_code: int | None = None
    """An `exit` has none where a terminal's interface crashed and its process lived on."""
    error: TrialError | None = None
    detail: str = ""
    """The end of stderr or of the screen, where that explains the ending."""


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
    hooks: list[HookRun] | None = None
    """None unless they were recorded."""
    tools: list[str] | None = None
    """The names of those that the agent had, where its CLI tells."""
    permission_mode: str | None = None
    screens: list[Snapshot] = []
    """Oldest first. There are none unless it ran in a terminal."""
    dollars: float | None = None
    seconds: float = 0
    notes: list[str] = []
    """What a reader should know: another model answered, the output was cut short."""
    gaps: list[Gap] = []
    unknown_events: list[Any] = []
    has_events: bool = True
    """False for a program that reports only its text, so that its tool calls are unknown."""
    session_usage: dict[str, Usage] = Field(default={}, exclude=True)
    """A CLI's running totals by model, from which the next prompt's share is worked out."""
    stated_dollars: float | None = Field(default=None, exclude=True)
    """What the CLI says that this prompt cost, for a model that has no price."""
    session_dollars: float = Field(default=0, exclude=True)
    """The CLI's running total of that."""
    conversation: list[str] = Field(default=[], exclude=True)
    """A chat's messages so far, for the next prompt."""

    @model_validator(mode="after")
    def _gaps_from_notes(self) -> Self:
        """Evidence that was stored without gaps tells of them in its notes."""
        if not self.gaps:
            told: dict[str, tuple[Part, ...]] = {
                OUTPUT_CUT: ("output", "stream"),
                REPLY_CUT: ("output",),
                CHILD_MISSING: ("children",),
            }
            for note in self.notes:
                self.add_gap(told.get(note, ()), "cut", note)
            if any(call.result_is_cut for call in self.tool_calls):
                self.add_gap(["results"], "cut", "a tool's result was too long to keep whole")
            # A long line is stored clipped, and would look garbled.
            lines = (e for e in self.unknown_events if isinstance(e, str))
            if any(len(line) < LONGEST_UNKNOWN_EVENT and is_garbled(line) for line in lines):
                self.add_gap(["events"], "garbled", "a line of the output is not JSON")
        return self

    def add_gap(self, parts: Iterable[Part], state: GapState, detail: str) -> None:
        """Only the first of each kind is kept."""
        for part in parts:
            if not any((gap.part, gap.state) == (part, state) for gap in self.gaps):
                self.gaps.append(Gap(part=part, state=state, detail=detail))

    @classmethod
    def joined(cls, parts: "list[Transcript]") -> "Transcript":
        """Several roles as one. It ends as the first that ended badly, or else as the last."""
        if len(parts) == 1:
            return parts[0]
        models = dict.fromkeys(model for part in parts for model in part.usage_by_model)
        costs = [part.dollars for part in parts if part.usage]
        bad = (part.ending for part in parts if part.ending.kind != "finished")
        return cls(
            prompt=parts[0].prompt,
            turns=[turn for part in parts for turn in part.turns],
            final_text=parts[-1].final_text,
            ending=next(bad, parts[-1].ending),
            model=parts[-1].model,
            usage=Usage.sum(part.usage for part in parts),
            usage_by_model={
                model: sum((part.usage_by_model.get(model, Usage()) for part in parts), Usage())
                for model in models
            },
            subagents=[child for part in parts for child in part.subagents],
            screens=[screen for part in parts for screen in part.screens],
            dollars=sum(filter(None, costs)) if costs and None not in costs else None,
            seconds=sum(part.seconds for part in parts),
            notes=[note for part in parts for note in part.notes],
            gaps=[gap for part in parts for gap in part.gaps],
            unknown_events=[event for part in parts for event in part.unknown_events],
        )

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
