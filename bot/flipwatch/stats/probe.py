"""The decision for a probe. It is deterministic, so one repeat settles any surprise."""

from flipwatch.stats.nights import Flip, FlipInput, FlipResult, RunTally, pool
from flipwatch.stats.rates import verdict_of

PROBE_TRIALS = 2


def decide_probe(given: FlipInput) -> FlipResult:
    nights, standing = given.nights, given.standing
    tonight, last = nights[-1], len(nights) - 1
    lone = tonight.tally.trials < PROBE_TRIALS
    start = _start_of_agreement(nights)
    unconfirmed = pool(nights[start:]).tally.trials < PROBE_TRIALS
    if given.expected is None:
        return FlipResult("new", unconfirmed, start)

    verdict = verdict_of(tonight.tally.rate, 1) if _is_steady(tonight) else "flaky"
    broken = _broken_graders(given) if verdict == given.expected else {}
    if verdict == given.expected and not broken:
        if standing:
            return FlipResult("same", lone, forget=range(standing.start, last), recovered=True)
        return FlipResult("same")

    graders = tuple(broken)
    steady = verdict != "flaky" and all(n == tonight.tally.trials for n in broken.values())
    if given.strict and given.expected == "pass" and not standing:
        return FlipResult("flipped", lone, last, Flip(last, verdict))
    if standing and (not steady or unconfirmed):
        return FlipResult("flipped", lone, standing.start, standing, standing=True)
    if not steady or (lone and not standing):
        return FlipResult("suspect", lone, last, graders=graders)
    start = max(start, standing.start) if standing else last
    return FlipResult(
        "flipped", False, start, Flip(start, verdict, graders), standing=bool(standing)
    )


def _is_steady(night: RunTally) -> bool:
    return night.tally.passed in (0, night.tally.trials)


def _start_of_agreement(nights: list[RunTally]) -> int:
    """The first of the latest nights that all went exactly as tonight did."""
    tonight, start = nights[-1], len(nights) - 1
    while start and _is_steady(tonight):
        night = nights[start - 1]
        if night.tally.rate != tonight.tally.rate or set(night.failures) != set(tonight.failures):
            break
        start -= 1
    return start


def _broken_graders(given: FlipInput) -> dict[str, int]:
    """Tonight's failures of graders that never failed in the baseline's trials."""
    if not (given.recorded and given.knows_graders):
        return {}
    failures = sorted(given.nights[-1].failures.items())
    return {label: n for label, n in failures if not given.recorded.failures.get(label)}
