"""The kind of baseline for a case with `variants`: does each treatment beat the control?"""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from flipwatch.decide.change import alarm_score
from flipwatch.decide.comparison import (
    NOT_YET_KNOWN,
    Comparison,
    Experiment,
    Paired,
    arm_of,
    comparison_of,
    verdict_in_words,
)
from flipwatch.decide.kind import (
    CaseCell,
    CaseKind,
    Decision,
    enough_trials,
    read_data,
)
from flipwatch.decide.paired import (
    ALPHA,
    Effect,
    EffectResult,
    follow,
    follow_probe,
    paired_verdict,
    steady_verdict,
)
from flipwatch.model.base import Record
from flipwatch.model.baseline import ArmResult, Baseline, HistoryEntry, Interim
from flipwatch.model.case import Case
from flipwatch.model.report import Status
from flipwatch.model.trial import Trial

GRAVEST_FIRST: tuple[Status, ...] = ("flipped", "new", "suspect", "same")


class Departure(Record):
    """A change in the arms. Pairs from before it are no longer pooled."""

    run: str | None = None
    """The first run after it. None is the entry's own."""
    since: datetime.date


class AbData(Record):
    """`data` in an A/B cell's history entry. Each key is a treatment."""

    against: str = ""
    """The baseline that `departures` and `flipped` are about."""
    pairs: dict[str, Paired] = {}
    departures: dict[str, Departure] = {}
    flipped: list[str] = []
    subject: dict[str, str] = {}
    """What was under test, where that is not what the baseline measured."""


def control_of(case: Case) -> str:
    assert case.control_variant is not None, "only a case with variants is claimed"
    return case.control_variant


def treatments_of(case: Case) -> list[str]:
    return [name for name in case.variants if name != control_of(case)]


def changed_subject(cell: CaseCell) -> dict[str, str]:
    return cell.subject if cell.baseline and cell.baseline.subject != cell.subject else {}


@dataclass
class Treatment:
    name: str
    cell: CaseCell
    tonight: Paired
    earlier: list[tuple[HistoryEntry, Paired]]
    recorded: Paired | None
    departure: Departure | None
    standing: bool
    untried_subject: bool
    """What is under test, such as the skill, was changed, and no run has measured it since."""

    @classmethod
    def recall_all(cls, cell: CaseCell, arms: dict[str, Sequence[Trial]]) -> "list[Treatment]":
        """Each treatment that has a pair of trials tonight."""
        entries = cell.runs_since_baseline()
        memos = [(entry, data) for entry in entries if (data := read_data(AbData, entry))]
        against = cell.baseline_key
        subject = changed_subject(cell)
        control, treatments = arms[control_of(cell.case)], []
        for name in treatments_of(cell.case):
            if not (control and arms[name]):
                continue
            seen = [(entry, data) for entry, data in memos if name in data.pairs]
            departure, standing = None, False
            if seen and seen[-1][1].against == against:
                entry, data = seen[-1]
                standing = name in data.flipped
                if found := data.departures.get(name):
                    departure = Departure(run=found.run or entry.run, since=found.since)
            first = departure.run or "" if departure else ""
            earlier = [
                (entry, data.pairs[name])
                for entry, data in seen
                if entry.run >= first and data.pairs[name].pairs.size
            ]
            tonight = Paired.of(zip(control, arms[name], strict=False))
            recorded = _recorded(cell, name)
            untried = bool(subject) and all(data.subject != subject for _, data in seen)
            treatments.append(
                cls(name, cell, tonight, earlier, recorded, departure, standing, untried)
            )
        return treatments

    @property
    def alpha(self) -> float:
        """The treatments share the chance of a wrong verdict."""
        return ALPHA / len(treatments_of(self.cell.case))

    @property
    def expected(self) -> str | None:
        if self.recorded:
            return self.recorded.verdict
        baseline = self.cell.baseline
        typed = baseline and not self.cell.edited and baseline.expected in AbKind.verdicts
        return self.cell.expected if typed else None

    @cached_property
    def finding(self) -> EffectResult:
        cell = self.cell
        effect = Effect(
            self.expected,
            [paired.pairs for paired in self._nights],
            self.recorded.pairs if self.recorded and not self.departure else None,
            changed=self.departure is not None,
            standing=self.standing,
            margin=cell.case.margin,
            alpha=self.alpha,
            alarm=alarm_score(cell.live_cells, cell.false_alarms_per_year * self.alpha / ALPHA),
            patience=cell.case.max_trials,
        )
        return (follow_probe if cell.case.is_probe else follow)(effect)

    @cached_property
    def next_departure(self) -> Departure | None:
        restart = self.finding.restart
        if self.cell.case.is_probe and self.recorded and self.finding.status == "same":
            return None
        if restart is None or (restart == 0 and self.departure):
            return self.departure
        if restart == len(self.earlier):
            return Departure(since=self.cell.today)
        entry = self.earlier[restart][0]
        return Departure(run=entry.run, since=entry.at.date())

    @cached_property
    def now(self) -> Paired:
        """All the pairs that describe the arms as they are now."""
        nights = self._nights[self.finding.restart or 0 :]
        if self.recorded and not self.next_departure:
            nights = [self.recorded, *([self.tonight] if self.cell.case.is_probe else nights)]
        return Paired.sum(nights).model_copy(update={"verdict": self.finding.verdict})

    @property
    def _nights(self) -> list[Paired]:
        return [*(paired for _, paired in self.earlier), self.tonight]


