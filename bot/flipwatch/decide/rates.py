"""Counts of passes and means of figures, with their intervals."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import exp, lgamma, log, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

FAIL_RATE = 0.2
Z_95 = 1.959964
# Most cells nearly always pass or nearly always fail, which a U-shaped Beta prior says.
PRIOR = 0.3

# Student's t at 97.5%, for the few degrees of freedom at which the series below is poor.
SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}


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


@lru_cache(maxsize=256)  # Most cells of a night share a few, which nothing changes.
def pass_k(tally: Tally) -> dict[int, float]:
    """The chance that k trials all pass, estimated without bias, for each k up to the trials."""
    chances, chance = {}, 1.0
    for drawn in range(tally.trials):
        chance *= max(tally.passed - drawn, 0) / (tally.trials - drawn)
        chances[drawn + 1] = chance
    return chances


def log_chance(tally: Tally, rate: float) -> float:
    """How likely these outcomes are at a known rate."""
    passes = tally.passed * log(rate) if tally.passed else 0.0
    return passes + (tally.failed * log(1 - rate) if tally.failed else 0.0)


def log_evidence(tally: Tally, prior: float = PRIOR) -> float:
    """How likely these outcomes are at one steady rate that nobody knows."""
    seen = lgamma(tally.passed + prior) + lgamma(tally.failed + prior) - 2 * lgamma(prior)
    return seen - lgamma(tally.trials + 2 * prior) + lgamma(2 * prior)


def log_prediction(tally: Tally, rate: float, weight: float) -> float:
    """How likely these outcomes are at a rate that is known only as from `weight` trials."""
    passed, failed = rate * weight, (1 - rate) * weight
    seen = lgamma(passed + tally.passed) + lgamma(failed + tally.failed)
    return seen - lgamma(weight + tally.trials) + lgamma(weight) - lgamma(passed) - lgamma(failed)


def log_mixture(stories: Sequence[tuple[float, float]]) -> float:
    """The log chance under one of several stories, each given as (its share, its log chance)."""
    top = max(chance for _, chance in stories)
    return top + log(sum(share * exp(chance - top) for share, chance in stories))


class Sample(NamedTuple):
    size: int
    mean: float
    spread: float
    """The sample standard deviation."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        return cls(len(values), fmean(values), stdev(values) if len(values) > 1 else 0.0)

    def plus(self, other: "Sample") -> "Sample":
        size = self.size + other.size
        mean = (self.size * self.mean + other.size * other.mean) / size
        squares = sum(
            (part.size - 1) * part.spread**2 + part.size * (part.mean - mean) ** 2
            for part in (self, other)
        )
        return Sample(size, mean, sqrt(squares / (size - 1)))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval. One value has none."""
        if self.size < 2:
            return None
        reach = student_t(self.size - 1) * self.spread / sqrt(self.size)
        return self.mean - reach, self.mean + reach


def student_t(freedom: int) -> float:
    """The Cornish-Fisher series around the normal quantile."""
    z = Z_95
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    series = z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return SMALL_T.get(freedom, series)
