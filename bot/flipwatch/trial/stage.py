"""What an agent or a team is given in a trial, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from flipwatch.graders import Grader
from flipwatch.model.case import Case, Control
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.script import ModelRequest
from flipwatch.model.transcript import Transcript
from flipwatch.sandbox import Sandbox


@dataclass(frozen=True)
class TrialContext:
    sandbox: Sandbox
    case: Case
    """With its variant applied."""
    script: Control | None
    """The scripted model's turns, by role for a team. None in a live trial."""
    folder: Path
    """The trial's evidence folder."""
    grade: Callable[[list[Grader], Evidence], list[Grade]]
    """Grades work in progress, for a team's gates."""


@dataclass
class AgentWork:
    transcripts: list[Transcript]
    requests: list[ModelRequest] | None = None
    grades: list[Grade] = field(default_factory=list)
    """What was judged on the way, such as a team's gates."""
    failed_role: str | None = None


class TrialAgent(Protocol):
    @property
    def version(self) -> str | None: ...

    def work(self, context: TrialContext) -> AgentWork: ...
