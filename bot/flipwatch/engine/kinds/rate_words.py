"""A rate cell's decision in one line."""

import datetime

from flipwatch.engine.kinds.rate_memory import Memory
from flipwatch.model.words import count
from flipwatch.stats.nights import Night, Ruling, pool
from flipwatch.stats.rates import Tally

NAMED_GRADERS = 3


def day_in_words(day: datetime.date, today: datetime.date) -> str:
    return f"{day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")


def explain(memory: Memory, ruling: Ruling, now: Night, needs: int) -> str:
    """`now` pools the trials that show what the cell does now."""
    question, today = memory.question, memory.cell.today
    tonight = question.nights[-1].tally
    said = f"{_outcomes(tonight)} tonight"
    if ruling.status == "new":
        why = "the case was edited" if memory.cell.edited else "no baseline yet"
        pooled = f", {_passes(now.tally)} in all" if now.tally != tonight else ""
        return f"{why}: {said}{pooled}{_lacking(needs)}"
    if ruling.recovered:
        return f"recovered: {said}, as its baseline expects"
    if ruling.status == "same":
        said += f", after {_before(memory, len(question.nights) - 1, None)}"
        if ruling.mislabelled:
            return f"{said}; no change is shown, but `{question.expected}` does not fit the trials"
        return said

    graders = ruling.flip.graders if ruling.flip else ruling.graders
    grader = graders[0] if graders else None
    said = f"{_outcomes(question.nights[-1].of(grader))} tonight"
    if graders:
        said = f"the verdict holds, but {_names(graders)} {said}"
    if ruling.start < len(question.nights) - 1:
        since = pool(question.nights[ruling.start :]).of(grader)
        said += f" ({_passes(since)} since {day_in_words(memory.day(ruling.start), today)})"
    said += f", after {_before(memory, ruling.start, grader)}"
    if ruling.status == "suspect":
        if memory.cell.case.is_probe and tonight.passed and tonight.failed:
            return f"the probe is flaky, as it disagrees with itself: {said}"
        return f"{said}; not yet shown to be a change"
    if ruling.standing:
        return f"still flipped: {said}{_lacking(needs)}"
    strict = "; the case is strict" if question.strict and question.expected == "pass" else ""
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


def _before(memory: Memory, stop: int, grader: str | None) -> str:
    question, baseline = memory.question, memory.cell.baseline
    recorded = question.recorded if grader is None or question.knows_graders else None
    nights = [*([recorded] if recorded else []), *question.nights[:stop]]
    if not nights:
        return f"no earlier trials, with `expected: {question.expected}`"
    first = (baseline.since if baseline else None) if recorded else memory.day(0)
    since = f" since {day_in_words(first, memory.cell.today)}" if first else ""
    return _passes(pool(nights).of(grader)) + since
