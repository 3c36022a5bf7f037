"""Agent-wide drift: have an agent's passing cells, taken together, started to fail more often?

A CUSUM: each run adds how much better a drifted failure rate explains its failures than the usual
rate does, and the sum never falls below zero.
"""

from math import log
from typing import NamedTuple

from flipwatch.decide.change import BASELINE_TRIALS
from flipwatch.decide.rates import Tally, log_chance

FEWEST_CELLS = 5
PLENTY_OF_CELLS = 50
# One cell that keeps failing is that cell's own flip.
FEWEST_FAILING_CELLS = 3
# The alarm's score for one agent and 2 false alarms a year.
ALARM_SCORE = 4.2
# No single run can raise the alarm, however bad it is.
MOST_OF_ONE_RUN = 0.5
RECOVERY_SCORE = 4.0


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


def drifted_failure_rate(usual: float) -> float:
    """The drift that is looked for: about 4 points, or more where failures are common anyway."""
    return 1.4 * usual + 0.025


def advance(cusum: Cusum, tonight: Tally, usual: float, drifted: float, alarm: float) -> Cusum:
    """`usual` and `drifted` are failure rates."""
    usual, drifted = (min(max(rate, 0.002), 0.998) for rate in (usual, drifted))
    step = log_chance(tonight, 1 - drifted) - log_chance(tonight, 1 - usual)
    score = cusum.score + min(step, MOST_OF_ONE_RUN * alarm)
    return Cusum(score, *cusum.tally.plus(tonight)) if score > 0 else Cusum()
