"""What the baseline, the history and tonight's trials say of one treatment."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from flipwatch.engine.cell import Cell
from flipwatch.engine.kinds.ab_figures import Paired
from flipwatch.engine.kinds.rate_memory import baseline_key, entries_since, read_data
from flipwatch.model.base import Record
from flipwatch.model.baseline import VERDICTS
from flipwatch.model.case import Case
from flipwatch.model.history import HistoryEntry
from flipwatch.model.trial import Trial
from flipwatch.stats.change import alarm_score
from flipwatch.stats.effect import Effect, EffectResult, follow, follow_probe
from flipwatch.stats.paired import ALPHA


class Departure(Record):
    """A change in the arms. Pairs from before it are no longer pooled."""

    run: str | None = None
    """The first run after it. None is the entry's own."""
    since: datetime.date


class AbData(Record):
    """`data` in an A/B cell's history entry. Each key is a treatment."""

    against: str = ""
    """The baseline that `departures` and `flipped` are about."""
    pairs: dict[str, Paired] = {}
    departures: dict[str, Departure] = {}
    flipped: list[str] = []
    subject: dict[str, str] = {}
    """What was under test, where that is not what the baseline measured."""


def control_of(case: Case) -> str:
    return case.control or ("control" if "control" in case.variants else next(iter(case.variants)))


def treatments_of(case: Case) -> list[str]:
    return [name for name in case.variants if name != control_of(case)]


def changed_subject(cell: Cell) -> dict[str, str]:
    return cell.subject if cell.baseline and cell.baseline.subject != cell.subject else {}


@dataclass
class Treatment:
    name: str
    cell: Cell
    tonight: Paired
    earlier: list[tuple[HistoryEntry, Paired]]
    recorded: Paired | None
    departure: Departure | None
    standing: bool
    untried_subject: bool
    """What is under test, such as the skill, was changed, and no run has measured it since."""

    @classmethod
    def recall_all(cls, cell: Cell, arms: dict[str, Sequence[Trial]]) -> "list[Treatment]":
        """Each treatment that has a pair of trials tonight."""
        entries = entries_since(cell.history, cell.baseline, cell.fingerprint)
        memos = [(entry, data) for entry in entries if (data := read_data(AbData, entry))]
        against = baseline_key(cell.baseline, cell.expected)
        subject = changed_subject(cell)
        control, treatments = arms[control_of(cell.case)], []
        for name in treatments_of(cell.case):
            if not (control and arms[name]):
                continue
            seen = [(entry, data) for entry, data in memos if name in data.pairs]
            departure, standing = None, False
            if seen and seen[-1][1].against == against:
                entry, data = seen[-1]
                standing = name in data.flipped
                if found := data.departures.get(name):
                    departure = Departure(run=found.run or entry.run, since=found.since)
            first = departure.run or "" if departure else ""
            earlier = [
                (entry, data.pairs[name])
                for entry, data in seen
                if entry.run >= first and data.pairs[name].pairs.size
            ]
            tonight = Paired.of(zip(control, arms[name], strict=False))
            recorded = _recorded(cell, name)
            untried = bool(subject) and all(data.subject != subject for _, data in seen)
            treatments.append(
                cls(name, cell, tonight, earlier, recorded, departure, standing, untried)
            )
        return treatments

    @property
    def alpha(self) -> float:
        """The treatments share the chance of a wrong verdict."""
        return ALPHA / len(treatments_of(self.cell.case))

    @property
    def expected(self) -> str | None:
        if self.recorded:
            return self.recorded.verdict
        baseline = self.cell.baseline
        typed = baseline and not self.cell.edited and baseline.expected in VERDICTS["ab"]
        return self.cell.expected if typed else None

    @cached_property
    def finding(self) -> EffectResult:
        cell = self.cell
        effect = Effect(
            self.expected,
            [paired.pairs for paired in self._nights],
            self.recorded.pairs if self.recorded and not self.departure else None,
            changed=self.departure is not None,
            standing=self.standing,
            margin=cell.case.margin,
            alpha=self.alpha,
            alarm=alarm_score(cell.live_cells, cell.false_alarms_per_year * self.alpha / ALPHA),
            patience=cell.case.max_trials,
        )
        return (follow_probe if cell.case.is_probe else follow)(effect)

    @cached_property
    def next_departure(self) -> Departure | None:
        restart = self.finding.restart
        if self.cell.case.is_probe and self.recorded and self.finding.status == "same":
            return None
        if restart is None or (restart == 0 and self.departure):
            return self.departure
        if restart == len(self.earlier):
            return Departure(since=self.cell.today)
        entry = self.earlier[restart][0]
        return Departure(run=entry.run, since=entry.at.date())

    @cached_property
    def now(self) -> Paired:
        """All the pairs that describe the arms as they are now."""
        nights = self._nights[self.finding.restart or 0 :]
        if self.recorded and not self.next_departure:
            nights = [self.recorded, *([self.tonight] if self.cell.case.is_probe else nights)]
        return Paired.sum(nights).model_copy(update={"verdict": self.finding.verdict})

    @property
    def _nights(self) -> list[Paired]:
        return [*(paired for _, paired in self.earlier), self.tonight]


def _recorded(cell: Cell, name: str) -> Paired | None:
    """None where a person typed the verdict, or typed another over the recorded one."""
    if not cell.baseline or cell.edited:
        return None
    with suppress(ValidationError, KeyError, TypeError, AttributeError):
        stored = cell.baseline.figures["treatments"]
        every = {each: Paired.model_validate(paired) for each, paired in stored.items()}
        verdict = overall([paired.verdict for paired in every.values()])
        if verdict == cell.baseline.expected and every[name].pairs.size:
            return every[name]
    return None


def overall(verdicts: Sequence[str | None]) -> str | None:
    """A case's verdict, from its treatments': harm outranks help, and all must be known."""
    if not verdicts or any(verdict not in VERDICTS["ab"] for verdict in verdicts):
        return None
    return next(verdict for verdict in ("hurts", "helps", "no-effect") if verdict in verdicts)
