"""What a rate cell's baseline and history hold, as the question that the decision answers."""

import datetime
import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeVar

from pydantic import Field, NonNegativeInt, ValidationError

from flipwatch.engine.cell import Cell
from flipwatch.model.base import Record
from flipwatch.model.baseline import VERDICTS, Baseline
from flipwatch.model.history import REMEMBERED_RUNS, HistoryEntry
from flipwatch.model.trial import Trial
from flipwatch.stats.change import BASELINE_TRIALS, alarm_score
from flipwatch.stats.drift import Usual, usual_failures
from flipwatch.stats.nights import Flip, FlipInput, FlipResult, RunTally, pool
from flipwatch.stats.rates import Tally, verdict_of

Data = TypeVar("Data", bound=Record)


class StandingFlip(Record):
    against: str
    """The baseline that it contradicts. Once that changes, the flip is over."""
    verdict: str
    graders: list[str] = []
    since: datetime.date
    run: str | None = None
    """The first run after the change. None is the entry's own."""


class RateData(Record):
    """`data` in a rate cell's history entry. It is empty on a quiet, passing night."""

    failures: dict[str, NonNegativeInt] = Field(default_factory=dict)
    first: bool | None = None
    """Whether the first trial passed, where the trials disagree."""
    expected: str | None = None
    """The typed verdict that the run was held to."""
    circumstances: str | None = None
    """A digest of the release, model, settings and subject, where nothing was expected."""
    flip: StandingFlip | None = None
    recovered: bool = False
    forget: tuple[str, str | None] | None = None
    """Runs from the first id up to the second (None: this run) no longer describe the cell."""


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


def tally_of_run(trials: Sequence[Trial]) -> RunTally:
    failed = [trial for trial in trials if trial.outcome == "fail"]
    failures = Counter(g.grader for trial in failed for g in trial.grades if g.outcome == "fail")
    return RunTally(Tally(len(trials) - len(failed), len(trials)), failures)


@dataclass
class RateHistory:
    cell: Cell
    given: FlipInput
    entries: list[HistoryEntry]
    """One for each night of the question but the last."""
    standing: StandingFlip | None

    @classmethod
    def recall(cls, cell: Cell, judged: Sequence[Trial]) -> "RateHistory":
        case, baseline = cell.case, cell.baseline
        expected = cell.expected if not cell.edited and cell.expected in VERDICTS["rate"] else None
        pass_rate = 1 if case.strict else case.pass_rate
        recorded = _recorded(baseline, pass_rate) if baseline and expected else None
        entries, nights, standing = _replay(cell, expected)
        given = FlipInput(
            expected,
            [*nights, tally_of_run(judged)],
            recorded,
            knows_graders=bool(recorded and baseline and baseline.graders),
            pass_rate=pass_rate,
            strict=case.strict,
            alarm=alarm_score(cell.live_cells, cell.false_alarms_per_year),
        )
        if standing:
            start = sum(entry.run < (standing.run or "") for entry in entries)
            given.standing = Flip(start, standing.verdict, tuple(standing.graders))
        return cls(cell, given, entries, standing)

    def day(self, night: int) -> datetime.date:
        return self.entries[night].at.date() if night < len(self.entries) else self.cell.today

    def flipped_since(self, result: FlipResult) -> datetime.date:
        return self.standing.since if self.standing and result.standing else self.day(result.start)

    def usual_failures(self) -> Usual | None:
        """Follow-ups are run because of a failure, so only first trials are a fair sample."""
        firsts = [e.passed == e.trials or e.data.get("first") is True for e in self.entries]
        recorded = self.given.recorded
        if not recorded and len(firsts) < BASELINE_TRIALS:  # Too few, so any trials must do.
            return usual_failures(pool(self.given.nights[:-1]).tally, Tally())
        known = recorded.tally if recorded else Tally()
        return usual_failures(known, Tally(sum(firsts), len(firsts)))

    def to_remember(self, result: FlipResult, first_passed: bool) -> dict[str, Any]:
        cell, tonight = self.cell, self.given.nights[-1]
        data = RateData(failures=dict(tonight.failures), recovered=result.recovered)
        if tonight.tally.passed and tonight.tally.failed:
            data.first = first_passed
        if not self.given.recorded:
            data.expected = self.given.expected
        if self.given.expected is None:
            data.circumstances = _circumstances(cell)
        if result.forget:
            data.forget = (self.entries[result.forget.start].run, self._run(result.forget.stop))
        if result.flip:
            data.flip = StandingFlip(
                against=baseline_key(cell.baseline, cell.expected),
                verdict=result.flip.verdict,
                graders=list(result.flip.graders),
                since=self.flipped_since(result),
                run=self._run(result.flip.start),
            )
        return data.model_dump(mode="json", exclude_defaults=True)

    def _run(self, night: int) -> str | None:
        return self.entries[night].run if night < len(self.entries) else None


def _recorded(baseline: Baseline, pass_rate: float) -> RunTally | None:
    """None where a person typed the verdict, or typed it over the counts of its opposite."""
    tally = Tally(baseline.passed, baseline.trials)
    if not tally.trials or tally.failed < 0:
        return None
    if verdict_of(tally.rate, pass_rate) != baseline.expected and tally.rate in (0, 1):
        return None
    failures = {label: max(tally.trials - max(n, 0), 0) for label, n in baseline.graders.items()}
    return RunTally(tally, {label: count for label, count in failures.items() if count})


def _circumstances(cell: Cell) -> str:
    facts = [cell.version, cell.spec.model, cell.settings, cell.subject]
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def _replay(
    cell: Cell, expected: str | None
) -> tuple[list[HistoryEntry], list[RunTally], StandingFlip | None]:
    against = baseline_key(cell.baseline, cell.expected)
    is_accepted = bool(cell.baseline and cell.baseline.run)
    entries: list[HistoryEntry] = []
    nights: list[RunTally] = []
    standing = None
    circumstances = None if expected else _circumstances(cell)
    for entry in entries_since(cell.history, cell.baseline, cell.fingerprint):
        night = _plain_run(entry.passed, entry.trials)
        if circumstances and entry.data.get("circumstances") != circumstances:
            # A first baseline records one release and subject, so all its trials are of those.
            entries, nights = [], []
            continue
        if entry.data and (data := read_data(RateData, entry)):
            if data.expected not in (None, expected) and not is_accepted:
                # Typing another verdict says that the runs before it are out of date.
                entries, nights, standing = [], [], None
                continue
            if data.forget:
                runs = [each.run for each in entries]
                first, stop = data.forget[0], data.forget[1] or entry.run
                over = slice(bisect_left(runs, first), bisect_left(runs, stop))
                del entries[over], nights[over]
            if data.flip and data.flip.against == against and expected:
                standing = data.flip
                standing.run = standing.run or entry.run
            elif data.recovered:
                standing = None
            if max(data.failures.values(), default=0) <= entry.trials:
                night = RunTally(night.tally, data.failures)
        if entry.trials:
            entries.append(entry)
            nights.append(night)
    return entries, nights, standing


@lru_cache(maxsize=256)
def _plain_run(passed: int, trials: int) -> RunTally:
    return RunTally(Tally(passed, trials), {})
