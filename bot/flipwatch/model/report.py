"""What a run was asked to do, and what it found: report.json."""

import datetime
from typing import Any, Literal

from pydantic import Field

from flipwatch.model.agent import parse_agent
from flipwatch.model.base import Record
from flipwatch.model.baseline import DEFAULT_KIND, KINDS, Baseline, Interim, KindName, Tone
from flipwatch.model.errors import ExitCode, TrialError
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import TokenUse

REPORT_FORMAT = 1
INFRA_FAILURE_SHARE = 0.8
Status = Literal["same", "flipped", "suspect", "new", "edited", "error", "skipped"]
_RANKS: dict[Tone | None, int] = {"bad": 1, "mixed": 2, "neutral": 2, "good": 3}


class Budget(Record):
    unit: Literal["dollars", "tokens", "trials"]
    amount: float


class RunOptions(Record):
    cases: list[str] = []
    agents: list[str] = []
    """Each is NAME or NAME@VERSION."""
    releases: dict[str, str] | None = None
    """Those among `agents`, by name. It takes a suite to tell them, so starting the run does."""
    models: list[str] = []
    tags: list[str] = []
    cells: list[tuple[str, str]] | None = None
    """Only these pairs of case and agent."""
    probes_only: bool = False
    reproduce: bool = False
    controls: bool = False
    trials: int | None = None
    jobs: int | None = None
    timeout: float | None = None
    keep: bool = False
    shard: tuple[int, int] | None = None
    budget: Budget | None = None
    no_skips: bool = False
    fail_on: Literal["fail"] | None = None
    read_only_history: bool = False
    trusted_config: str | None = None
    """A flipwatch.yaml whose containment settings replace the suite's own."""
    require_isolation: bool = False
    keyless: bool = False
    """A cell that lacks a credential is not run, although it has a baseline."""

    @property
    def is_filtered(self) -> bool:
        chosen = (self.cases, self.agents, self.models, self.tags, self.shard)
        return any(chosen) or self.probes_only or self.cells is not None

    @property
    def other_releases(self) -> dict[str, str]:
        if self.releases is not None:
            return self.releases
        return {ref.name: ref.release for ref in map(parse_agent, self.agents) if ref.release}

    @property
    def writes_history(self) -> bool:
        """An experiment with another release or timeout says nothing about the usual ones."""
        overridden = self.reproduce or self.timeout or self.other_releases
        return not (self.read_only_history or self.controls or overridden)


class Exhibit(Record):
    """The trial that best shows a cell's status, cut to a size that fits in an issue."""

    evidence: str | None = None
    outcome: str = ""
    reasons: list[str] = []
    diff: str = ""
    tool_calls: list[str] = []
    final_text: str = ""


class HistoryPoint(Record):
    day: datetime.date
    passed: int
    trials: int
    version: str | None = None


class RoleResult(Record):
    mean: Figures
    spread: Figures
    """The sample standard deviation."""
    total: Figures
    failures: int = 0
    """Trials whose failure began at this role."""


class Culprit(Record):
    """The release that changed a cell, as bisection found it."""

    last_unchanged: str
    first_changed: str | None = None
    """None when releases that would not run leave only a range."""
    summary: str
    diff: str = ""
    """The part of the change in the CLI's requests that bears on the case."""
    pin: str = ""
    """The line for flipwatch.yaml that keeps the old behaviour."""
    reproduction: str = ""
    """A shell script that shows the change to someone without this repository."""


