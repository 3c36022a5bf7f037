"""From a decision, and the trials behind it, to a cell's line in the report."""

import datetime
from collections import Counter
from statistics import stdev
from typing import Any

from flipwatch.agents.clis import CLIS
from flipwatch.decide.kind import CaseCell, Cell, Decision
from flipwatch.decide.rates import Tally, pass_k
from flipwatch.engine.job import CellJob
from flipwatch.engine.store import Run
from flipwatch.model.agent import family
from flipwatch.model.baseline import HistoryEntry, Interim, Kind
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.report import CellResult, Exhibit, HistoryPoint, RoleResult, RunOptions
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import TokenUse, Trial
from flipwatch.suite import Suite
from flipwatch.util.text import clip, cut

CHARTED_RUNS = 60
MOST_NOTES = 10

LONGEST_DIFF = 4000
LONGEST_TEXT = 1000
LONGEST_CALL = 200
MOST_CALLS = 20
# Every trial has these, so their passing tells nothing of a cell that has begun to pass.
_ROUTINE = ("ending", "canary")

MOST_NAMED_PATHS = 5


def result_of(cell: Cell, kind: Kind, decision: Decision | None, **facts: Any) -> CellResult:
    """Of a cell of any kind. With no decision it is `skipped`, until the caller says otherwise."""
    result = CellResult(
        case=cell.id,
        agent=cell.agent,
        status="skipped",
        kind=kind.name,
        expected=cell.expected,
        baseline=cell.baseline,
        fingerprint=cell.fingerprint,
        version=cell.version,
        **facts,
    )
    if decision:
        shared = vars(decision).keys() & CellResult.model_fields.keys() - {"exhibit"}
        for name, value in (
            {each: getattr(decision, each) for each in shared} | decision.facts
        ).items():
            setattr(result, name, value)
        if kind.counts_passes and not result.pass_k:
            result.pass_k = pass_k(Tally(result.passed, result.trials))
        if result.proposed or (cell.baseline and cell.baseline.is_measured):
            result.interim = None
        elif not result.interim:
            result.interim = Interim(passed=result.passed, trials=result.trials)
    return result


def result_of_job(job: CellJob, decision: Decision | None, suite: Suite, run: Run) -> CellResult:
    cell, options = job.cell, run.manifest.options
    result = result_of(cell, job.kind, decision, **_facts(job))
    _account_for_what_is_missing(job, result)
    if options.no_skips and result.status == "skipped":
        result.status = "error"
        result.error = TrialError(kind=ErrorKind.NOT_RUN, message=job.cut_short or "")
    if result.status == "error":
        result.proposed = result.interim = None
    to_record = result.proposed or result.interim
    if to_record and options.timeout and any(_timed_out(each, run) for each in job.judged):
        result.proposed = result.interim = None
        result.notes.append("it timed out under `--timeout`, so it cannot be accepted")
    result.reproduce = suite.command("run", *_arguments_to_reproduce(job, options))
    if result.status in ("flipped", "suspect"):
        result.changes = describe_changes(cell, result.model)
    if result.status not in ("same", "skipped"):
        result.exhibit = choose_exhibit(job, result, decision.exhibit if decision else None, run)
    earlier = [e for e in cell.history[-CHARTED_RUNS:] if cell.is_of(e.fingerprint)]
    result.history = [_point(each.at, each) for each in earlier]
    if decision and result.status != "error":
        result.history.append(_point(run.manifest.started, result))
    return result


def _timed_out(trial: Trial, run: Run) -> bool:
    """Or may have, for all that its evidence still tells."""
    evidence, damage = run.evidence_or_damage(trial, requests=False)
    return evidence.timed_out if evidence else bool(damage)


