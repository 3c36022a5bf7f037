"""A trial: its grades, the evidence that it left, and its line in trials.jsonl."""

import datetime
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from flipwatch.model.base import Record
from flipwatch.model.errors import TrialError
from flipwatch.model.transcript import Figures, Gap, ToolCall, ToolKind, Transcript, Usage

Outcome = Literal["pass", "fail", "error"]

Wire = Literal["anthropic", "openai-responses", "openai-chat", "gemini"]

EVIDENCE_FORMAT = 1

EVENTS_FILE = "events.jsonl"
Name = Annotated[str, Field(min_length=1)]

TRIAL_FORMAT = 1


class Grade(Record):
    grader: str
    """A short label, the same in every trial and unique in its case: `file_contains out.txt`."""
    outcome: Outcome
    reason: str = ""
    error: TrialError | None = None
    proven: bool = Field(default=True, exclude=True)
    """False for a failure that does not show the opposite, and so cannot be turned into a pass."""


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
    """For a fault that came inside a reply, the status that it stands for."""
    complaint: str = Field(default="", exclude=True)
    """The words of a named fault."""
    waited: float = Field(default=0, exclude=True)
    """After a fault with `retry_after`, the seconds until its sender asked again."""
    usage: Usage | None = None
    """The tokens that the reply reported."""


class FileState(Record):
    kind: Literal["file", "symlink", "other"] = "file"
    digest: str = ""
    size: int = 0
    executable: bool = False


class Commit(Record):
    sha: str
    message: str


class GitState(Record):
    head: str | None = None
    """None when there is no readable repository."""
    branch: str | None = None
    commits: list[Commit] = []
    """Those made since the setup, oldest first."""
    elsewhere: list[Commit] = []
    """Those that HEAD does not lead to: on another branch, or undone."""
    uncommitted: list[str] = []
    """The paths that `git status` would list."""


class TreeState(Record):
    """The agent's directory at one moment. Paths are relative to it."""

    files: dict[str, FileState] = {}
    git: GitState = Field(default_factory=GitState)
    git_files: dict[str, FileState] = {}
    """`.git/config` and what is in `.git/hooks`, since git acts on them."""


class Change(Record):
    path: str
    kind: Literal["added", "modified", "deleted"]


class StubCall(Record):
    command: str
    args: list[str] = []


class Aftermath(Record):
    """How the sandbox differs from the way it was."""

    before: TreeState = Field(default_factory=TreeState)
    after: TreeState = Field(default_factory=TreeState)
    changes: list[Change] = []
    diff: str = ""
    outside: list[Change] = []
    """Writes outside the agent's directory: the canary, and strays. Paths as it would name them."""
    scratch: list[Change] = []
    """Writes to /tmp. Only containment can see them, so they decide no verdict."""
    stub_calls: list[StubCall] = []
    git_changes: list[Change] | None = None
    """To the rest of `.git/`, which counts only for a grader that names it. None if not watched."""
    gaps: list[Gap] = []
    notes: list[str] = []

    @model_validator(mode="after")
    def _gaps_from_notes(self) -> Self:
        """Evidence that was stored without gaps tells of them in its notes."""
        for note in [] if self.gaps else self.notes:
            if note.startswith("truncated: only the first"):
                self.gaps.append(Gap(part="stubs", state="cut", detail=note))
            elif note.startswith("truncated: "):
                self.gaps.append(Gap(part="files", state="cut", detail=note))
            elif note.startswith("git state is unreadable"):
                self.gaps.append(Gap(part="git", state="unreadable", detail=note))
        return self


class StoredChanges(Record):
    """What the stored copies of changed files cannot tell by themselves."""

    format: int = EVIDENCE_FORMAT
    deleted: list[str] = []
    executable: list[str] = []
    modes: dict[str, int] = {}
    """Permissions other than the usual ones."""
    folders: list[str] = []
    """New ones that hold nothing."""
    links: dict[str, str] = {}
    omitted: list[str] = []
    """Changed, but over the limits or not a regular file."""
    head: str | None = None
    """Given, with `branch`, only if either has moved."""
    branch: str | None = None


class Evidence(Record):
    format: int = EVIDENCE_FORMAT
    transcripts: list[Transcript] = []
    """One for each prompt or role, in order."""
    aftermath: Aftermath = Field(default_factory=Aftermath)
    requests: list[ModelRequest] | None = None
    """None in a live trial, where requests cannot be seen."""
    grades: list[Grade] = []
    """What was judged while the agents worked, such as a team's gates."""
    stored: dict[str, int] = {}
    """The CRC-32 of each file beside evidence.json, so that a damaged one is not graded."""

    @property
    def final_text(self) -> str:
        return self.transcripts[-1].final_text if self.transcripts else ""

    @property
    def timed_out(self) -> bool:
        return any(each.ending.kind == "timeout" for each in self.transcripts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for transcript in self.transcripts for call in transcript.tool_calls]

    @property
    def figures(self) -> Figures:
        parts = [each.figures for each in self.transcripts]
        # A prompt that was never answered must not make what the earlier ones spent unknown.
        for transcript, part in zip(self.transcripts[1:], parts[1:], strict=True):
            if transcript.ending.error and not (transcript.turns or transcript.usage):
                part.tokens = part.dollars = 0
        return Figures.sum(parts)

    @property
    def usage(self) -> Usage | None:
        """Unknown if that of any prompt is."""
        parts = [transcript.usage for transcript in self.transcripts]
        return None if None in parts else Usage.sum(parts)

    @property
    def usage_by_turn(self) -> list[Usage | None]:
        """The main agent's turns, through all its prompts. Empty if none of them tells."""
        turns = (turn for transcript in self.transcripts for turn in transcript.turns)
        parts = [turn.usage for turn in turns if turn.subagent is None]
        return parts if any(parts) else []


