"""The result of an A/B experiment: `detail` of an `ab` cell, and the core of `compare --json`."""

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode
from flipwatch.model.usage import Figures

COMPARISON_FORMAT = 1
NOT_YET_KNOWN = "not-yet-known"
COMPARED_FIGURES = ("tokens", "dollars", "seconds")


class Estimate(Record):
    """The treatment minus the control, with a 95% interval where there are pairs enough."""

    difference: float
    interval: tuple[float, float] | None = None


class Arm(Record):
    """What one arm did in this run alone."""

    name: str
    passed: int = 0
    trials: int = 0
    mean: Figures = Field(default_factory=Figures)


class Comparison(Record):
    """One treatment against the control, on all the pairs that describe them now."""

    treatment: str
    verdict: str
    """`helps`, `hurts`, `no-effect` or `not-yet-known`."""
    pairs: int
    control_passed: int
    treatment_passed: int
    pass_rate: Estimate
    tokens: Estimate | None = None
    """None where the agent does not report the figure."""
    dollars: Estimate | None = None
    seconds: Estimate | None = None
    summary: str = ""


class Experiment(Record):
    control: str
    margin: float
    arms: list[Arm] = []
    comparisons: list[Comparison] = []


class CaseComparison(Record):
    case: str
    pairs: int = 0
    control_passed: int = 0
    treatment_passed: int = 0
    skipped: str | None = None
    """Why the case cannot be compared on these agents."""
    error: str | None = None
    """Why trials that it should have had were not judged."""


class AgentComparison(Experiment):
    """compare.json: the second agent is the treatment, and the first the control."""

    format: int = COMPARISON_FORMAT
    run: str = ""
    verdict: str = NOT_YET_KNOWN
    cases: list[CaseComparison] = []

    @property
    def exit_code(self) -> ExitCode:
        if any(case.error for case in self.cases):
            return ExitCode.NOT_JUDGED
        return ExitCode.OK if self.comparisons else ExitCode.NOTHING_RAN
