"""Has one series of passes and failures changed its rate, and when?

The score is a log Bayes factor: how much better "the rate moved to another verdict between two
runs" explains the trials than "the rate never moved". docs/deciding.md explains the constants.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import exp, inf, log
from typing import Literal, NamedTuple

from flipwatch.decide.rates import FAIL_RATE, Tally, log_chance, log_evidence, total, verdict_of

BASELINE_TRIALS = 10
MOST_TRIALS_A_RUN = 16
# Only a change within this many trials is worth paying to look into.
RECENT_TRIALS = 40
SUSPECT_SCORE = 1.2
# A change must keep this score without any one of its runs, or be too stark for a bad night.
SECOND_RUN_SCORE = 3.2
BAD_NIGHT_SHIFT = 0.2
STARK_SCORE = 5.5
# The alarm's score for 100 cells and 2 false alarms a year.
ALARM_SCORE = 7.6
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
        unsettled = after.trials < BASELINE_TRIALS
        second_run = SECOND_RUN_SCORE + handicap
        if _starkness(everything.minus(after), tonight) > STARK_SCORE + handicap or all(
            _score(everything.minus(run), after.minus(run), expected, pass_rate) > second_run
            for run in runs[start:]
        ):
            return ChangeSignal("changed", unsettled, start, best)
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
    chances = [log_chance(after, rate) for rate in _other_rates(expected, pass_rate)]
    top = max(chances)
    moved = top + log(sum(exp(chance - top) for chance in chances) / len(chances))
    return log_evidence(everything.minus(after)) + moved - log_evidence(everything)


def _other_rates(expected: str, pass_rate: float) -> tuple[float, ...]:
    """Where a rate may go when it leaves a verdict."""
    if expected == "pass":
        return (0.02, pass_rate / 2.5, pass_rate - 0.2)
    if expected == "fail":
        return (0.98, 0.68, FAIL_RATE + 0.2)
    return (0.02, 0.98)


def _starkness(before: Tally, tonight: Tally) -> float:
    """How much better tonight's own rate explains tonight than a mere bad night does."""
    gap = tonight.rate - before.smoothed
    if abs(gap) <= BAD_NIGHT_SHIFT:
        return 0
    bad_night = before.smoothed + (BAD_NIGHT_SHIFT if gap > 0 else -BAD_NIGHT_SHIFT)
    return log_chance(tonight, tonight.rate) - log_chance(tonight, bad_night)
