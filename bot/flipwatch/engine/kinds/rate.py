"""The default kind of baseline: a pass rate."""

from collections.abc import Sequence
from typing import Any

from flipwatch.engine.cell import Cell, Decision
from flipwatch.engine.kinds.rate_memory import RateHistory
from flipwatch.engine.kinds.rate_words import explain
from flipwatch.model.baseline import Baseline
from flipwatch.model.trial import Trial
from flipwatch.stats.change import BASELINE_TRIALS
from flipwatch.stats.flip import decide_flip
from flipwatch.stats.nights import FlipResult, RunTally, pool
from flipwatch.stats.probe import PROBE_TRIALS, decide_probe
from flipwatch.stats.rates import Tally, interval, pass_k, verdict_of

REPORTED_K = (1, 3, 5, 10)


class RateKind:
    def next_trials(self, cell: Cell, judged: Sequence[Trial]) -> list[str]:
        if cell.exact_trials is not None:
            return [""] * (cell.exact_trials - len(judged))
        if not judged:
            return [""]
        history = RateHistory.recall(cell, judged)
        result = _decide(history)
        if not result.wants_more:
            return []
        # Trials that a baseline is sure to need can run side by side.
        if result.status == "new" and result.start == 0:
            return [""] * max(_enough(cell) - _now(history, result).tally.trials, 1)
        return [""]

    def decide(self, cell: Cell, judged: Sequence[Trial]) -> Decision:
        history = RateHistory.recall(cell, judged)
        result, given = _decide(history), history.given
        now = _now(history, result)
        verdict = _verdict(history, now.tally)
        decision = Decision(
            "edited" if cell.edited else result.status,
            explanation="",
            observed=_verdict(history, given.nights[-1].tally),
            verdict=verdict,
            standing=result.standing,
            rate=now.tally.rate,
            interval=interval(now.tally),
            pass_k={k: pass_k(now.tally, k) for k in REPORTED_K if k <= now.tally.trials},
            remember=history.to_remember(result, judged[0].outcome == "pass"),
            detail=_detail(history, result, judged),
            exhibit=_exhibit(result, judged),
        )
        if result.flip:
            decision.verdict, decision.since = result.flip.verdict, history.flipped_since(result)
        elif result.status == "same" and not result.mislabelled:
            decision.verdict = given.expected
        if result.status in ("new", "flipped"):
            decision.needs = max(_enough(cell) - now.tally.trials, 0)
        if now.tally.trials >= _enough(cell) and _proposes(history, result, verdict):
            decision.proposed = _proposal(verdict, now, judged)
        decision.explanation = explain(history, result, now, decision.needs)
        return decision


def _is_deterministic(history: RateHistory) -> bool:
    """A probe that was accepted as flaky is as noisy as a live cell."""
    return history.cell.case.is_probe and history.given.expected != "flaky"


def _decide(history: RateHistory) -> FlipResult:
    return (decide_probe if _is_deterministic(history) else decide_flip)(history.given)


def _enough(cell: Cell) -> int:
    return PROBE_TRIALS if cell.case.is_probe else BASELINE_TRIALS


def _verdict(history: RateHistory, tally: Tally) -> str:
    if _is_deterministic(history) and tally.passed and tally.failed:
        return "flaky"
    return verdict_of(tally.rate, history.given.pass_rate)


def _now(history: RateHistory, result: FlipResult) -> RunTally:
    """All the trials that show what the cell does now."""
    given = history.given
    if result.status != "same":
        return pool(given.nights[result.start :])
    nights = [*given.nights[: result.forget.start], *given.nights[result.forget.stop :]]
    return pool([given.recorded, *nights] if given.recorded else nights)


def _proposes(history: RateHistory, result: FlipResult, verdict: str) -> bool:
    given = history.given
    if result.flip:
        return verdict == result.flip.verdict
    if result.status == "same":
        return result.mislabelled or (not given.recorded and verdict == given.expected)
    return result.status == "new"


def _proposal(verdict: str, now: RunTally, judged: Sequence[Trial]) -> Baseline:
    labels = [*(grade.grader for trial in judged for grade in trial.grades), *now.failures]
    return Baseline(
        expected=verdict,
        passed=now.tally.passed,
        trials=now.tally.trials,
        graders={label: now.of(label).passed for label in labels},
    )


def _detail(history: RateHistory, result: FlipResult, judged: Sequence[Trial]) -> dict[str, Any]:
    cell, given = history.cell, history.given
    detail: dict[str, Any] = {}
    if result.recovered:
        detail["recovered"] = True
    if result.flip and result.flip.graders:
        detail["regressed_graders"] = list(result.flip.graders)
    passes_live = given.expected == "pass" and not cell.case.is_probe
    if passes_live and (usual := history.usual_failures()):
        # This cell's share of the evidence for agent-wide drift.
        sample = judged if cell.exact_trials else judged[:1]
        detail["sample"] = {
            "failed": sum(trial.outcome == "fail" for trial in sample),
            "trials": len(sample),
            "usual": round(usual.rate, 5),
            "of": usual.trials,
        }
    return detail


def _exhibit(result: FlipResult, judged: Sequence[Trial]) -> Trial | None:
    graders = result.flip.graders if result.flip else result.graders
    for trial in judged if graders else ():
        if any(each.grader in graders and each.outcome == "fail" for each in trial.grades):
            return trial
    return None