def _facts(job: CellJob) -> dict[str, Any]:
    cell, judged = job.cell, job.judged
    spent = [bill for trial in job.trials for bill in trial.bills]
    judge = [trial.judge for trial in job.trials if trial.judge]
    answered = Counter(trial.model for trial in judged if trial.model).most_common(1)
    notes = dict.fromkeys(note for trial in job.trials for note in trial.notes)
    return {
        "passed": sum(trial.outcome == "pass" for trial in judged),
        "trials": len(judged),
        "errors": len(job.trials) - len(judged),
        "crashes": job.crashes,
        "cut_short": job.cut_short is not None,
        "path": cell.path,
        "hypothesis": cell.case.hypothesis,
        "owners": cell.case.owners,
        "probe": job.scripted,
        "model": answered[0][0] if answered else cell.spec.model,
        "mean": Figures.mean([trial.figures for trial in judged]),
        "total": Figures.sum(spent),
        "judge": Figures.sum(judge) if judge else None,
        "usage": TokenUse.of(judged),
        "roles": _roles(judged),
        "notes": list(notes)[:MOST_NOTES],
    }


def _account_for_what_is_missing(job: CellJob, result: CellResult) -> None:
    """A cell that lacks trials that it wanted is never called the same. A shown flip stands."""
    result.error = job.blocked or next(reversed(job.errors), None)
    if result.trials and (doubt := _reason_to_doubt(job, result)):
        result.status, result.needs = "error", 0
        result.explanation = f"{result.error}; {doubt}"
        return
    if result.status == "flipped":
        return
    if not result.trials:
        if result.error and result.error.kind is ErrorKind.NOT_OBSERVED and not result.baseline:
            result.explanation, result.error = str(result.error), None
        elif result.error:
            result.status, result.explanation = "error", str(result.error)
        else:
            result.explanation = job.skipped or f"not run: {job.cut_short}"
        return
    if job.blocked and (job.cut_short or job.blocked.kind is ErrorKind.QUOTA):
        result.status, result.explanation = "error", str(job.blocked)
        return
    if job.cell.exact_trials:
        left_open = result.status == "suspect" and job.undecided
    else:
        left_open = job.undecided
    if left_open and result.error and not job.cut_short:
        result.status = "error"
        result.explanation = f"{result.error}; undecided after {result.trials} judged"
    elif job.cut_short:
        result.explanation += f"; cut short, as {job.cut_short}"
        if left_open and result.status == "same":
            result.status = "suspect"


def _reason_to_doubt(job: CellJob, result: CellResult) -> str | None:
    """Why the judged trials are no fair sample. Only crashes can have made up a flip."""
    is_flip = result.status == "flipped"
    if (result.crashes if is_flip else result.errors) > result.trials:
        if not is_flip and job.undecided:
            return f"undecided after {result.trials} judged"
        return f"only {result.trials} of {len(job.trials)} trials could be judged"
    if not is_flip and any(trial.had_failed for trial in job.trials):
        return "a trial that failed could not be graded again"
    return None


def _point(at: datetime.datetime, run: HistoryEntry | CellResult) -> HistoryPoint:
    day = at.astimezone(datetime.UTC).date()
    return HistoryPoint(day=day, passed=run.passed, trials=run.trials, version=run.version)


def _roles(judged: list[Trial]) -> dict[str, RoleResult]:
    results = {}
    for role in dict.fromkeys(role for trial in judged for role in trial.roles):
        parts = [trial.roles[role] for trial in judged if role in trial.roles]
        columns = {name: [getattr(part, name) for part in parts] for name in Figures.model_fields}
        spread = {n: stdev(v) for n, v in columns.items() if len(v) > 1 and None not in v}
        results[role] = RoleResult(
            mean=Figures.mean(parts),
            spread=Figures(**spread),
            total=Figures.sum(parts),
            failures=sum(t.failed_role == role and t.outcome == "fail" for t in judged),
        )
    return results