class CellResult(Record):
    case: str
    agent: str
    status: Status
    expected: str | None = None
    observed: str | None = None
    passed: int = 0
    trials: int = 0
    errors: int = 0
    crashes: int = 0
    """Those of the errors in which the agent crashed."""

    kind: KindName = DEFAULT_KIND
    verdict: str | None = None
    """What the cell now does, on all the evidence. `observed` is this run alone."""
    explanation: str = ""
    """The decision in one line; for a skipped cell, the reason."""
    error: TrialError | None = None
    cut_short: bool = False
    """A budget or a stop left out trials that it wanted."""
    since: datetime.date | None = None
    """When a flip began."""
    standing: bool = False
    """An earlier run had already shown this flip."""
    on_base: bool | None = None
    """Whether a pull request's base shows this flip too. None where it was not run there."""
    changes: list[str] = []
    """What differs from the baseline's circumstances: the release, the model, the subject."""
    culprit: Culprit | None = None
    interval: tuple[float, float] | None = None
    rate: float | None = None
    """The pass rate on all the evidence; `interval` is its 95% interval."""
    pass_k: dict[int, float] = {}
    """The chance that k trials all pass, for each k up to the trials behind `rate`."""
    history: list[HistoryPoint] = []

    baseline: Baseline | None = None
    proposed: Baseline | None = None
    """What `accept` would write. Beside the status `same`, it is a quiet correction."""
    needs: int = 0
    """Trials still lacking before there can be a proposal."""
    interim: Interim | None = None
    """What tables can show meanwhile, of a cell with neither a proposal nor a measured baseline."""

    finding: str | None = None
    """How it contradicts what the setup plainly means, flipped or not, with the likely mend."""
    cause: str | None = None
    """The case whose report also accounts for this one."""

    path: str | None = None
    line: int | None = None
    hypothesis: str = ""
    owners: list[str] = []
    probe: bool = False
    fingerprint: str = ""
    version: str | None = None
    model: str | None = None
    mean: Figures = Field(default_factory=Figures)
    total: Figures = Field(default_factory=Figures)
    judge: Figures | None = None
    """What the judge took in all, which `mean` and `total` leave out. Its turns are its calls."""
    usage: TokenUse | None = None
    roles: dict[str, RoleResult] = {}
    exhibit: Exhibit | None = None
    reproduce: str = ""
    notes: list[str] = []
    detail: dict[str, Any] = {}
    """Figures that only this kind has."""

    @property
    def trend(self) -> Literal["gain", "loss"] | None:
        """None where the verdict is as expected, or neither better nor worse."""
        tones, now = KINDS[self.kind].verdicts, self.verdict or self.observed
        before, after = (_RANKS.get(tones.get(each or "")) for each in (self.expected, now))
        if not (before and after) or before == after:
            return None
        if after < before:
            return "loss"
        # A fact that went from `missing` to `allowed` may be anything but better.
        return None if self.finding or (self.is_fact and tones[now or ""] != "good") else "gain"

    @property
    def is_regression(self) -> bool:
        """A flip that is no gain, or an edited case that got worse."""
        if self.status == "flipped":
            return self.trend != "gain"
        return self.status == "edited" and self.trend == "loss" and not self.is_fact

    @property
    def stands_on_base(self) -> bool:
        """For a pull request's run, whose history is that of the base branch."""
        return self.status == "flipped" and (
            self.standing if self.on_base is None else self.on_base
        )

    @property
    def is_fact(self) -> bool:
        return KINDS[self.kind].has_facts

    @property
    def scope(self) -> str:
        return KINDS[self.kind].scope


class RunReport(Record):
    format: int = REPORT_FORMAT
    id: str = ""
    flipwatch: str = ""
    started: datetime.datetime | None = None
    seconds: float = 0
    commit: str | None = None
    isolation: str = "none"
    options: RunOptions = Field(default_factory=RunOptions)
    cancelled: bool = False
    """The run was stopped, so the report is partial."""
    gate_failures: list[str] = []
    notices: list[str] = []
    unwatched: list[str] = []
    """Those of the notices that tell of a baseline which no longer holds its cell to anything."""
    changed_settings: list[str] = []
    """Keys of flipwatch.yaml by which a pull request changes what is watched."""
    cells: list[CellResult] = []

    def with_status(self, *statuses: Status) -> list[CellResult]:
        return [cell for cell in self.cells if cell.status in statuses]

    @property
    def attempted(self) -> list[CellResult]:
        """The cells that were meant to run trials. Agent-wide rows only sum up the others."""
        return [cell for cell in self.cells if cell.status != "skipped" and cell.scope != "agent"]

    @property
    def banner(self) -> Literal["INFRA_FAILURE", "NO_FIXTURES"] | None:
        if not self.attempted:
            return "NO_FIXTURES"
        if len(self.with_status("error")) >= INFRA_FAILURE_SHARE * len(self.attempted):
            return "INFRA_FAILURE"
        return None

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.FLIP if self.with_status("flipped") else self.exit_code_but_for_flips

    @property
    def exit_code_but_for_flips(self) -> ExitCode:
        """A flip outranks the other codes. This is what it hides."""
        if self.with_status("error") or self.cancelled:
            return ExitCode.NOT_JUDGED
        if self.gate_failures:
            return ExitCode.GATE_NOT_MET
        return ExitCode.OK if self.attempted else ExitCode.NOTHING_RAN
