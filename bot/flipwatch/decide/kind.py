"""A cell, and what a kind of baseline decides about one."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError

from flipwatch.decide.change import BASELINE_TRIALS
from flipwatch.decide.flip import PROBE_TRIALS
from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import Record
from flipwatch.model.baseline import (
    DEFAULT_KIND,
    KINDS,
    REMEMBERED_RUNS,
    Baseline,
    HistoryEntry,
    Interim,
    Kind,
)
from flipwatch.model.case import Case
from flipwatch.model.report import CellResult, Status
from flipwatch.model.trial import Evidence, Observation, Trial

CellKey = tuple[str, str]
History = Mapping[CellKey, Sequence[HistoryEntry]]

Data = TypeVar("Data", bound=Record)


@dataclass(kw_only=True)
class Cell:
    """Something that has a baseline, with all that is known of it before this run."""

    id: str
    agent: str
    today: datetime.date
    fingerprint: str = ""
    former_fingerprint: str | None = None
    """How an earlier release spelled the same one."""
    baseline: Baseline | None = None
    history: Sequence[HistoryEntry] = ()
    """This cell's entries under any fingerprint, oldest first."""
    false_alarms_per_year: float = 2
    version: str | None = None
    settings: str | None = None
    launch_revision: int | None = None
    subject: dict[str, str] = field(default_factory=dict)

    @property
    def edited(self) -> bool:
        """A baseline that someone typed has no fingerprint, and fits any edit."""
        recorded = self.baseline.fingerprint if self.baseline else None
        # The start is enough: a file that was cut there must not pass for an edited case.
        fits = recorded is None or self.fingerprint.startswith(recorded) or self.is_of(recorded)
        return not fits

    def is_of(self, fingerprint: str) -> bool:
        return fingerprint in (self.fingerprint, self.former_fingerprint)

    @property
    def expected(self) -> str | None:
        return self.baseline.expected if self.baseline else None

    @property
    def baseline_key(self) -> str:
        """A flip is stored with this, and is over once it changes."""
        baseline = self.baseline
        return (
            f"{self.expected} {baseline.run or baseline.since}" if baseline else f"{self.expected}"
        )

    def runs_since_baseline(self) -> list[HistoryEntry]:
        """The remembered runs of this experiment that the baseline does not already count."""
        baseline = self.baseline
        after = baseline.run or "" if baseline else ""
        entries = [
            entry
            for entry in self.history[-REMEMBERED_RUNS:]
            if entry.run > after and self.is_of(entry.fingerprint) and not entry.first_run
        ]
        if baseline and baseline.since and not after:
            return [entry for entry in entries if entry.at.date() >= baseline.since]
        return entries


class Launcher(Protocol):
    contained: bool

    def __call__(self, name: str, case: Case, *, once: bool = False) -> Evidence:
        """Each name is played one time for each trial number, or with `once` for all of them."""


class Batch(Protocol):
    """One agent's cases that are played together, in a few launches that they all share."""

    name: str
    kind: "CaseKind"

    @property
    def subject(self) -> dict[str, str]:
        """Digests of what is under test."""

    def observe(self, case_id: str, launch: Launcher) -> Observation:
        """Raises NotJudged."""

    def play_ahead(self, launch: Launcher) -> None:
        """The launches that `observe` asks for last. Raises NotJudged."""


@dataclass(kw_only=True)
class CaseCell(Cell):
    """One case on one agent."""

    case: Case
    """With this CLI's overrides applied."""
    spec: AgentSpec
    exact_trials: int | None = None
    """--trials"""
    live_cells: int = 1
    """How many cells of the whole suite share the allowance of false alarms."""
    path: str | None = None
    batch: Batch | None = None

    @property
    def expected(self) -> str | None:
        return self.baseline.expected if self.baseline else self.case.expected


def enough_trials(case: Case) -> int:
    """For a baseline."""
    return PROBE_TRIALS if case.is_probe else BASELINE_TRIALS


@dataclass
class Decision:
    status: Status
    explanation: str
    observed: str | None = None
    verdict: str | None = None
    since: datetime.date | None = None
    standing: bool = False
    rate: float | None = None
    interval: tuple[float, float] | None = None
    pass_k: dict[int, float] = field(default_factory=dict)
    proposed: Baseline | None = None
    """The kind's own keys. The engine adds the date, run, version, fingerprint and mean figures."""
    needs: int = 0
    interim: Interim | None = None
    """The evidence so far, where the kind has more to tell than this run's counts."""
    remember: dict[str, Any] = field(default_factory=dict)
    """Becomes `data` in this run's history entry."""
    detail: dict[str, Any] = field(default_factory=dict)
    exhibit: Trial | None = None
    """The trial that best shows the decision, where the kind knows better than the engine."""
    facts: dict[str, Any] = field(default_factory=dict)
    """More fields of the result, from a kind that has no trials for the engine to count."""
    shown: bool = True
    """False keeps it out of the report, and in the history only."""


class Policy(Protocol):
    """Says how many trials a cell wants. It is pure, so a resumed run goes on as it would have."""

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        """The variant of each trial to run next ("" without variants). Empty once it has enough."""


class CaseKind(Kind, ABC):
    """Decides on a case's judged trials, in index order: errors never move a decision."""

    scope = "case"

    def claims(self, case: Case) -> bool:
        """A case that no kind claims is of the default kind."""
        return False

    def about(self, trial: Trial) -> str:
        """What a case is about, where it has no hypothesis and only a trial tells."""
        return ""

    @abstractmethod
    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        """As a `Policy`."""

    @abstractmethod
    def decide(self, cell: CaseCell, judged: Sequence[Trial]) -> Decision:
        """Called with at least one trial, and perhaps before `next_trials` was satisfied."""


class AgentKind(Kind, ABC):
    """Decides on a whole agent, once a run's other cells are decided. It runs no trials."""

    scope = "agent"

    @abstractmethod
    def decide(
        self, cell: Cell, results: Sequence[CellResult], history: History
    ) -> Decision | None:
        """`results` and `history` are every agent's. None where they say nothing of this one."""


class RecordedKind(Kind, ABC):
    """Decides on work that was recorded earlier. `flipwatch evaluate` brings its evidence."""

    scope = "recorded"

    @abstractmethod
    def arguments_to_score(self, cell_ids: Sequence[str]) -> list[str]:
        """For `flipwatch evaluate`, to score these cells again with no gate."""


def kind_for(case: Case) -> CaseKind:
    kinds = {name: kind for name, kind in KINDS.items() if isinstance(kind, CaseKind)}
    return next((kind for kind in kinds.values() if kind.claims(case)), kinds[DEFAULT_KIND])


def read_data(model: type[Data], entry: HistoryEntry) -> Data | None:
    try:
        return model.model_validate(entry.data)
    except ValidationError:
        return None


def day_in_words(day: datetime.date, today: datetime.date) -> str:
    return f"{day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")
