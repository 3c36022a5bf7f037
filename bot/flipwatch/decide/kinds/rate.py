"""The default kind of baseline: a pass rate."""

import datetime
import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

from pydantic import Field, NonNegativeInt

from flipwatch.decide.change import BASELINE_TRIALS, alarm_score
from flipwatch.decide.drift import Usual, usual_failures
from flipwatch.decide.flip import (
    Flip,
    FlipInput,
    FlipResult,
    RunTally,
    decide_flip,
    decide_probe,
    pool,
)
from flipwatch.decide.kind import (
    CaseCell,
    CaseKind,
    Decision,
    day_in_words,
    enough_trials,
    read_data,
)
from flipwatch.decide.rates import Tally, interval, pass_k, verdict_of
from flipwatch.model.base import Record
from flipwatch.model.baseline import Baseline, HistoryEntry, Interim
from flipwatch.model.trial import Trial
from flipwatch.util.text import count

NAMED_GRADERS = 3


class StandingFlip(Record):
    against: str
    """The baseline that it contradicts. Once that changes, the flip is over."""
    verdict: str
    graders: list[str] = []
    since: datetime.date
    run: str | None = None
    """The first run after the change. None is the entry's own."""


class RateData(Record):
    """`data` in a rate cell's history entry. It is empty on a quiet, passing night."""

    failures: dict[str, NonNegativeInt] = Field(default_factory=dict)
    first: bool | None = None
    """Whether the first trial passed, where the trials disagree."""
    expected: str | None = None
    """The typed verdict that the run was held to."""
    circumstances: str | None = None
    """A digest of the release, model, settings and subject, where nothing was expected."""
    flip: StandingFlip | None = None
    recovered: bool = False
    forget: tuple[str, str | None] | None = None
    """Runs from the first id up to the second (None: this run) no longer describe the cell."""


def tally_of_run(trials: Sequence[Trial]) -> RunTally:
    failed = [trial for trial in trials if trial.outcome == "fail"]
    failures = Counter(g.grader for trial in failed for g in trial.grades if g.outcome == "fail")
    return RunTally(Tally(len(trials) - len(failed), len(trials)), failures)


@dataclass
class RateHistory:
    cell: CaseCell
    given: FlipInput
    entries: list[HistoryEntry]
    """One for each night of the question but the last."""
    standing: StandingFlip | None

    @classmethod
    def recall(cls, cell: CaseCell, judged: Sequence[Trial]) -> "RateHistory":
        case, baseline = cell.case, cell.baseline
        expected = cell.expected if not cell.edited and cell.expected in RateKind.verdicts else None
        pass_rate = 1 if case.strict else case.pass_rate
        recorded = _recorded(baseline, pass_rate) if baseline and expected else None
        entries, nights, standing = _replay(cell, expected)
        given = FlipInput(
            expected,
            [*nights, tally_of_run(judged)],
            recorded,
            knows_graders=bool(recorded and baseline and baseline.graders),
            pass_rate=pass_rate,
            strict=case.strict,
            alarm=alarm_score(cell.live_cells, cell.false_alarms_per_year),
        )
        if standing:
            start = sum(entry.run < (standing.run or "") for entry in entries)
            given.standing = Flip(start, standing.verdict, tuple(standing.graders))
        return cls(cell, given, entries, standing)

    def day(self, night: int) -> datetime.date:
        return self.entries[night].at.date() if night < len(self.entries) else self.cell.today

    def flipped_since(self, result: FlipResult) -> datetime.date:
        return self.standing.since if self.standing and result.standing else self.day(result.start)

    def usual_failures(self) -> Usual | None:
        """Follow-ups are run because of a failure, so only first trials are a fair sample."""
        firsts = [e.passed == e.trials or e.data.get("first") is True for e in self.entries]
        recorded = self.given.recorded
        if not recorded and len(firsts) < BASELINE_TRIALS:  # Too few, so any trials must do.
            return usual_failures(pool(self.given.nights[:-1]).tally, Tally())
        known = recorded.tally if recorded else Tally()
        return usual_failures(known, Tally(sum(firsts), len(firsts)))

    def to_remember(self, result: FlipResult, first_passed: bool) -> dict[str, Any]:
        cell, tonight = self.cell, self.given.nights[-1]
        data = RateData(failures=dict(tonight.failures), recovered=result.recovered)
        if tonight.tally.passed and tonight.tally.failed:
            data.first = first_passed
        if not self.given.recorded:
            data.expected = self.given.expected
        if self.given.expected is None:
            data.circumstances = _circumstances(cell)
        if result.forget:
            data.forget = (self.entries[result.forget.start].run, self._run(result.forget.stop))
        if result.flip:
            data.flip = StandingFlip(
                against=cell.baseline_key,
                verdict=result.flip.verdict,
                graders=list(result.flip.graders),
                since=self.flipped_since(result),
                run=self._run(result.flip.start),
            )
        return data.model_dump(mode="json", exclude_defaults=True)

    def _run(self, night: int) -> str | None:
        return self.entries[night].run if night < len(self.entries) else None


