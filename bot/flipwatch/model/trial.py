"""One line of trials.jsonl."""

from typing import Any, NamedTuple, Self

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.errors import TrialError
from flipwatch.model.grade import Grade, Outcome
from flipwatch.model.usage import Figures

TRIAL_FORMAT = 1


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
    error: TrialError | None = None
    figures: Figures = Field(default_factory=Figures)
    roles: dict[str, Figures] = {}
    failed_role: str | None = None
    """The role at which a team's failure began."""
    model: str | None = None
    attempts: int = 1
    abandoned: list[Figures] = []
    """What earlier attempts spent before the provider failed them."""
    notes: list[str] = []
    evidence: str | None = None
    """The evidence folder, relative to the run's."""
    sandbox: str | None = None
    """Where the sandbox was kept, with --keep."""

    @classmethod
    def of(cls, key: TrialKey, **fields: Any) -> Self:
        return cls(case=key.case, agent=key.agent, variant=key.variant, index=key.number, **fields)

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.case, self.agent, self.variant, self.index)

    @property
    def judged(self) -> bool:
        return self.outcome != "error"

    @property
    def reasons(self) -> list[str]:
        """Why the trial did not pass."""
        if self.error:
            return [str(self.error)]
        return [f"{each.grader}: {each.reason}" for each in self.grades if each.outcome == "fail"]