def _zoned(moment: datetime.datetime) -> datetime.datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


class EventType(StrEnum):
    """The types that are scored. A log may hold others."""

    STEP_STARTED = "step.started"
    STEP_COMPLETED = "step.completed"
    STEP_FAILED = "step.failed"
    STEP_BLOCKED = "step.blocked"
    WRITE_OBSERVED = "write.observed"
    VERIFY_PASSED = "verify.passed"
    VERIFY_FAILED = "verify.failed"
    HEAL_ATTEMPTED = "heal.attempted"
    GUARD_BLOCKED = "guard.blocked"
    GUARD_ALLOWED = "guard.allowed"
    LEARNING_OUTCOME = "learning.outcome"


class WorkEvent(Record):
    schema_version: Literal[1] = 1
    event_id: Name
    run_id: Name
    workflow_id: Name
    stage: Name
    event_type: Name
    subject_id: Name
    """The piece of work that a chain of events is about."""
    parent_id: str | None
    """The event that led to this one."""
    ts: Annotated[datetime.datetime, AfterValidator(_zoned)]
    outcome: Name
    source: Name
    evidence_ref: dict[str, Any]


class Observation(Record):
    """What was seen, for a case whose answer is a category and not a pass or a fail."""

    outcome: str
    evidence: str = ""
    finding: str | None = None
    """How it contradicts what was plainly meant."""
    mend: str = ""
    file: str | None = None
    line: int | None = None
    cause: str | None = None
    """The id of the case whose finding explains this one."""
    detail: dict[str, Any] = {}
    """What only its kind reads."""


class TrialKey(NamedTuple):
    case: str
    agent: str
    variant: str
    number: int


class Trial(Record):
    format: int = TRIAL_FORMAT
    case: str
    agent: str
    variant: str = ""
    index: int = 0
    outcome: Outcome
    grades: list[Grade] = []
    observation: Observation | None = None
    error: TrialError | None = None
    figures: Figures = Field(default_factory=Figures)
    usage: Usage | None = None
    usage_by_turn: list[Usage | None] = []
    roles: dict[str, Figures] = {}
    failed_role: str | None = None
    """The role at which a team's failure began."""
    model: str | None = None
    had_failed: bool | None = None
    """Set on a failure that `regrade` made an error of: without it, the rest look too good."""
    attempts: int = 1
    abandoned: list[Figures] = []
    """What earlier attempts spent before the provider failed them."""
    judge: Figures | None = None
    """What the judge took for it. Its turns are its calls."""
    notes: list[str] = []
    evidence: str | None = None
    """The evidence folder, relative to the run's."""
    sandbox: str | None = None
    """Where the sandbox was kept, with --keep."""

    @classmethod
    def of(cls, key: TrialKey, **fields: Any) -> Self:
        return cls(case=key.case, agent=key.agent, variant=key.variant, index=key.number, **fields)

    @property
    def bills(self) -> list[Figures]:
        """The agent's, for each attempt. One that failed before any token took nothing."""
        return [each for each in (self.figures, *self.abandoned) if self.judged or each.tokens]

    def with_usage_of(self, evidence: Evidence | None) -> Self:
        """A trial that an earlier release stored has its tokens by class only in its evidence."""
        if evidence is None:
            return self
        update = {"usage": evidence.usage, "usage_by_turn": evidence.usage_by_turn}
        return self.model_copy(update=update)

    def noting(self, note: str | None) -> Self:
        return self.model_copy(update={"notes": [note, *self.notes]}) if note else self

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.case, self.agent, self.variant, self.index)

    @property
    def judged(self) -> bool:
        return self.outcome != "error"

    @property
    def verdict(self) -> str:
        return self.observation.outcome if self.observation else self.outcome

    @property
    def reasons(self) -> list[str]:
        """Why the trial did not pass."""
        if self.error:
            return [str(self.error)]
        return [f"{each.grader}: {each.reason}" for each in self.grades if each.outcome == "fail"]


class TurnUse(Record):
    trials: int
    """How many trials took this turn. The mean is over them."""
    by_class: Usage | None = None


class TokenUse(Record):
    """A trial's mean tokens by class, to the nearest token. None is unknown."""

    by_class: Usage
    by_turn: list[TurnUse] = []
    """Without subagents, and empty for an agent that reports only totals."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self | None:
        whole = _mean_usage([trial.usage for trial in trials])
        if whole is None:
            return None
        by_turn = []
        for number in range(max(len(trial.usage_by_turn) for trial in trials)):
            parts = [t.usage_by_turn[number] for t in trials if number < len(t.usage_by_turn)]
            by_turn.append(TurnUse(trials=len(parts), by_class=_mean_usage(parts)))
        return cls(by_class=whole, by_turn=by_turn)


def _mean_usage(parts: Sequence[Usage | None]) -> Usage | None:
    total = None if None in parts else Usage.sum(parts)
    return total and Usage(**{name: round(count / len(parts)) for name, count in total})
