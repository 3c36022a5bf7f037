"""The `rubric` kind of baseline: a verdict that flips only beyond the judge's own noise."""

import datetime
from collections.abc import Sequence
from itertools import takewhile
from math import hypot, sqrt
from statistics import fmean, variance
from typing import TYPE_CHECKING

from flipwatch.decide.kind import Cell, Decision, RecordedKind, read_data
from flipwatch.model.base import Record
from flipwatch.model.baseline import Baseline

# Every run loads the kinds, and need not load the rest of `evaluate`.
if TYPE_CHECKING:
    from flipwatch.evaluate.cells import RubricCell
    from flipwatch.evaluate.results import RubricScore

ROUNDS = 3
"""How often each case is judged before a verdict is proposed or called flipped."""
LEAST_SHIFT = 0.5
LEAST_SHIFT_OF_ONE_CASE = 2.0
STANDARD_ERRORS = 4


class RubricKind(RecordedKind):
    name = "rubric"
    verdicts = {"ok": "good", "drift_warning": "mixed", "rot": "bad"}

    def arguments_to_score(self, cell_ids: Sequence[str]) -> list[str]:
        names = (each.partition("/")[2] for each in cell_ids)
        return [f"--rubric={','.join(names)}", "--gate=none"]

    def decide(self, cell: "RubricCell", result: "RubricScore") -> Decision:
        """`result` has a score. With too few rounds, the decision says how many more it `needs`."""
        decision = _compare(cell, result)
        if decision.status == "flipped":
            decision.since, decision.standing = _date_flip(cell)
            decision.remember = decision.remember | {"since": decision.since.isoformat()}
        return decision


KIND = RubricKind()


def _date_flip(cell: Cell) -> tuple[datetime.date, bool]:
    """When a run first showed it since the baseline last held, and whether one has."""
    runs = takewhile(lambda entry: entry.status != "same", reversed(cell.runs_since_baseline()))
    if not (flipped := [entry for entry in runs if entry.status == "flipped"]):
        return cell.today, False
    # The first run may have been folded into a month by now.
    data = read_data(_Flip, flipped[-1])
    return data.since if data else flipped[-1].at.date(), True


class _Flip(Record):
    since: datetime.date


def _compare(cell: "RubricCell", result: "RubricScore") -> Decision:
    baseline, edited = cell.baseline, cell.edited
    table = [case.rounds for case in result.cases if case.rounds]
    verdict, rounds = result.verdict.lower(), len(table[0])
    now = f"{result.verdict} at {result.score:g} of 10"
    decision = Decision("same", now, observed=verdict, verdict=verdict)
    decision.detail = decision.remember = {"score": result.score}
    if baseline and not edited and verdict == baseline.expected:
        return decision
    figures = _figures(table)
    if baseline is None or edited:
        decision.status = "edited" if edited else "new"
        if edited:
            decision.explanation += "; the rubric, its fixtures or the judge changed"
    else:
        seen = {cell.rubric.verdict(column).lower() for column in zip(*table, strict=True)}
        steady = rounds >= ROUNDS and baseline.expected not in seen
        shown = steady and _moved(figures, baseline, len(table), rounds)
        decision.status = "flipped" if shown else "suspect"
        score = baseline.figures.get("score")
        decision.explanation += f", against {baseline.expected.upper()}"
        decision.explanation += f" at {score}" if score is not None else ""
        decision.explanation += "" if shown else "; within the judge's noise"
    decision.needs = max(0, ROUNDS - rounds)
    if not decision.needs and decision.status != "suspect":
        decision.proposed = Baseline(
            kind=RubricKind.name,
            expected=verdict,
            passed=sum(case.verdict == "OK" for case in result.cases),
            trials=len(table),
            since=cell.today,
            figures=figures,
            summary=f"{result.score:g} of 10",
        )
    return decision


def _figures(table: Sequence[Sequence[float]]) -> dict[str, float]:
    """`noise` is the standard deviation of one judging of one case."""
    means = [fmean(row) for row in table]
    noise = sqrt(fmean(map(variance, table))) if len(table[0]) > 1 else 0.0
    figures = {"score": fmean(means), "lowest": min(means), "noise": noise}
    return {name: round(value, 2) for name, value in figures.items()}


def _moved(now: dict[str, float], baseline: Baseline, cases: int, rounds: int) -> bool:
    """Crossing a threshold is not enough: a score that sits on one crosses it every other night."""
    then = {name: v for name, v in baseline.figures.items() if isinstance(v, int | float)}
    if "score" not in then:
        return True  # someone typed the verdict
    error = hypot(now["noise"], then.get("noise", now["noise"])) / sqrt(rounds)
    shift = abs(now["score"] - then["score"])
    lowest_shift = abs(now["lowest"] - then.get("lowest", now["lowest"]))
    if shift >= max(LEAST_SHIFT, STANDARD_ERRORS * error / sqrt(cases)):
        return True
    return lowest_shift >= max(LEAST_SHIFT_OF_ONE_CASE, STANDARD_ERRORS * error)