def _recorded(baseline: Baseline, pass_rate: float) -> RunTally | None:
    """None where a person typed the verdict, or typed it over the counts of its opposite."""
    tally = Tally(baseline.passed, baseline.trials)
    if not tally.trials or tally.failed < 0:
        return None
    if verdict_of(tally.rate, pass_rate) != baseline.expected and tally.rate in (0, 1):
        return None
    failures = {label: max(tally.trials - max(n, 0), 0) for label, n in baseline.graders.items()}
    return RunTally(tally, {label: count for label, count in failures.items() if count})


def _circumstances(cell: CaseCell) -> str:
    facts = [cell.version, cell.spec.model, cell.settings, cell.subject]
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def _replay(
    cell: CaseCell, expected: str | None
) -> tuple[list[HistoryEntry], list[RunTally], StandingFlip | None]:
    against = cell.baseline_key
    is_accepted = bool(cell.baseline and cell.baseline.run)
    entries: list[HistoryEntry] = []
    nights: list[RunTally] = []
    standing = None
    circumstances = None if expected else _circumstances(cell)
    for entry in cell.runs_since_baseline():
        night = _plain_run(entry.passed, entry.trials)
        if circumstances and entry.data.get("circumstances") != circumstances:
            # A first baseline records one release and subject, so all its trials are of those.
            entries, nights = [], []
            continue
        if entry.data and (data := read_data(RateData, entry)):
            if data.expected not in (None, expected) and not is_accepted:
                # Typing another verdict says that the runs before it are out of date.
                entries, nights, standing = [], [], None
                continue
            if data.forget:
                runs = [each.run for each in entries]
                first, stop = data.forget[0], data.forget[1] or entry.run
                over = slice(bisect_left(runs, first), bisect_left(runs, stop))
                del entries[over], nights[over]
            if data.flip and data.flip.against == against and expected:
                standing = data.flip
                standing.run = standing.run or entry.run
            elif data.recovered:
                standing = None
            if max(data.failures.values(), default=0) <= entry.trials:
                night = RunTally(night.tally, data.failures)
        if entry.trials:
            entries.append(entry)
            nights.append(night)
    return entries, nights, standing


@lru_cache(maxsize=256)
def _plain_run(passed: int, trials: int) -> RunTally:
    return RunTally(Tally(passed, trials), {})


class RateKind(CaseKind):
    name = "rate"
    verdicts = {"pass": "good", "fail": "bad", "flaky": "mixed"}
    counts_passes = True

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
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
            return [""] * max(enough_trials(cell.case) - _now(history, result).tally.trials, 1)
        return [""]

    def decide(self, cell: CaseCell, judged: Sequence[Trial]) -> Decision:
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
            pass_k=pass_k(now.tally),
            remember=history.to_remember(result, judged[0].outcome == "pass"),
            detail=_detail(history, result, judged),
            exhibit=_exhibit(result, judged),
            interim=Interim(passed=now.tally.passed, trials=now.tally.trials),
        )
        if result.flip:
            decision.verdict, decision.since = result.flip.verdict, history.flipped_since(result)
        elif result.status == "same" and not result.mislabelled:
            decision.verdict = given.expected
        if result.status in ("new", "flipped"):
            decision.needs = max(enough_trials(cell.case) - now.tally.trials, 0)
        if now.tally.trials >= enough_trials(cell.case) and _proposes(history, result, verdict):
            decision.proposed = _proposal(verdict, now, judged)
        decision.explanation = explain(history, result, now, decision.needs)
        return decision


KIND = RateKind()


def _is_deterministic(history: RateHistory) -> bool:
    """A probe that was accepted as flaky is as noisy as a live cell."""
    return history.cell.case.is_probe and history.given.expected != "flaky"


def _decide(history: RateHistory) -> FlipResult:
    return (decide_probe if _is_deterministic(history) else decide_flip)(history.given)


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


def explain(history: RateHistory, result: FlipResult, now: RunTally, needs: int) -> str:
    """`now` pools the trials that show what the cell does now."""
    given, today = history.given, history.cell.today
    tonight = given.nights[-1].tally
    said = f"{_outcomes(tonight)} in this run"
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
    said = f"{_outcomes(given.nights[-1].of(grader))} in this run"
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