def _arguments_to_reproduce(job: CellJob, options: RunOptions) -> list[str]:
    cell = job.cell
    words = ["--case", cell.id.replace(",", "?")]  # a comma would part it
    if job.control is not None:
        words = ["--controls", "--case", cell.id.rpartition("#")[0]]
    # A column that `--model` made has no name of its own to select it by.
    model = cell.spec.model if options.models else None
    agent = family(cell.agent) if model else cell.agent
    pinned = cell.spec.cli and cell.version and cell.spec.version
    words += ["--agent", f"{agent}@{cell.version}" if pinned else agent]
    return [*words, *(["--model", model] if model else [])]


def choose_exhibit(
    job: CellJob, result: CellResult, chosen: Trial | None, run: Run
) -> Exhibit | None:
    if result.status == "error":
        chosen = next((trial for trial in reversed(job.trials) if not trial.judged), None)
    elif chosen is None and (judged := job.judged):
        wanted = "pass" if (result.verdict or result.observed) == "pass" else "fail"
        if result.expected in ("pass", "fail") and result.expected != result.verdict:
            wanted = "fail" if result.expected == "pass" else "pass"
        chosen = next((trial for trial in reversed(judged) if trial.outcome == wanted), judged[-1])
    if chosen is None:
        return None
    if job.cell.batch:  # the evidence is that of all its cases
        return Exhibit(evidence=chosen.evidence, outcome=chosen.outcome)
    exhibit = Exhibit(evidence=chosen.evidence, outcome=chosen.outcome, reasons=_reasons(chosen))
    if evidence := run.evidence(chosen, requests=False):
        exhibit.diff = cut(evidence.aftermath.diff, LONGEST_DIFF)
        exhibit.final_text = cut(evidence.final_text, LONGEST_TEXT)
        calls = evidence.tool_calls
        exhibit.tool_calls = [clip(call.summary, LONGEST_CALL) for call in calls[:MOST_CALLS]]
        if len(calls) > MOST_CALLS:
            exhibit.tool_calls.append(f"… and {len(calls) - MOST_CALLS} more")
    return exhibit


def _reasons(trial: Trial) -> list[str]:
    passes = [f"{g.grader}: {g.reason}" for g in trial.grades if g.grader not in _ROUTINE]
    return [cut(reason, LONGEST_TEXT) for reason in trial.reasons or passes]


def describe_changes(cell: CaseCell, model: str | None) -> list[str]:
    """Sentences such as "AGENTS.md changed" and "the CLI did not change (2.1.328)"."""
    baseline = cell.baseline
    if baseline is None or (baseline.fingerprint is None and baseline.version is None):
        return []
    changes = []
    program = cell.spec.cli or "the agent"
    if baseline.version and cell.version and baseline.version != cell.version:
        changes.append(f"{program} went from {baseline.version} to {cell.version}")
    if baseline.model and model and baseline.model != model:
        changes.append(f"the model went from {baseline.model} to {model}")
    if baseline.run and baseline.settings != cell.settings:
        changes.append("the agent's settings changed")
    if (baseline.run or cell.batch) and cell.spec.cli:
        since = slice(baseline.launch_revision or 0, cell.launch_revision or 0)
        corrections = CLIS[cell.spec.cli].launch_corrections[since]
        changes += [f"flipwatch changed: {each}" for each in corrections]
    if baseline.run or baseline.subject:
        changes += _subject_changes(baseline.subject, cell.subject)
    if cell.version and baseline.version == cell.version:
        name = "the CLI" if cell.spec.cli else "the agent's version"
        verb = "did not" if changes else "did not change"
        changes.append(f"{name} {verb} ({cell.version})")
    return changes


def _subject_changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    verbs = {(True, True): "changed", (False, True): "was added", (True, False): "was removed"}
    changes = [
        f"{path} {verbs[path in before, path in now]}"
        for path in sorted(before.keys() | now.keys())
        if before.get(path) != now.get(path)
    ]
    if len(changes) > MOST_NAMED_PATHS:
        return [
            *changes[:MOST_NAMED_PATHS],
            f"{len(changes) - MOST_NAMED_PATHS} more paths changed",
        ]
    return changes
