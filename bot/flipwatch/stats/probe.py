"""The decision for a probe. It is deterministic, so one repeat settles any surprise."""

from flipwatch.stats.nights import Flip, Night, Question, Ruling, pool
from flipwatch.stats.rates import verdict_of

PROBE_TRIALS = 2


def rule_probe(question: Question) -> Ruling:
    nights, standing = question.nights, question.standing
    tonight, last = nights[-1], len(nights) - 1
    lone = tonight.tally.trials < PROBE_TRIALS
    start = _start_of_agreement(nights)
    unconfirmed = pool(nights[start:]).tally.trials < PROBE_TRIALS
    if question.expected is None:
        return Ruling("new", unconfirmed, start)

    verdict = verdict_of(tonight.tally.rate, 1) if _is_steady(tonight) else "flaky"
    broken = _broken_graders(question) if verdict == question.expected else {}
    if verdict == question.expected and not broken:
        if standing:
            return Ruling("same", lone, forget=range(standing.start, last), recovered=True)
        return Ruling("same")

    graders = tuple(broken)
    steady = verdict != "flaky" and all(n == tonight.tally.trials for n in broken.values())
    if question.strict and question.expected == "pass" and not standing:
        return Ruling("flipped", lone, last, Flip(last, verdict))
    if standing and (not steady or unconfirmed):
        return Ruling("flipped", lone, standing.start, standing, standing=True)
    if not steady or (lone and not standing):
        return Ruling("suspect", lone, last, graders=graders)
    start = max(start, standing.start) if standing else last
    return Ruling("flipped", False, start, Flip(start, verdict, graders), standing=bool(standing))


def _is_steady(night: Night) -> bool:
    return night.tally.passed in (0, night.tally.trials)


def _start_of_agreement(nights: list[Night]) -> int:
    """The first of the latest nights that all went exactly as tonight did."""
    tonight, start = nights[-1], len(nights) - 1
    while start and _is_steady(tonight):
        night = nights[start - 1]
        if night.tally.rate != tonight.tally.rate or set(night.failures) != set(tonight.failures):
            break
        start -= 1
    return start


def _broken_graders(question: Question) -> dict[str, int]:
    """Tonight's failures of graders that never failed in the baseline's trials."""
    if not (question.recorded and question.knows_graders):
        return {}
    failures = sorted(question.nights[-1].failures.items())
    return {label: n for label, n in failures if not question.recorded.failures.get(label)}
