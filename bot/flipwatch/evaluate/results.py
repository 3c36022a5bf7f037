"""The result of `flipwatch evaluate`: evaluation.json."""

from typing import Literal

from pydantic import Field, computed_field

from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode, TrialError
from flipwatch.model.report import INFRA_FAILURE_SHARE, CellResult
from flipwatch.model.transcript import Figures

EVALUATION_FORMAT = 1
Band = Literal["OK", "DRIFT_WARNING", "ROT"]
Unscored = Literal["INSUFFICIENT_EVIDENCE"]
INSUFFICIENT: Unscored = "INSUFFICIENT_EVIDENCE"
BANDS: tuple[Band, ...] = ("ROT", "DRIFT_WARNING", "OK")


def band(score: float, *, ok: float, warning: float) -> Band:
    return "OK" if score >= ok else "DRIFT_WARNING" if score >= warning else "ROT"


def weighted_mean(scores: list[tuple[float | None, float]], digits: int) -> float | None:
    """Of the scores that exist, by their weights. A missing one is left out, not taken for 0."""
    known = [(score, weight) for score, weight in scores if score is not None]
    total = sum(weight for _, weight in known)
    return round(sum(score * weight for score, weight in known) / total, digits) if total else None


class Dimension(Record):
    id: str
    name: str
    weight: float
    score: float | None = None
    evidence: str = ""
    """What the score rests on, or what is missing."""
    error: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> str:
        return "error" if self.error else INSUFFICIENT if self.score is None else "measured"


class WorkScore(Record):
    id: str
    dimensions: list[Dimension]
    weighted_mean: float | None
    verdict: Band | Unscored | Literal["ESCALATED"]


class Behaviour(WorkScore):
    """The means over all the work, and each piece's own scores."""

    works: list[WorkScore] = []


class Component(Record):
    name: str
    weight: float
    score: float | None = None
    status: Band | Unscored = INSUFFICIENT
    rates: dict[str, float | None] = {}
    findings: list[str] = []


class Effectiveness(Record):
    components: list[Component]
    overall: float | None
    status: Band | Unscored
    events: int


class CaseScore(Record):
    id: str
    verdict: Band | Literal["SKIPPED"]
    """ROT beside an `error` is no score: it is how dev-harness-kit shows a judge's fault."""
    score: float | None = None
    axes: dict[str, float] = {}
    reasons: dict[str, str] = {}
    error: str | None = None
    fault: TrialError | None = Field(default=None, exclude=True)
    """What `error` says in words."""
    rounds: list[float] = []
    """The score of each time that it was judged."""


class RubricScore(Record):
    name: str
    agent: str
    verdict: Band | Unscored | Literal["NO_FIXTURES", "NOT_JUDGED", "ERROR"]
    score: float | None = None
    cases: list[CaseScore] = []
    file: str | None = None
    """The repository's own, unless the rubric is built in."""


class Evaluation(Record):
    format: int = EVALUATION_FORMAT
    synthetic: bool = False
    judge: str | None = None
    judge_spent: Figures | None = None
    """Its turns are its calls."""
    behaviour: Behaviour | None = None
    effectiveness: Effectiveness | None = None
    rubrics: list[RubricScore] = []
    cells: list[CellResult] = []
    """Each rubric's verdict against its baseline."""
    gate_failures: list[str] = []
    notices: list[str] = []
    damaged: list[str] = []
    """Those of the notices that name recorded work which can no longer be read."""
    folder: str | None = None

    @property
    def judged(self) -> list[str | None]:
        """For each thing that was put to the judge, its fault or None."""
        cases = [case for rubric in self.rubrics for case in rubric.cases]
        works = self.behaviour.works if self.behaviour else []
        asked = [each for work in works for each in work.dimensions if each.id == "D5"]
        return [case.error for case in cases if case.verdict != "SKIPPED"] + [
            each.error for each in asked if each.error or each.score is not None
        ]

    @property
    def faults(self) -> list[str]:
        return [fault for fault in self.judged if fault]

    @property
    def scored_nothing(self) -> bool:
        if self.behaviour and self.effectiveness:
            scores = [self.behaviour.weighted_mean, *(rubric.score for rubric in self.rubrics)]
            return all(s is None for s in scores + [c.score for c in self.effectiveness.components])
        empty = [rubric.verdict in ("NO_FIXTURES", INSUFFICIENT) for rubric in self.rubrics]
        return any(empty) or not empty

    @computed_field  # type: ignore[prop-decorator]
    @property
    def banner(self) -> str | None:
        if self.faults and len(self.faults) >= INFRA_FAILURE_SHARE * len(self.judged):
            return "INFRA_FAILURE"
        if self.faults or not self.scored_nothing or any(r.score is not None for r in self.rubrics):
            return None
        no_fixtures = not self.behaviour and all(not rubric.cases for rubric in self.rubrics)
        return "NO_FIXTURES" if no_fixtures else INSUFFICIENT

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> ExitCode:
        if any(cell.status == "flipped" for cell in self.cells):
            return ExitCode.FLIP
        if self.faults or self.damaged:
            return ExitCode.NOT_JUDGED
        if self.gate_failures:
            return ExitCode.GATE_NOT_MET
        return ExitCode.NOTHING_RAN if self.scored_nothing else ExitCode.OK
