"""The default kind of baseline: a pass rate."""

from collections.abc import Sequence
from typing import Any

from flipwatch.engine.cell import Cell, Decision
from flipwatch.engine.kinds.rate_memory import Memory
from flipwatch.engine.kinds.rate_words import explain
from flipwatch.model.baseline import Baseline
from flipwatch.model.trial import Trial
from flipwatch.stats.change import BASELINE_TRIALS
from flipwatch.stats.flip import rule
from flipwatch.stats.nights import Night, Ruling, pool
from flipwatch.stats.probe import PROBE_TRIALS, rule_probe
from flipwatch.stats.rates import Tally, interval, pass_k, verdict_of

REPORTED_K = (1, 3, 5, 10)


class RateKind:
    def next_trials(self, cell: Cell, judged: Sequence[Trial]) -> list[str]:
        if cell.exact_trials is not None:
            return [""] * (cell.exact_trials - len(judged))
        if not judged:
            return [""]
        memory = Memory.recall(cell, judged)
        ruling = _rule(memory)
        if not ruling.wants_more:
            return []
        # Trials that a baseline is sure to need can run side by side.
        if ruling.status == "new" and ruling.start == 0:
            return [""] * max(_enough(cell) - _now(memory, ruling).tally.trials, 1)
        return [""]

    def decide(self, cell: Cell, judged: Sequence[Trial]) -> Decision:
        memory = Memory.recall(cell, judged)
        ruling, question = _rule(memory), memory.question
        now = _now(memory, ruling)
        verdict = _verdict(memory, now.tally)
        decision = Decision(
            "edited" if cell.edited else ruling.status,
            explanation="",
            observed=_verdict(memory, question.nights[-1].tally),
            verdict=verdict,
            standing=ruling.standing,
            rate=now.tally.rate,
            interval=interval(now.tally),
            pass_k={k: pass_k(now.tally, k) for k in REPORTED_K if k <= now.tally.trials},
            remember=memory.to_remember(ruling, judged[0].outcome == "pass"),
            detail=_detail(memory, ruling, judged),
            exhibit=_exhibit(ruling, judged),
        )
        if ruling.flip:
            decision.verdict, decision.since = ruling.flip.verdict, memory.flipped_since(ruling)
        elif ruling.status == "same" and not ruling.mislabelled:
            decision.verdict = question.expected
        if ruling.status in ("new", "flipped"):
            decision.needs = max(_enough(cell) - now.tally.trials, 0)
        if now.tally.trials >= _enough(cell) and _proposes(memory, ruling, verdict):
            decision.proposed = _baseline(verdict, now, judged)
        decision.explanation = explain(memory, ruling, now, decision.needs)
        return decision


def _is_deterministic(memory: Memory) -> bool:
    """A probe that was accepted as flaky is as noisy as a live cell."""
    return memory.cell.case.is_probe and memory.question.expected != "flaky"


def _rule(memory: Memory) -> Ruling:
    return (rule_probe if _is_deterministic(memory) else rule)(memory.question)


def _enough(cell: Cell) -> int:
    return PROBE_TRIALS if cell.case.is_probe else BASELINE_TRIALS


def _verdict(memory: Memory, tally: Tally) -> str:
    if _is_deterministic(memory) and tally.passed and tally.failed:
        return "flaky"
    return verdict_of(tally.rate, memory.question.pass_rate)


def _now(memory: Memory, ruling: Ruling) -> Night:
    """All the trials that show what the cell does now."""
    question = memory.question
    if ruling.status != "same":
        return pool(question.nights[ruling.start :])
    nights = [*question.nights[: ruling.forget.start], *question.nights[ruling.forget.stop :]]
    return pool([question.recorded, *nights] if question.recorded else nights)


def _proposes(memory: Memory, ruling: Ruling, verdict: str) -> bool:
    question = memory.question
    if ruling.flip:
        return verdict == ruling.flip.verdict
    if ruling.status == "same":
        return ruling.mislabelled or (not question.recorded and verdict == question.expected)
    return ruling.status == "new"


def _baseline(verdict: str, now: Night, judged: Sequence[Trial]) -> Baseline:
    labels = [*(grade.grader for trial in judged for grade in trial.grades), *now.failures]
    return Baseline(
        expected=verdict,
        passed=now.tally.passed,
        trials=now.tally.trials,
        graders={label: now.of(label).passed for label in labels},
    )


def _detail(memory: Memory, ruling: Ruling, judged: Sequence[Trial]) -> dict[str, Any]:
    cell, question = memory.cell, memory.question
    detail: dict[str, Any] = {}
    if ruling.recovered:
        detail["recovered"] = True
    if ruling.flip and ruling.flip.graders:
        detail["regressed_graders"] = list(ruling.flip.graders)
    passes_live = question.expected == "pass" and not cell.case.is_probe
    if passes_live and (usual := memory.usual_failures()):
        # This cell's share of the evidence for agent-wide drift.
        sample = judged if cell.exact_trials else judged[:1]
        detail["sample"] = {
            "failed": sum(trial.outcome == "fail" for trial in sample),
            "trials": len(sample),
            "usual": round(usual.rate, 5),
            "of": usual.trials,
        }
    return detail


def _exhibit(ruling: Ruling, judged: Sequence[Trial]) -> Trial | None:
    graders = ruling.flip.graders if ruling.flip else ruling.graders
    for trial in judged if graders else ():
        if any(each.grader in graders and each.outcome == "fail" for each in trial.grades):
            return trial
    return None
