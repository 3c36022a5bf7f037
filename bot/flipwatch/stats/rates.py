"""Counts of passes, and what they say about a pass rate."""

from collections.abc import Iterable
from math import lgamma, log, sqrt
from typing import NamedTuple

FAIL_RATE = 0.2
Z_95 = 1.959964
# Most cells nearly always pass or nearly always fail, which a U-shaped Beta prior says.
PRIOR = 0.3


class Tally(NamedTuple):
    passed: int = 0
    trials: int = 0

    @property
    def failed(self) -> int:
        return self.trials - self.passed

    @property
    def rate(self) -> float:
        return self.passed / self.trials

    @property
    def smoothed(self) -> float:
        """The best guess at the rate, which is never quite 0 or 1."""
        return (self.passed + PRIOR) / (self.trials + 2 * PRIOR)

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.trials + other.trials)

    def minus(self, other: "Tally") -> "Tally":
        return Tally(self.passed - other.passed, self.trials - other.trials)


def total(tallies: Iterable[Tally]) -> Tally:
    passed = trials = 0
    for tally in tallies:
        passed += tally.passed
        trials += tally.trials
    return Tally(passed, trials)


def verdict_of(rate: float, pass_rate: float) -> str:
    return "pass" if rate >= pass_rate else "fail" if rate <= FAIL_RATE else "flaky"


def interval(tally: Tally, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval, which stays honest at 0 of n and n of n."""
    passed, trials = tally
    centre = (passed + z * z / 2) / (trials + z * z)
    reach = z * sqrt(passed * tally.failed / trials + z * z / 4) / (trials + z * z)
    return (centre - reach if passed else 0.0, centre + reach if tally.failed else 1.0)


def pass_k(tally: Tally, k: int) -> float:
    """The chance that k trials all pass, estimated without bias. It needs k trials or more."""
    chance = 1.0
    for drawn in range(k):
        chance *= max(tally.passed - drawn, 0) / (tally.trials - drawn)
    return chance


def log_chance(tally: Tally, rate: float) -> float:
    """How likely these outcomes are at a known rate."""
    passes = tally.passed * log(rate) if tally.passed else 0.0
    return passes + (tally.failed * log(1 - rate) if tally.failed else 0.0)


def log_evidence(tally: Tally, prior: float = PRIOR) -> float:
    """How likely these outcomes are at one steady rate that nobody knows."""
    seen = lgamma(tally.passed + prior) + lgamma(tally.failed + prior) - 2 * lgamma(prior)
    return seen - lgamma(tally.trials + 2 * prior) + lgamma(2 * prior)
