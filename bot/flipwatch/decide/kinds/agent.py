"""Agent-wide drift, as one more cell for each agent. It runs no trials of its own."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import PositiveFloat

from flipwatch.decide import drift
from flipwatch.decide.drift import Cusum
from flipwatch.decide.kind import (
    AgentKind,
    Cell,
    Decision,
    History,
    day_in_words,
    read_data,
)
from flipwatch.decide.rates import Tally, interval, total
from flipwatch.model.base import Record
from flipwatch.model.baseline import Baseline
from flipwatch.model.report import CellResult, Status

NAMED_CASES = 10


class DriftEvidence(Record):
    """Evidence that is building up for another failure rate."""

    cusum: Cusum = Cusum()
    since: datetime.date | None = None
    usual: float = 0
    """The failure rate before it began, held still so that a drift cannot become usual."""
    doubt: float = 0
    """How much higher that rate may really have been."""
    weight: PositiveFloat | None = None
    """How many trials that rate is worth. Early histories do not say."""
    cases: list[str] = []


class AgentData(Record):
    """`data` in an agent's history entry: all that the next run needs."""

    against: str = ""
    worse: DriftEvidence = DriftEvidence()
    better: DriftEvidence = DriftEvidence()
    flipped: str | None = None
    """The verdict of the flip that stands."""
    back: Cusum = Cusum()
    """The evidence that it is over."""


@dataclass
class _Sample:
    """Tonight's unprompted trials of the passing cells that have not flipped by themselves."""

    cells: int
    tally: Tally
    usual: float
    doubt: float
    weight: float
    failing: list[str]

    @classmethod
    def of(cls, cells: list[CellResult]) -> "_Sample | None":
        steady = [cell for cell in cells if cell.status in ("same", "suspect")]
        samples = {cell.case: cell.detail["sample"] for cell in steady if "sample" in cell.detail}
        if len(samples) < drift.FEWEST_CELLS:
            return None
        tally = total(Tally(s["trials"] - s["failed"], s["trials"]) for s in samples.values())
        usual = sum(sorted(s["usual"] * s["trials"] for s in samples.values())) / tally.trials
        failing = sorted(case for case, sample in samples.items() if sample["failed"])
        records = [s["of"] for s in samples.values()]
        doubt = drift.benefit_of_the_doubt(len(samples), sum(records))
        weight = drift.weight_of_usual(usual + doubt, records)
        return cls(len(samples), tally, usual, doubt, weight, failing)


class DriftKind(AgentKind):
    name = "agent"
    verdicts = {"steady": "good", "worse": "bad"}

    def decide(
        self, cell: Cell, results: Sequence[CellResult], history: History
    ) -> Decision | None:
        agents = {result.agent for result in results}
        samples = {name: _Sample.of([r for r in results if r.agent == name]) for name in agents}
        if (sample := samples[cell.agent]) is None:
            return None
        # The agents that are watched share the allowance, whether or not they ran tonight.
        watched = {agent for case, agent in history if case == f"{self.prefix}{agent}"}
        watched.update(name for name, each in samples.items() if each)
        alarm = drift.alarm_score(len(watched), cell.false_alarms_per_year)
        before = _recall(cell)
        data = _advance(before, sample, cell.baseline, cell.today, alarm)
        decision = _decision(cell, before, data, sample, alarm)
        decision.remember = data.model_dump(mode="json", exclude_defaults=True)
        decision.shown = bool(decision.status != "same" or cell.baseline or before.flipped)
        return decision


KIND = DriftKind()


def _recall(cell: Cell) -> AgentData:
    against = cell.baseline_key if cell.baseline else "steady"
    entries = cell.runs_since_baseline()
    data = read_data(AgentData, entries[-1]) if entries else None
    return data if data and data.against == against else AgentData(against=against)


def _accepted_rates(baseline: Baseline | None) -> tuple[float, float] | None:
    """The failure rates before and after a drift that was accepted."""
    if not baseline or baseline.expected != "worse" or not baseline.trials:
        return None
    after = 1 - baseline.passed / baseline.trials
    earlier = baseline.figures.get("earlier_rate")
    return (1 - earlier if isinstance(earlier, int | float) else after / 2), after


