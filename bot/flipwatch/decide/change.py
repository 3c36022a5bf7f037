"""Has one series of passes and failures changed its rate, and when?

The score is a log Bayes factor: how much better "the rate moved to another verdict between two
runs" explains the trials than "the rate never moved". docs/reference/statistics.md explains the
constants.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import exp, inf, log
from typing import Literal, NamedTuple

from flipwatch.decide.rates import (
    FAIL_RATE,
    PRIOR,
    Tally,
    log_chance,
    log_evidence,
    log_mixture,
    log_prediction,
    total,
    verdict_of,
)

BASELINE_TRIALS = 10
MOST_TRIALS_A_RUN = 16
# Only a change within this many trials is worth paying to look into.
RECENT_TRIALS = 40
SUSPECT_SCORE = 1.2
# Providers have off hours: now and then, one run's rate is this far from the cell's own.
ODD_NIGHT_CHANCE = 0.05
ODD_NIGHT_SHIFT = 0.17
# The alarm's score for 100 cells and 2 false alarms a year.
ALARM_SCORE = 7.8
LOWEST_ALARM_SCORE = 4.0
# Smaller suites would gain little speed by spending their whole allowance.
FEWEST_CELLS = 30


class ChangeSignal(NamedTuple):
    state: Literal["calm", "suspect", "changed"]
    wants_more: bool = False
    start: int = 0
    """The index of the first run after the likeliest change."""
    score: float = -inf


def alarm_score(cells: int, false_alarms_per_year: float) -> float:
    """Each point of score makes a false alarm about e times rarer."""
    share = (max(cells, FEWEST_CELLS) / 100) / (false_alarms_per_year / 2)
    return max(ALARM_SCORE + log(share), LOWEST_ALARM_SCORE)


def watch(
    known: Tally,
    runs: Sequence[Tally],
    expected: str,
    pass_rate: float,
    alarm: float,
    suspect: float = SUSPECT_SCORE,
    handicap: float = 0,
) -> ChangeSignal:
    """`known` came before any change. The last of `runs` is tonight's, so far.

    `handicap` raises every bar to an alarm, for one of several series that share an allowance.
    """
    since, tonight = total(runs), runs[-1]
    if not _contrary(since, expected):
        return ChangeSignal("calm")
    everything = known.plus(since)
    best, start, after, recent = -inf, 0, tonight, -inf
    passed = trials = 0
    for index in range(len(runs) - 1, -1, -1):
        is_recent = trials < RECENT_TRIALS
        passed += runs[index][0]
        trials += runs[index][1]
        if verdict_of(passed / trials, pass_rate) == expected or trials == everything.trials:
            continue
        score = _score(everything, Tally(passed, trials), expected, pass_rate)
        if score > best:
            best, start, after = score, index, Tally(passed, trials)
        if is_recent:
            recent = best

    has_room = tonight.trials < MOST_TRIALS_A_RUN
    if best >= alarm + handicap:
        unmoved = _log_chance_with_odd_nights(everything.minus(after), runs[start:])
        if _log_chance_if_moved(after, expected, pass_rate) - unmoved >= alarm + handicap:
            return ChangeSignal("changed", after.trials < BASELINE_TRIALS, start, best)
        return ChangeSignal("suspect", has_room, start, best)
    if recent > suspect:
        return ChangeSignal("suspect", has_room, start, best)
    contrary = expected != "flaky" and _contrary(tonight, expected) == tonight.trials
    if contrary and verdict_of(everything.minus(tonight).smoothed, pass_rate) == expected:
        return ChangeSignal("suspect", has_room, len(runs) - 1, best)
    return ChangeSignal("calm", score=best)


def _contrary(tally: Tally, expected: str) -> int:
    """How many of the trials could speak against the verdict."""
    return {"pass": tally.failed, "fail": tally.passed}.get(expected, tally.trials)


@lru_cache(maxsize=1 << 14)
def _score(everything: Tally, after: Tally, expected: str, pass_rate: float) -> float:
    moved = _log_chance_if_moved(after, expected, pass_rate)
    return log_evidence(everything.minus(after)) + moved - log_evidence(everything)


def _log_chance_if_moved(after: Tally, expected: str, pass_rate: float) -> float:
    rates = _other_rates(expected, pass_rate)
    return log_mixture([(1 / len(rates), log_chance(after, rate)) for rate in rates])


def _other_rates(expected: str, pass_rate: float) -> tuple[float, ...]:
    """Where a rate may go when it leaves a verdict."""
    if expected == "pass":
        return (0.02, pass_rate / 2.5, pass_rate - 0.2)
    if expected == "fail":
        return (0.98, 0.68, FAIL_RATE + 0.2)
    return (0.02, 0.98)


def _log_chance_with_odd_nights(before: Tally, runs: Sequence[Tally]) -> float:
    """How likely these runs are if the rate never moved, but any of them may be an odd night."""
    shift = ODD_NIGHT_SHIFT if total(runs).rate > before.smoothed else -ODD_NIGHT_SHIFT
    rate, weight = before.smoothed, before.trials + 2 * PRIOR
    result = 0.0
    for run in runs:
        ordinary = log_prediction(run, rate, weight)
        odd = log_prediction(run, min(max(rate + shift, 0.01), 0.99), weight)
        either = log_mixture([(1 - ODD_NIGHT_CHANCE, ordinary), (ODD_NIGHT_CHANCE, odd)])
        result += either
        # A run tells of the cell's own rate only as far as it was an ordinary night.
        share = (1 - ODD_NIGHT_CHANCE) * exp(ordinary - either)
        rate = (rate * weight + share * run.passed) / (weight + share * run.trials)
        weight += share * run.trials
    return result
