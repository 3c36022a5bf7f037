"""A case on one release, and the pure part of a search: which end is a release like?"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log
from typing import Literal

from flipwatch.decide.change import LOWEST_ALARM_SCORE, watch
from flipwatch.decide.flip import PROBE_TRIALS
from flipwatch.decide.rates import Tally, interval, log_chance, verdict_of
from flipwatch.engine.trial.runner import ENDING
from flipwatch.model.base import Record
from flipwatch.model.case import Case
from flipwatch.model.errors import TrialError
from flipwatch.model.trial import Trial

Side = Literal["old", "new"]
# With this many broken, the fault is more likely the network's or the case's than the releases'.
MOST_STEPPED_ROUND = 20

MOST_LIVE_TRIALS = 40
# One wrong step names the wrong release, so each needs odds of 200 to 1.
_STEP_SCORE = log(200)


class Measurement(Record):
    """One case on one release."""

    version: str
    verdict: str | None = None
    """`pass`, `fail`, `flaky` or a fact's outcome. None when not judged, and `error` says why."""
    passed: int = 0
    trials: int = 0
    failing: list[str] = []
    """The graders that failed in every trial."""
    reason: str = ""
    """Why a trial failed, or what shows a fact's outcome."""
    error: TrialError | None = None
    at: datetime.datetime | None = None
    """When the last of its trials ended."""
    earlier: int = 0
    """How many of the trials an earlier command had run."""
    evidence: str | None = None
    """The folder of the trial that shows it best, relative to the suite's."""

    @property
    def outcome(self) -> str:
        if self.verdict is None:
            return f"not judged ({self.error})"
        counted = self.verdict in ("pass", "fail", "flaky")
        return f"{self.verdict} {self.passed}/{self.trials}" if counted else self.verdict


@dataclass
class Bracket:
    """The change comes after the member at `low`, and no later than the one at `high`."""

    low: int
    high: int
    unusable: set[int] = field(default_factory=set)

    def is_open(self, index: int) -> bool:
        return self.low < index < self.high and index not in self.unusable

    def next_index(self) -> int | None:
        """The member to try next, or None when there is none left to learn from."""
        inside = range(self.low + 1, self.high)
        open_ = [index for index in inside if index not in self.unusable]
        broken = [index for index in inside if index in self.unusable]
        if not open_ or len(broken) >= MOST_STEPPED_ROUND:
            return None
        if not broken:
            return open_[len(open_) // 2]
        # Broken releases come in runs, so keep as far from them as can be done for free:
        # neither side may hold more than the remaining steps can search.
        most = 2 ** (len(open_).bit_length() - 1) - 1
        affordable = open_[max(len(open_) - 1 - most, 0) : most + 1]
        return max(affordable, key=lambda index: min(abs(index - each) for each in broken))

    def learn(self, index: int, side: Side | None) -> None:
        if side == "old":
            self.low = index
        elif side == "new":
            self.high = index
        else:
            self.unusable.add(index)


def tally_of(trials: Sequence[Trial]) -> Tally:
    return Tally(sum(trial.outcome == "pass" for trial in trials), len(trials))


def _pass_rate(case: Case) -> float:
    return 1 if case.strict else case.pass_rate


def verdict_for(case: Case, trials: Sequence[Trial]) -> str:
    if case.is_probe:
        verdicts = {trial.verdict for trial in trials}
        return verdicts.pop() if len(verdicts) == 1 else "flaky"
    return verdict_of(tally_of(trials).rate, _pass_rate(case))


@dataclass(frozen=True)
class Ends:
    """A case as it was judged on an old release and on a new one."""

    case: Case
    old: Measurement
    new: Measurement

    def compare(self) -> Literal["differ", "same", "unclear"]:
        old, new = self.old, self.new
        if self.case.is_probe:
            if "flaky" in (old.verdict, new.verdict):
                return "unclear"
            alike = (old.verdict, set(old.failing)) == (new.verdict, set(new.failing))
            return "same" if alike else "differ"
        if old.verdict == new.verdict:
            return "same"
        expected, rate = str(old.verdict), _pass_rate(self.case)
        seen = watch(_tally(old), [_tally(new)], expected, rate, LOWEST_ALARM_SCORE)
        return "differ" if seen.score >= LOWEST_ALARM_SCORE else "unclear"

    def more_trials(self, judged: Sequence[Trial]) -> int:
        """How many more a release between the two needs."""
        if self.case.is_probe:
            return PROBE_TRIALS - len(judged)
        return int(len(judged) < MOST_LIVE_TRIALS and not self._likelier(tally_of(judged)))

    def side(self, middle: Measurement) -> Side | None:
        """None for a release that is like neither, or that could not be judged."""
        if middle.verdict is None:
            return None
        if not self.case.is_probe:
            return self._likelier(_tally(middle))
        old, new, failing = set(self.old.failing), set(self.new.failing), set(middle.failing)
        # A release that hangs fails every case, and that is not the change being looked for.
        if middle.verdict == "flaky" or ENDING in failing - old - new:
            return None
        if self.old.verdict != self.new.verdict:
            return "old" if middle.verdict == self.old.verdict else "new"
        moved = old ^ new
        if failing & moved == old & moved:
            return "old"
        return "new" if failing & moved == new & moved else None

    def _likelier(self, tally: Tally) -> Side | None:
        """A sequential likelihood-ratio test between the rates of the two ends."""
        old, new = _tally(self.old), _tally(self.new)
        rises = new.rate > old.rate
        lower, upper = (old, new) if rises else (new, old)
        # Each rate is taken a standard error nearer the other, as 10 of 10 is not certainty.
        low, high = interval(lower, 1)[1], interval(upper, 1)[0]
        if low >= high:
            low, high = lower.smoothed, upper.smoothed
        score = log_chance(tally, high) - log_chance(tally, low)
        if abs(score) < _STEP_SCORE:
            return None
        return "new" if (score > 0) == rises else "old"


def _tally(measurement: Measurement) -> Tally:
    return Tally(measurement.passed, measurement.trials)
