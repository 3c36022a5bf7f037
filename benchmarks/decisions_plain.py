"""The plain ways to call a flip, which flipwatch is measured against. They keep no history."""

from collections.abc import Sequence
from functools import cache
from math import comb
from random import Random

from flipwatch.decide.rates import verdict_of

TRIALS = 10
PASS_RATE = 0.8


class Plain:
    name = ""

    def __init__(self, rates: Sequence[float], random: Random, suite_size: int) -> None:
        self.random = random
        self.baselines = [self.passes(rate) for rate in rates]

    def passes(self, rate: float) -> int:
        return sum(self.random.random() < rate for _ in range(TRIALS))

    def check(self, baseline: int, rate: float) -> tuple[bool, int]:
        """Whether it alarms, and the trials spent."""
        raise NotImplementedError

    def night(self, rates: Sequence[float], graders_worse_by: float) -> tuple[list[str], int]:
        checks = list(map(self.check, self.baselines, rates))
        return ["cell" for alarm, _ in checks if alarm], sum(trials for _, trials in checks)


class OneTrial(Plain):
    """Alarms when the trial contradicts the verdict. Nothing contradicts `flaky`."""

    name = "one trial"
    attempts = 1

    def check(self, baseline: int, rate: float) -> tuple[bool, int]:
        expected = verdict_of(baseline / TRIALS, PASS_RATE)
        if expected == "flaky":
            return False, 0
        for attempt in range(1, self.attempts + 1):
            if (self.random.random() < rate) == (expected == "pass"):
                return False, attempt
        return True, self.attempts


class Retry(OneTrial):
    name = "retry 3 times"
    attempts = 3


class Fisher(Plain):
    """Alarms when ten trials give another verdict, and Fisher's exact test gives p < 0.05."""

    name = "10 trials + Fisher"

    def check(self, baseline: int, rate: float) -> tuple[bool, int]:
        passed = self.passes(rate)
        verdicts = {verdict_of(count / TRIALS, PASS_RATE) for count in (baseline, passed)}
        return len(verdicts) > 1 and _fisher(baseline, passed) < 0.05, TRIALS


@cache
def _fisher(first: int, second: int) -> float:
    ways = [comb(TRIALS, n) * comb(TRIALS, first + second - n) for n in range(first + second + 1)]
    return sum(each for each in ways if each <= ways[first]) / sum(ways)
