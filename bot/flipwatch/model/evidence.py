"""What a trial left behind."""

from typing import Literal

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.grade import Grade
from flipwatch.model.script import ModelRequest
from flipwatch.model.transcript import ToolCall, Transcript
from flipwatch.model.usage import Figures

EVIDENCE_FORMAT = 1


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
    uncommitted: list[str] = []
    """The paths that `git status` would list."""


class TreeState(Record):
    """The agent's directory at one moment. Paths are relative to it."""

    files: dict[str, FileState] = {}
    git: GitState = Field(default_factory=GitState)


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
    notes: list[str] = []


class StoredChanges(Record):
    """What the stored copies of changed files cannot tell by themselves."""

    format: int = EVIDENCE_FORMAT
    deleted: list[str] = []
    executable: list[str] = []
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

    @property
    def final_text(self) -> str:
        return self.transcripts[-1].final_text if self.transcripts else ""

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for transcript in self.transcripts for call in transcript.tool_calls]

    @property
    def figures(self) -> Figures:
        return Figures.sum([transcript.figures for transcript in self.transcripts])
