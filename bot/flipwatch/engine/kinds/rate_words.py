"""A rate cell's decision in one line."""

import datetime

from flipwatch.engine.kinds.rate_memory import RateHistory
from flipwatch.model.words import count
from flipwatch.stats.nights import FlipResult, RunTally, pool
from flipwatch.stats.rates import Tally

NAMED_GRADERS = 3


def day_in_words(day: datetime.date, today: datetime.date) -> str:
    return f"{day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")


def explain(history: RateHistory, result: FlipResult, now: RunTally, needs: int) -> str:
    """`now` pools the trials that show what the cell does now."""
    given, today = history.given, history.cell.today
    tonight = given.nights[-1].tally
    said = f"{_outcomes(tonight)} tonight"
    if result.status == "new":
        why = "the case was edited" if history.cell.edited else "no baseline yet"
        pooled = f", {_passes(now.tally)} in all" if now.tally != tonight else ""
        return f"{why}: {said}{pooled}{_lacking(needs)}"
    if result.recovered:
        return f"recovered: {said}, as its baseline expects"
    if result.status == "same":
        said += f", after {_before(history, len(given.nights) - 1, None)}"
        if result.mislabelled:
            return f"{said}; no change is shown, but `{given.expected}` does not fit the trials"
        return said

    graders = result.flip.graders if result.flip else result.graders
    grader = graders[0] if graders else None
    said = f"{_outcomes(given.nights[-1].of(grader))} tonight"
    if graders:
        said = f"the verdict holds, but {_names(graders)} {said}"
    if result.start < len(given.nights) - 1:
        since = pool(given.nights[result.start :]).of(grader)
        said += f" ({_passes(since)} since {day_in_words(history.day(result.start), today)})"
    said += f", after {_before(history, result.start, grader)}"
    if result.status == "suspect":
        if history.cell.case.is_probe and tonight.passed and tonight.failed:
            return f"the probe is flaky, as it disagrees with itself: {said}"
        return f"{said}; not yet shown to be a change"
    if result.standing:
        return f"still flipped: {said}{_lacking(needs)}"
    strict = "; the case is strict" if given.strict and given.expected == "pass" else ""
    return f"{said}{strict}{_lacking(needs)}"


def _outcomes(tally: Tally) -> str:
    if tally.failed > tally.passed:
        return f"failed {tally.failed} of {tally.trials}"
    return f"passed {tally.passed} of {tally.trials}"


def _passes(tally: Tally) -> str:
    return f"{tally.passed} of {tally.trials} passes"


def _lacking(needs: int) -> str:
    return f"; a baseline needs {count(needs, 'more trial')}" if needs else ""


def _names(graders: tuple[str, ...]) -> str:
    if len(graders) == 1:
        return f"`{graders[0]}`"
    others = ", ".join(f"`{label}`" for label in graders[1:NAMED_GRADERS])
    more = f" and {len(graders) - NAMED_GRADERS} more" if len(graders) > NAMED_GRADERS else ""
    return f"`{graders[0]}` (like {others}{more})"


def _before(history: RateHistory, stop: int, grader: str | None) -> str:
    given, baseline = history.given, history.cell.baseline
    recorded = given.recorded if grader is None or given.knows_graders else None
    nights = [*([recorded] if recorded else []), *given.nights[:stop]]
    if not nights:
        return f"no earlier trials, with `expected: {given.expected}`"
    first = (baseline.since if baseline else None) if recorded else history.day(0)
    since = f" since {day_in_words(first, history.cell.today)}" if first else ""
    return _passes(pool(nights).of(grader)) + since
