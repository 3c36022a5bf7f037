"""A cell, and what a kind of baseline decides about one."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError

from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import Record
from flipwatch.model.baseline import REMEMBERED_RUNS, Baseline, HistoryEntry
from flipwatch.model.case import Case
from flipwatch.model.report import Status
from flipwatch.model.trial import Trial

CellKey = tuple[str, str]
History = Mapping[CellKey, Sequence[HistoryEntry]]

Data = TypeVar("Data", bound=Record)


@dataclass
class Cell:
    id: str
    agent: str
    case: Case
    """With this CLI's overrides applied."""
    spec: AgentSpec
    fingerprint: str
    today: datetime.date
    baseline: Baseline | None = None
    history: Sequence[HistoryEntry] = ()
    """This cell's entries under any fingerprint, oldest first."""
    exact_trials: int | None = None
    """--trials"""
    false_alarms_per_year: float = 2
    live_cells: int = 1
    """How many cells of the whole suite share that allowance."""
    path: str | None = None
    version: str | None = None
    settings: str | None = None
    subject: dict[str, str] = field(default_factory=dict)

    @property
    def edited(self) -> bool:
        """A baseline that someone typed has no fingerprint, and fits any edit."""
        return bool(self.baseline and self.baseline.fingerprint not in (None, self.fingerprint))

    @property
    def expected(self) -> str | None:
        return self.baseline.expected if self.baseline else self.case.expected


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
    remember: dict[str, Any] = field(default_factory=dict)
    """Becomes `data` in this run's history entry."""
    detail: dict[str, Any] = field(default_factory=dict)
    exhibit: Trial | None = None
    """The trial that best shows the decision, where the kind knows better than the engine."""


class CellKind(Protocol):
    """Both methods are pure, so a resumed or regraded run decides as an unbroken one would.

    They are given judged trials only, in index order: errors never move a decision.
    """

    def next_trials(self, cell: Cell, judged: Sequence[Trial]) -> list[str]:
        """The variant of each trial to run next ("" without variants). Empty once decided."""
        ...

    def decide(self, cell: Cell, judged: Sequence[Trial]) -> Decision:
        """Called with at least one trial, and perhaps before `next_trials` was satisfied."""
        ...


def kind_for(case: Case) -> CellKind:
    if case.variants:
        from flipwatch.decide.kinds.ab import AbKind

        return AbKind()
    from flipwatch.decide.kinds.rate import RateKind

    return RateKind()


def read_data(model: type[Data], entry: HistoryEntry) -> Data | None:
    try:
        return model.model_validate(entry.data)
    except ValidationError:
        return None


def baseline_key(baseline: Baseline | None, expected: str | None) -> str:
    return f"{expected} {baseline.run or baseline.since}" if baseline else f"{expected}"


def entries_since(
    history: Sequence[HistoryEntry], baseline: Baseline | None, fingerprint: str = ""
) -> list[HistoryEntry]:
    """The remembered runs of this experiment that the baseline does not already count."""
    after = baseline.run or "" if baseline else ""
    entries = [
        entry
        for entry in history[-REMEMBERED_RUNS:]
        if entry.run > after and entry.fingerprint == fingerprint and not entry.first_run
    ]
    if baseline and baseline.since and not after:
        return [entry for entry in entries if entry.at.date() >= baseline.since]
    return entries


def day_in_words(day: datetime.date, today: datetime.date) -> str:
    return f"{day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")
