"""Agent-wide drift: have an agent's passing cells, taken together, started to fail more often?

A CUSUM: each run adds how much better a drifted failure rate explains its failures than the usual
rate does, and the sum never falls below zero. Neither story takes nights to be alike, and the usual
rate is an estimate that the runs in question go on correcting.
"""

from collections.abc import Sequence
from math import inf, log, sqrt
from statistics import fmean
from typing import NamedTuple

from flipwatch.decide.change import BASELINE_TRIALS
from flipwatch.decide.rates import Tally, log_chance, log_mixture

FEWEST_CELLS = 5
PLENTY_OF_CELLS = 50
# One cell that keeps failing is that cell's own flip.
FEWEST_FAILING_CELLS = 3
# The alarm's score for one agent and 2 false alarms a year.
ALARM_SCORE = 4.2
# No single run can raise the alarm, however bad it is.
MOST_OF_ONE_RUN = 0.5
RECOVERY_SCORE = 4.0
# What a calm and a poor night add to every cell's failure rate, as (share of nights, addition).
# They average to nothing, as the usual rate has seen both. Outages are left to MOST_OF_ONE_RUN.
NIGHTS = ((0.8, -0.01), (0.2, 0.04))


class Usual(NamedTuple):
    """A cell's failure rate so far, and how many trials it is from."""

    rate: float
    trials: int


class Cusum(NamedTuple):
    score: float = 0
    passed: int = 0
    trials: int = 0
    """The trials since the score last left zero."""

    @property
    def tally(self) -> Tally:
        return Tally(self.passed, self.trials)


def alarm_score(agents: int, false_alarms_per_year: float) -> float:
    return max(ALARM_SCORE + log(agents * 2 / false_alarms_per_year), 3)


def usual_failures(recorded: Tally, first_trials: Tally) -> Usual | None:
    """A short baseline flatters a cell: had it been unluckier, it would not say `pass`."""
    luck = 0.3 * recorded.failed * BASELINE_TRIALS / max(recorded.trials, BASELINE_TRIALS)
    earlier = recorded.plus(first_trials)
    if earlier.trials < BASELINE_TRIALS:
        return None
    return Usual((earlier.failed + luck + 0.03) / earlier.trials, earlier.trials)


def benefit_of_the_doubt(cells: int, earlier_trials: int) -> float:
    """What to add to the usual failure rate of a few cells, which may have been lucky so far."""
    return 4 * max(1 - cells / PLENTY_OF_CELLS, 0) / earlier_trials


def weight_of_usual(usual: float, records: Sequence[int]) -> float:
    """How many fair trials would pin down the cells' mean failure rate as well as their records do.

    More cells average out chance. They do not average out what the baselines have in common: one
    night's luck, and being picked for passing. Only later runs wash that out.
    """
    usual = _possible(usual)
    shortness = fmean(1 / trials for trials in sorted(records))
    shared_error = (0.1 * usual + 0.005) * BASELINE_TRIALS * shortness
    return 1 / (shortness / len(records) + shared_error**2 / (usual * (1 - usual)))


def drifted_failure_rate(usual: float) -> float:
    """The drift that is looked for: about 5 points, or more where failures are common anyway."""
    return 1.2 * usual + 0.05


def advance(
    cusum: Cusum, tonight: Tally, usual: float, drifted: float, alarm: float, weight: float = inf
) -> Cusum:
    """`usual` and `drifted` are failure rates. `usual` is known as from `weight` trials."""
    gap = drifted - usual
    # If nothing has drifted, the runs in question are more trials of the usual rate.
    correction = (cusum.tally.failed - usual * cusum.trials) / (weight + cusum.trials)
    # They move it by a standard error at most, or a drift would soon be explained away as usual.
    error = sqrt(_possible(usual) * (1 - _possible(usual)) / weight)
    usual += min(max(correction, -error), error)
    drifted = (max if gap > 0 else min)(drifted, usual + gap / 2)
    step = _log_chance_of_night(tonight, drifted) - _log_chance_of_night(tonight, usual)
    score = cusum.score + min(step, MOST_OF_ONE_RUN * alarm)
    return Cusum(score, *cusum.tally.plus(tonight)) if score > 0 else Cusum()


def _log_chance_of_night(tonight: Tally, failure_rate: float) -> float:
    return log_mixture(
        [(share, log_chance(tonight, 1 - _possible(failure_rate + more))) for share, more in NIGHTS]
    )


def _possible(rate: float) -> float:
    return min(max(rate, 0.002), 0.998)
