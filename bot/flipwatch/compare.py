"""One agent against another, paired by case, until the verdict is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

from flipwatch.decide import rates
from flipwatch.decide.change import BASELINE_TRIALS
from flipwatch.decide.comparison import (
    NOT_YET_KNOWN,
    Experiment,
    Paired,
    arm_of,
    comparison_of,
    differences_in_words,
    verdict_in_words,
)
from flipwatch.decide.kind import CaseCell, Decision
from flipwatch.decide.paired import Pairs, paired_verdict
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import plan
from flipwatch.engine.run import ActiveRun, start_run
from flipwatch.engine.store import Run
from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.model.trial import Trial
from flipwatch.report.console import show, show_table
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite
from flipwatch.suite.select import one_column, unmatched_selectors
from flipwatch.util.files import write_atomically
from flipwatch.util.text import count

COMPARISON_FORMAT = 1


class CaseComparison(Record):
    case: str
    pairs: int = 0
    control_passed: int = 0
    treatment_passed: int = 0
    skipped: str | None = None
    """Why the case cannot be compared on these agents."""
    error: str | None = None
    """Why trials that it should have had were not judged."""


class AgentComparison(Experiment):
    """compare.json: the second agent is the treatment, and the first the control."""

    format: int = COMPARISON_FORMAT
    run: str = ""
    verdict: str = NOT_YET_KNOWN
    cases: list[CaseComparison] = []

    @property
    def exit_code(self) -> ExitCode:
        if any(case.error for case in self.cases):
            return ExitCode.NOT_JUDGED
        return ExitCode.OK if self.comparisons else ExitCode.NOTHING_RAN


@dataclass
class _Rounds:
    """The policy of a comparison: each cell runs as many trials as there have been rounds."""

    rounds: int = 0

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        return [""] * (self.rounds - len(judged))


def _tally(job: CellJob) -> Decision | None:
    """There is no baseline to decide against."""
    if not (judged := job.judged):
        return None
    passed = sum(trial.outcome == "pass" for trial in judged)
    observed = rates.verdict_of(passed / len(judged), job.cell.case.pass_rate)
    return Decision("new", f"passed {passed} of {len(judged)} in a comparison", observed)


@dataclass
class _Match:
    """One case on both agents."""

    control: CellJob
    treatment: CellJob

    @property
    def jobs(self) -> tuple[CellJob, CellJob]:
        return self.control, self.treatment

    @property
    def is_playable(self) -> bool:
        return not any(j.skipped or j.blocked or j.cut_short or j.gave_up for j in self.jobs)

    @property
    def pairs(self) -> list[tuple[Trial, Trial]]:
        return list(zip(self.control.judged, self.treatment.judged, strict=False))

    def outcome(self) -> CaseComparison:
        pairs = Paired.of(self.pairs).pairs
        result = CaseComparison(
            case=self.control.cell.id,
            pairs=pairs.size,
            control_passed=pairs.control.passed,
            treatment_passed=pairs.treatment.passed,
        )
        for job in self.jobs:
            cause = job.blocked or next(reversed(job.errors), None)
            if job.skipped:
                result.skipped = job.skipped
            elif cause and (job.blocked or job.gave_up or not job.judged):
                result.error = f"{job.cell.agent}: {cause}"
            elif job.cut_short and not pairs.size:
                result.skipped = f"not run: {job.cut_short}"
        return result


def compare_agents(
    suite: Suite,
    control: str,
    treatment: str,
    options: RunOptions,
    *,
    margin: float,
    max_trials: int,
    out: Path | None = None,
    observer: Observer | None = None,
    stop: Stop | None = None,
) -> tuple[AgentComparison, Run]:
    """Each agent is NAME or NAME@VERSION. Baselines and history are neither read nor written."""
    policy = _Rounds()
    options = options.model_copy(update={"agents": [control, treatment], "read_only_history": True})
    matches, lone = _plan_matches(suite, options, policy)
    jobs = [job for match in matches for job in match.jobs]
    run = start_run(suite, options, out, last=False)
    with ActiveRun(suite, run, observer=observer, stop=stop) as active:
        active.history, stop = {}, active.runner.stop
        active.runner.ready(jobs)
        while (playing := [match for match in matches if match.is_playable]) and not stop.is_set():
            # The interval holds at the end of a round, when every case has had its turn.
            if policy.rounds >= (options.trials or max_trials) or _verdict(matches, margin):
                break
            first = options.trials or min(ceil(BASELINE_TRIALS / len(playing)), max_trials)
            policy.rounds = max(policy.rounds + 1, first)
            order = 1 if policy.rounds % 2 else -1
            active.run_trials([job for match in playing for job in match.jobs[::order]])
            for job in (job for match in playing if not match.is_playable for job in match.jobs):
                job.policy = _Rounds()  # it wants no part in later rounds
        active.report.notices += unmatched_selectors(suite, options)
        active.finish([active.conclude_job(job, _tally(job)) for job in jobs])
    result = _result(matches, control, treatment, margin)
    result.run, result.cases = run.manifest.id, [*result.cases, *lone]
    write_atomically(run.folder / "compare.json", result.model_dump_json(indent=2).encode())
    return result, run


def _plan_matches(
    suite: Suite, options: RunOptions, policy: _Rounds
) -> tuple[list[_Match], list[CaseComparison]]:
    """The cases that both agents have, and the others."""
    if len(set(options.agents)) == 1:
        raise UsageError("name two different agents, or two releases as NAME@VERSION")
    first, second = (_plan_side(suite, options, name, policy) for name in options.agents)
    lone = [
        CaseComparison(case=case, skipped=f"it runs only on `{job.cell.agent}`")
        for case, job in (first | second).items()
        if case not in first or case not in second
    ]
    return [_Match(job, second[case]) for case, job in first.items() if case in second], lone


def _plan_side(suite: Suite, options: RunOptions, name: str, policy: _Rounds) -> dict[str, CellJob]:
    options = options.model_copy(update={"agents": [name]})
    one_column(suite, options)
    jobs = plan(suite, options)
    for job in jobs:
        # Named as typed, which tells two releases of one agent apart.
        case = job.cell.case.model_copy(update={"expected": None})
        job.cell, job.policy = replace(job.cell, agent=name, case=case, baseline=None), policy
        if case.variants:
            job.skipped = "it has variants, and is an experiment of its own"
    return {job.cell.id: job for job in jobs}


def _pairs(matches: list[_Match]) -> list[tuple[Trial, Trial]]:
    return [pair for match in matches for pair in match.pairs]


def _verdict(matches: list[_Match], margin: float) -> str | None:
    outcomes = ((a.outcome == "pass", b.outcome == "pass") for a, b in _pairs(matches))
    return paired_verdict(Pairs.of(outcomes), margin)


def _result(matches: list[_Match], control: str, treatment: str, margin: float) -> AgentComparison:
    pairs = _pairs(matches)
    result = AgentComparison(
        control=control,
        margin=margin,
        arms=[arm_of(control, [a for a, _ in pairs]), arm_of(treatment, [b for _, b in pairs])],
        cases=[match.outcome() for match in matches],
    )
    if pairs:
        comparison = comparison_of(treatment, Paired.of(pairs), _verdict(matches, margin))
        result.comparisons, result.verdict = [comparison], comparison.verdict
    return result


def print_comparison(result: AgentComparison) -> None:
    if not result.cases:
        show("NO_FIXTURES: no case runs on either agent")
        return
    control, treatment = (arm.name for arm in result.arms)
    show_table([["case", control, treatment, ""], *map(_row, result.cases)])
    show()
    show(f"{treatment} against {control}: {verdict_in_words(result.verdict, result.margin)}")
    for comparison in result.comparisons:
        for words in differences_in_words(comparison):
            show(words, indent=2)
        show(f"from {count(comparison.pairs, 'pair')}, with 95% intervals", indent=2)


def _row(case: CaseComparison) -> list[str]:
    passes = (case.control_passed, case.treatment_passed)
    skipped = f"skipped: {case.skipped}" if case.skipped else ""
    remark = f"error: {case.error}" if case.error else skipped
    return [case.case, *(f"{n}/{case.pairs}" if case.pairs else "-" for n in passes), remark]