def _recorded(cell: CaseCell, name: str) -> Paired | None:
    """None where a person typed the verdict, or typed another over the recorded one."""
    if not cell.baseline or cell.edited:
        return None
    every = _stored(cell.baseline.figures)
    verdict = overall([paired.verdict for paired in every.values()])
    if verdict == cell.baseline.expected and name in every and every[name].pairs.size:
        return every[name]
    return None


def _stored(figures: Mapping[str, Any]) -> dict[str, Paired]:
    """Each treatment's pairs, or none where a person has left them unreadable."""
    with suppress(ValidationError, KeyError, TypeError, AttributeError):
        return {name: Paired.model_validate(each) for name, each in figures["treatments"].items()}
    return {}


def overall(verdicts: Sequence[str | None]) -> str | None:
    """A case's verdict, from its treatments': harm outranks help, and all must be known."""
    if not verdicts or any(verdict not in AbKind.verdicts for verdict in verdicts):
        return None
    return next(verdict for verdict in ("hurts", "helps", "no-effect") if verdict in verdicts)


class AbKind(CaseKind):
    name = "ab"
    verdicts = {"helps": "good", "hurts": "bad", "no-effect": "neutral"}

    def claims(self, case: Case) -> bool:
        return bool(case.variants)

    def arms(self, figures: Mapping[str, Any], case: Case) -> list[ArmResult]:
        stored = {name: each for name, each in _stored(figures).items() if each.pairs.size}
        if not stored:
            return []
        arms = []
        for name, each in stored.items():
            cost = each.gaps["dollars"].mean if "dollars" in each.gaps else None
            arms.append(ArmResult(name, *each.pairs.treatment, each.verdict or NOT_YET_KNOWN, cost))
        # An older baseline does not name its control. The case does, unless its arms have changed.
        fits = case.variants and set(treatments_of(case)) == set(stored)
        control = figures.get("control") or (control_of(case) if fits else "control")
        # Each treatment stops by itself, and the last to stop has seen most of the control.
        longest = max(stored.values(), key=lambda each: each.pairs.size)
        return [*arms, ArmResult(str(control), *longest.pairs.control)]

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        arms, control = _arms(cell, judged), control_of(cell.case)
        if cell.exact_trials is not None:
            wanted = dict.fromkeys(arms, cell.exact_trials)
        else:
            wanted = dict.fromkeys(treatments_of(cell.case), 1)
            for treatment in Treatment.recall_all(cell, arms):
                wanted[treatment.name] = _pairs_wanted(treatment)
            wanted = {control: max(wanted.values(), default=1), **wanted}
        # Round by round, and each round starts with another arm, so that time favours none.
        names = list(wanted)
        return [
            name
            for turn in range(min(map(len, arms.values())), max(wanted.values()))
            for name in names[turn % len(names) :] + names[: turn % len(names)]
            if len(arms[name]) <= turn < wanted[name]
        ]

    def decide(self, cell: CaseCell, judged: Sequence[Trial]) -> Decision:
        arms = _arms(cell, judged)
        treatments = Treatment.recall_all(cell, arms)
        comparisons = [_compare(treatment) for treatment in treatments]
        unpaired = sorted(set(treatments_of(cell.case)) - {each.name for each in treatments})
        verdict = None if unpaired else overall([each.finding.verdict for each in treatments])
        status = _status(cell, treatments, verdict, unpaired)
        experiment = Experiment(
            control=control_of(cell.case),
            margin=cell.case.margin,
            arms=[arm_of(name, trials) for name, trials in arms.items()],
            comparisons=comparisons,
        )
        lines = [_explain(*each) for each in zip(treatments, comparisons, strict=True)]
        lines += [f"`{name}` has no trial to pair with the control's" for name in unpaired]
        observed = verdict if status == "same" else _observed(treatments, unpaired)
        decision = Decision(
            status,
            "; ".join(lines),
            observed=observed or NOT_YET_KNOWN,
            verdict=verdict or NOT_YET_KNOWN,
            remember=_to_remember(cell, treatments, status),
            detail=experiment.model_dump(mode="json"),
            interim=Interim(**_evidence(cell, treatments)),
        )
        if status == "flipped":
            flipped = [each for each in treatments if each.finding.status == "flipped"]
            days = [each.next_departure.since for each in flipped if each.next_departure]
            decision.since = min(days, default=cell.today)
            decision.standing = all(each.standing for each in flipped)
            decision.exhibit = _exhibit(cell, arms, flipped[0])
        lacking = [enough_trials(cell.case) - each.now.pairs.size for each in treatments]
        needs = max(*lacking, 0, int(verdict is None)) * len(arms)
        if status in ("new", "edited", "flipped"):
            decision.needs = needs
        if verdict and not needs and status != "suspect" and any(map(_is_news, treatments)):
            decision.proposed = _baseline(cell, verdict, treatments, comparisons)
        return decision


