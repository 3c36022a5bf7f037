"""benchmark.json and triggers.json: skill-creator's keys, with some of flipwatch's own."""

from typing import Literal

from pydantic import Field

from flipwatch.decide.comparison import Comparison
from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode, Problem

SKILL_FORMAT = 1
EvalId = int | str


class Expectation(Record):
    text: str
    passed: bool
    evidence: str = ""


class RunResult(Record):
    pass_rate: float
    passed: int | None = None
    failed: int | None = None
    total: int | None = None
    time_seconds: float | None = None
    """Like the figures after it, None when it is unknown."""
    tokens: int | None = None
    dollars: float | None = None
    tool_calls: int | None = None
    errors: int | None = None


class RunKey(Record):
    eval_id: EvalId
    eval_name: str = ""
    configuration: str
    run_number: int = 1


class GradedRun(RunKey):
    result: RunResult
    expectations: list[Expectation] = []


class UnjudgedRun(RunKey):
    cause: str
    cut_short: bool = False
    """The budget or a stop came before it."""


class Skipped(Record):
    eval_id: EvalId
    reason: str


class Metric(Record):
    mean: float
    stddev: float
    min: float
    max: float


class ConfigSummary(Record):
    pass_rate: Metric | None = None
    time_seconds: Metric | None = None
    tokens: Metric | None = None


class Delta(Record):
    """The first configuration minus the second, signed."""

    pass_rate: str | None = None
    time_seconds: str | None = None
    tokens: str | None = None


class Flag(Record):
    kind: Literal["passes_in_both", "fails_in_both", "high_variance"]
    eval_id: EvalId
    check: str | None = None
    message: str


class IterationSummary(Record):
    name: str
    pass_rates: dict[str, float | None]
    delta: str | None = None
    evals: int
    not_judged: int = 0


class CheckChange(Record):
    """A check that the candidate passes more or less often than in the iteration before."""

    eval_id: EvalId
    check: str
    before: float
    now: float


class Metadata(Record):
    skill_name: str = ""
    timestamp: str = ""
    evals_run: list[EvalId] = []
    runs_per_configuration: int = 0
    """The most that any eval has."""
    executor_model: str | None = None
    agent: str | None = None
    version: str | None = None
    against: str | None = None
    run: str | None = None
    """The flipwatch run that holds the evidence."""


class SkillResult(Record):
    format: int = SKILL_FORMAT
    skipped: list[Skipped] = []
    gate_failures: list[str] = []
    cut_short: bool = False
    """The budget or a stop came before some runs, so the rest are no fair sample."""
    warnings: list[Problem] = []
    """About the evals files."""

    def code(self, *, unjudged: bool, judged: bool) -> ExitCode:
        if unjudged or self.cut_short:
            return ExitCode.NOT_JUDGED
        if not judged:
            return ExitCode.NOTHING_RAN
        return ExitCode.GATE_NOT_MET if self.gate_failures else ExitCode.OK


class QueryResult(Record):
    query: str
    should_trigger: bool
    trigger_rate: float | None = None
    triggers: int = 0
    first_call: int = 0
    """Runs that loaded the skill with their very first tool call."""
    runs: int = 0
    """The judged ones."""
    passed: bool | None = Field(default=None, serialization_alias="pass")
    errors: list[str] = []


class TriggerSummary(Record):
    total: int = 0
    passed: int = 0
    failed: int = 0
    not_judged: int = 0
    precision: float | None = None
    recall: float | None = None


class Triggers(SkillResult):
    skill_name: str
    description: str = ""
    run: str | None = None
    results: list[QueryResult] = []
    summary: TriggerSummary = Field(default_factory=TriggerSummary)

    @property
    def exit_code(self) -> ExitCode:
        unjudged = any(result.errors for result in self.results)
        return self.code(unjudged=unjudged, judged=bool(self.results))


class Benchmark(SkillResult):
    metadata: Metadata = Field(default_factory=Metadata)
    runs: list[GradedRun] = []
    run_summary: dict[str, ConfigSummary | Delta] = {}
    """The candidate first, since the viewer takes its columns from the order."""
    notes: list[str] = []
    not_judged: list[UnjudgedRun] = []
    flags: list[Flag] = []
    comparison: Comparison | None = None
    """Of runs that pass every check, paired by eval and run number."""
    iteration: str | None = None
    iterations: list[IterationSummary] = []
    changes: list[CheckChange] = []
    feedback: dict[str, str] = {}
    triggers: Triggers | None = None

    @property
    def configurations(self) -> dict[str, ConfigSummary]:
        return {k: v for k, v in self.run_summary.items() if isinstance(v, ConfigSummary)}

    @property
    def delta(self) -> Delta:
        found = self.run_summary.get("delta")
        return found if isinstance(found, Delta) else Delta()

    @property
    def exit_code(self) -> ExitCode:
        queries = self.triggers.results if self.triggers else []
        unjudged = bool(self.not_judged) or any(query.errors for query in queries)
        return self.code(unjudged=unjudged, judged=bool(self.runs or queries))
