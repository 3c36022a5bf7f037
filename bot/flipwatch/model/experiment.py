"""The result of an A/B experiment: `detail` of an `ab` cell, and the core of `compare --json`."""

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.usage import Figures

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