KIND = AbKind()


def _arms(cell: CaseCell, judged: Sequence[Trial]) -> dict[str, Sequence[Trial]]:
    return {name: [each for each in judged if each.variant == name] for name in cell.case.variants}


def _pairs_wanted(treatment: Treatment) -> int:
    done = treatment.tonight.pairs.size
    wanted = done + treatment.finding.wants_more
    # Pairs that are sure to be needed can run side by side.
    if treatment.untried_subject or not (treatment.recorded or treatment.earlier):
        wanted = max(wanted, enough_trials(treatment.cell.case))
    return min(wanted, treatment.cell.case.max_trials)


def _status(
    cell: CaseCell, treatments: list[Treatment], verdict: str | None, unpaired: list[str]
) -> Status:
    if cell.edited:
        return "edited"
    found = {treatment.finding.status for treatment in treatments}
    if unpaired or not treatments:
        found.add("suspect" if cell.baseline else "new")
    status = next(each for each in GRAVEST_FIRST if each in found)
    # A typed verdict is about the case as a whole, and says nothing of each treatment.
    if status == "flipped" and not any(treatment.recorded for treatment in treatments):
        return "same" if verdict == cell.expected else status
    return status


def _compare(treatment: Treatment) -> Comparison:
    verdict = treatment.finding.verdict
    exact = treatment.cell.case.is_probe and verdict is not None
    return comparison_of(treatment.name, treatment.now, verdict, alpha=treatment.alpha, exact=exact)


def _observed(treatments: list[Treatment], unpaired: list[str]) -> str | None:
    verdicts = [
        steady_verdict(each.tonight.pairs)
        if each.cell.case.is_probe
        else paired_verdict(each.tonight.pairs, each.cell.case.margin, each.alpha)
        for each in treatments
    ]
    return None if unpaired else overall(verdicts)


def _explain(treatment: Treatment, comparison: Comparison) -> str:
    case, finding = treatment.cell.case, treatment.finding
    said = (
        f"`{treatment.name}`: {verdict_in_words(finding.verdict, case.margin)}, passing "
        f"{comparison.treatment_passed} of {comparison.pairs} against "
        f"{comparison.control_passed} for `{control_of(case)}`: {comparison.summary}"
    )
    was = verdict_in_words(treatment.expected, case.margin)
    if case.is_probe and finding.verdict is None:
        return f"{said}; the probe is flaky, as it disagrees with itself"
    if finding.status == "flipped":
        return f"{said}; the baseline says {was}"
    if finding.status == "suspect":
        return f"{said}; the latest pairs do not bear out the baseline's {was}"
    return f"recovered: {said}" if treatment.standing else said


def _to_remember(cell: CaseCell, treatments: list[Treatment], status: Status) -> dict[str, object]:
    data = AbData(against=cell.baseline_key, subject=changed_subject(cell))
    for treatment in treatments:
        data.pairs[treatment.name] = treatment.tonight
        if treatment.next_departure:
            data.departures[treatment.name] = treatment.next_departure
        if status == treatment.finding.status == "flipped":
            data.flipped.append(treatment.name)
    return data.model_dump(mode="json", exclude_defaults=True)


def _is_news(treatment: Treatment) -> bool:
    """Whether the baseline's verdict or figures are out of date."""
    if not treatment.recorded or treatment.next_departure:
        return True
    return treatment.finding.verdict != treatment.expected


def _evidence(cell: CaseCell, treatments: list[Treatment]) -> dict[str, Any]:
    stored = {each.name: each.now.model_dump(exclude_defaults=True) for each in treatments}
    return {
        "passed": sum(each.now.pairs.treatment.passed for each in treatments),
        "trials": sum(each.now.pairs.size for each in treatments),
        "figures": {"control": control_of(cell.case), "treatments": stored},
    }


def _baseline(
    cell: CaseCell, verdict: str, treatments: list[Treatment], comparisons: list[Comparison]
) -> Baseline:
    summaries = [f"{each.treatment} {each.verdict}: {each.summary}" for each in comparisons]
    return Baseline(
        kind=AbKind.name,
        expected=verdict,
        **_evidence(cell, treatments),
        summary="; ".join(summaries) if len(summaries) > 1 else comparisons[0].summary,
    )


def _exhibit(cell: CaseCell, arms: dict[str, Sequence[Trial]], flipped: Treatment) -> Trial | None:
    """A trial of the arm that moved most, with the outcome that it moved towards."""
    if not flipped.recorded:
        return None
    was, now = flipped.recorded.pairs, flipped.now.pairs
    moves = {
        flipped.name: now.treatment.rate - was.treatment.rate,
        control_of(cell.case): now.control.rate - was.control.rate,
    }
    name = max(moves, key=lambda each: abs(moves[each]))
    outcome = "pass" if moves[name] > 0 else "fail"
    return next((trial for trial in arms[name] if trial.outcome == outcome), None)