def _advance(
    data: AgentData, sample: _Sample, baseline: Baseline | None, today: datetime.date, alarm: float
) -> AgentData:
    def extend(
        evidence: DriftEvidence, usual: float, weight: float, drifted: float | None = None
    ) -> DriftEvidence:
        usual, doubt = (evidence.usual, evidence.doubt) if evidence.since else (usual, sample.doubt)
        held = usual + doubt if drifted is None else usual
        drifted = drift.drifted_failure_rate(held) if drifted is None else drifted
        weight = evidence.weight or weight
        cusum = drift.advance(evidence.cusum, sample.tally, held, drifted, alarm, weight)
        if not cusum.trials:
            return DriftEvidence()
        cases = list(dict.fromkeys([*evidence.cases, *sample.failing]))[:NAMED_CASES]
        return DriftEvidence(
            cusum=cusum,
            since=evidence.since or today,
            usual=usual,
            doubt=doubt,
            weight=weight,
            cases=cases,
        )

    if data.flipped:
        return _follow(data, sample)
    accepted = _accepted_rates(baseline)
    data = data.model_copy()
    usual = max(sample.usual, accepted[1]) if accepted else sample.usual
    data.worse = extend(data.worse, usual, sample.weight)
    if accepted and baseline:
        data.better = extend(data.better, accepted[1], baseline.trials, accepted[0])
    if data.worse.cusum.score >= alarm and len(data.worse.cases) >= drift.FEWEST_FAILING_CELLS:
        data.flipped, data.better = "worse", DriftEvidence()
    elif data.better.cusum.score >= alarm:
        data.flipped, data.worse = "steady", DriftEvidence()
    return data


def _follow(data: AgentData, sample: _Sample) -> AgentData:
    """Pool the trials of a standing flip, and look for a return to the earlier rate."""
    side = "worse" if data.flipped == "worse" else "better"
    evidence: DriftEvidence = getattr(data, side)
    drifted = 1 - evidence.cusum.tally.minus(data.back.tally).smoothed
    back = drift.advance(data.back, sample.tally, drifted, evidence.usual, drift.RECOVERY_SCORE)
    if back.score >= drift.RECOVERY_SCORE:
        return AgentData(against=data.against)
    pooled = Cusum(evidence.cusum.score, *evidence.cusum.tally.plus(sample.tally))
    return data.model_copy(
        update={side: evidence.model_copy(update={"cusum": pooled}), "back": back}
    )


def _decision(
    cell: Cell, before: AgentData, data: AgentData, sample: _Sample, alarm: float
) -> Decision:
    expected, today = cell.expected or "steady", cell.today
    evidence = max(data.worse, data.better, key=lambda each: each.cusum.score)
    status: Status = "suspect" if evidence.cusum.score >= drift.MOST_OF_ONE_RUN * alarm else "same"
    status = "flipped" if data.flipped else status
    tally = sample.tally if status == "same" else evidence.cusum.tally
    low, high = interval(tally)
    hypothesis = f"Taken together, the passing cases of {cell.agent} pass as often as they did."
    decision = Decision(
        status,
        f"{sample.cells} passing cases passed {tally.passed} of {tally.trials} in this run",
        observed=data.flipped or expected,
        verdict=data.flipped or expected,
        rate=tally.rate,
        interval=(low, high),
        facts={"expected": expected, "hypothesis": hypothesis, **sample.tally._asdict()},
    )
    if status == "same":
        if before.flipped:
            decision.explanation = f"recovered: {decision.explanation}"
            decision.detail = {"recovered": True}
        return decision
    earlier = 1 - evidence.usual
    change, least, most = (round(100 * (rate - earlier), 1) for rate in (tally.rate, low, high))
    size = f"{change:+g} points (95% interval {least:+g} to {most:+g})"
    decision.explanation = (
        f"{sample.cells} passing cells together moved by {size}: {tally.passed} of {tally.trials} "
        f"passes since {day_in_words(evidence.since or today, today)}, after {earlier:.1%} before"
    ) + ("" if data.flipped else "; not yet shown to be a change")
    decision.detail = {"points": change, "points_interval": [least, most], "cases": evidence.cases}
    if data.flipped:
        decision.since, decision.standing = evidence.since, bool(before.flipped)
        accepted = _accepted_rates(cell.baseline)
        decision.proposed = Baseline(
            kind=DriftKind.name,
            expected=data.flipped,
            passed=tally.passed,
            trials=tally.trials,
            since=today,
            figures={"earlier_rate": round(1 - accepted[0] if accepted else earlier, 4)},
            summary=size,
        )
    return decision
