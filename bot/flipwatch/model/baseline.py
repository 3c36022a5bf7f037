"""What is kept of a cell: its committed verdict, and a line of history for each run."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from flipwatch.model.base import JsonData, Record, as_data
from flipwatch.model.case import Case, any_case
from flipwatch.model.errors import suggestion
from flipwatch.model.registry import Registry
from flipwatch.model.transcript import Figures

BASELINE_FORMAT = 1

HISTORY_FORMAT = 1
# Decisions read no more than a cell's latest runs, so older ones can be folded into months.
REMEMBERED_RUNS = 50


Tone = Literal["good", "bad", "mixed", "neutral"]


class ArmResult(NamedTuple):
    """One arm of an experiment. The control has no verdict and no cost of its own to add."""

    name: str
    passed: int
    trials: int
    verdict: str | None = None
    extra_dollars: float | None = None
    """What a trial costs more than one of the control. None is unknown."""


class Kind:
    """A kind of baseline, as those who store, show and publish it see it.

    How it decides is in `flipwatch.decide.kind`, in the subclass for its scope.
    """

    name: ClassVar[str]
    verdicts: ClassVar[Mapping[str, Tone]]
    scope: ClassVar[Literal["case", "agent", "recorded"]]
    """A cell is about one case on one agent, a whole agent, or work that was recorded earlier."""
    counts_passes: ClassVar[bool] = False
    """Its verdict is a share of passing trials: shown as `pass 9/10`, and open to bisection."""
    has_facts: ClassVar[bool] = False
    """Its cells are facts: many small ones, each with any category as its verdict.

    Reports count those without news, and an agent's baselines share one file, a line for each.
    """
    fact_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of `figures` that such a line holds."""
    final_verdicts: ClassVar[tuple[str, ...]] = ()
    """Accepting one of these drops the line."""

    @property
    def prefix(self) -> str | None:
        """How the ids of its cells start, where no case gives them one."""
        return None if self.scope == "case" else f"{self.name}/"

    def arms(self, figures: Mapping[str, Any], case: Case) -> list[ArmResult]:
        """What a baseline's `figures` tell of an experiment's arms. The control is the last."""
        return []


KINDS: Registry[Kind] = Registry(
    "kind",
    {
        "rate": "flipwatch.decide.kinds.rate:KIND",
        "ab": "flipwatch.decide.kinds.ab:KIND",
        "rubric": "flipwatch.evaluate.kind:KIND",
        "agent": "flipwatch.decide.kinds.agent:KIND",
        "audit": "flipwatch.audit.kind:KIND",
    },
)
DEFAULT_KIND = next(iter(KINDS))


def kind_of_id(cell_id: str) -> Kind | None:
    """The kind that an id is reserved for, if it is no case's."""
    name, slash, _ = cell_id.partition("/")
    kind = KINDS.get(name) if slash else None
    return kind if kind and kind.prefix else None


def all_verdicts() -> dict[str, Tone]:
    """Less those of facts, which are no closed set."""
    kinds = [kind for kind in KINDS.values() if not kind.has_facts]
    return {name: tone for kind in kinds for name, tone in kind.verdicts.items()}


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"unknown kind `{name}`{suggestion(name, KINDS)}")
    return name


KindName = Annotated[str, AfterValidator(_known_kind)]


class _Open(Record):
    """Keys that a subclass does not name are people's own, and are kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _own_keys_as_data(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value if key in known else as_data(value) for key, value in data.items()}


class Baseline(_Open):
    """The committed verdict of one cell."""

    kind: Annotated[KindName, BeforeValidator(any_case)] = DEFAULT_KIND
    """What sort of baseline it is. Each has its own verdicts."""
    expected: Annotated[str, Field(min_length=1), BeforeValidator(any_case)]
    """The verdict."""
    passed: int = Field(default=0, ge=0)
    """How many of the trials passed."""
    trials: int = Field(default=0, ge=0)
    """The trials behind it."""
    since: datetime.date | None = None
    """The day from which it has held."""
    version: str | None = None
    """The agent's release."""
    fingerprint: str | None = None
    """The experiment that was measured. Without one, the baseline fits any edit."""
    run: str | None = None
    """The run that it was accepted from. History up to that run is not counted again."""
    model: str | None = None
    """The agent's model."""
    settings: str | None = None
    """A digest of the agent's other settings."""
    launch_revision: int | None = None
    """How often flipwatch had corrected the way that it starts this CLI."""
    subject: dict[str, str] = {}
    """A digest of each path in `setup.subject`, and of the repository with `setup.repository`."""
    graders: dict[str, int] = {}
    """How many of the trials each grader passed."""
    figures: dict[str, JsonData] = {}
    """Mean turns, seconds, tokens and dollars, and whatever else the kind measures."""
    summary: str | None = None
    """The figures in a few words. Tables show it, but an experiment's arms in its place."""
    action: str | None = None
    """Your note, shown in tables. It may hold Markdown links and code spans; other markup shows as
    plain text."""

    @property
    def is_measured(self) -> bool:
        """False where someone typed the verdict."""
        return bool(self.trials or self.summary or self.figures or KINDS[self.kind].has_facts)

    @field_validator("expected")
    @classmethod
    def _is_a_verdict(cls, verdict: str, info: ValidationInfo) -> str:
        kind = info.data.get("kind")
        if kind and not KINDS[kind].has_facts and verdict not in (own := KINDS[kind].verdicts):
            owner = next((name for name in KINDS if verdict in KINDS[name].verdicts), None)
            fix = f"; it needs `kind: {owner}`" if owner else suggestion(verdict, own)
            raise ValueError(f"`{verdict}` is not a verdict of the kind `{kind}`{fix}")
        return verdict

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        if self.passed > self.trials:
            raise ValueError(f"`passed` ({self.passed}) is more than `trials` ({self.trials})")
        return self


class BaselineFile(_Open):
    """The baselines of one case."""

    format: int = BASELINE_FORMAT
    agents: dict[str, Baseline] = {}


class Interim(Record):
    """What was judged of a cell that has no verdict yet. Only tables read it, never a decision."""

    kind: KindName = DEFAULT_KIND
    passed: int = Field(default=0, ge=0)
    trials: int = Field(default=0, ge=0)
    version: str | None = None
    fingerprint: str | None = None
    run: str = ""
    figures: dict[str, JsonData] = {}


class InterimFile(Record):
    format: int = BASELINE_FORMAT
    cases: dict[str, dict[str, Interim]]
    """By case, and then by agent."""


class HistoryEntry(Record):
    format: int = HISTORY_FORMAT
    run: str
    at: datetime.datetime
    case: str
    agent: str
    fingerprint: str = ""
    version: str | None = None
    status: str = "same"
    verdict: str | None = None
    """What a flipped cell does now."""
    passed: int = Field(default=0, ge=0, le=10**9)
    trials: int = Field(default=0, ge=0, le=10**9)
    """Judged trials only."""
    figures: Figures = Field(default_factory=Figures)
    """The mean of one trial."""
    judge: Figures | None = None
    """What the judge took for one."""
    data: dict[str, object] = {}
    """What the baseline's kind needs for its next decision."""
    revision: int = 0
    """Of two entries for one run and cell, as after a resume or a regrade, the higher counts."""
    first_run: str | None = None
    """Set where the entry sums up a month of old runs, from this one to `run`, for charts."""
