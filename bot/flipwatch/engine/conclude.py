"""From a finished job to its line in the report and in the history."""

import datetime
import shlex
from collections import Counter
from statistics import stdev

from flipwatch.engine.cell import Cell, Decision
from flipwatch.engine.circumstances import describe_changes
from flipwatch.engine.exhibit import choose_exhibit
from flipwatch.engine.job import CellJob
from flipwatch.engine.select import family
from flipwatch.engine.store import Run
from flipwatch.model.baseline import Baseline
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.history import HistoryEntry
from flipwatch.model.options import RunOptions
from flipwatch.model.report import CellResult, HistoryPoint, RoleResult
from flipwatch.model.trial import Trial
from flipwatch.model.usage import Figures
from flipwatch.trial.ending import timed_out

CHARTED_RUNS = 60
MOST_NOTES = 10


def conclude(job: CellJob, run: Run) -> tuple[CellResult, HistoryEntry | None]:
    cell, judged = job.cell, job.judged
    result = _facts(job)
    decision = job.kind.decide(cell, judged) if judged else None
    if decision:
        _apply(decision, result)
    _account_for_what_is_missing(job, result)
    options = run.manifest.options
    if options.no_skips and result.status == "skipped":
        result.status = "error"
        result.error = TrialError(kind=ErrorKind.NOT_RUN, message=job.cut_short or "")
    if result.status == "error":
        result.proposed = None
    if result.proposed and options.timeout and any(map(timed_out, judged)):
        result.proposed = None
        result.notes.append("it timed out under `--timeout`, so it cannot be accepted")
    result.reproduce = _reproduce_command(job, options)
    if result.status in ("flipped", "suspect"):
        result.changes = describe_changes(cell, result.model)
    if result.status not in ("same", "skipped"):
        result.exhibit = choose_exhibit(job, result, decision.exhibit if decision else None, run)
    if result.proposed:
        result.proposed = _stamped(result.proposed, cell, result, run.manifest.id)
    entry = _entry(result, decision, run) if decision else None
    earlier = [e for e in cell.history[-CHARTED_RUNS:] if e.fingerprint == cell.fingerprint]
    result.history = [_point(each) for each in [*earlier, *filter(None, [entry])]]
    return result, entry


def _facts(job: CellJob) -> CellResult:
    cell, judged = job.cell, job.judged
    spent = [
        bill for t in job.trials for bill in (t.figures, *t.abandoned) if t.judged or bill.tokens
    ]
    answered = Counter(trial.model for trial in judged if trial.model).most_common(1)
    notes = dict.fromkeys(note for trial in job.trials for note in trial.notes)
    return CellResult(
        case=cell.id,
        agent=cell.agent,
        status="skipped",
        kind="ab" if cell.case.variants and job.control is None else "rate",
        expected=cell.expected,
        passed=sum(trial.outcome == "pass" for trial in judged),
        trials=len(judged),
        errors=len(job.trials) - len(judged),
        baseline=cell.baseline,
        path=cell.path,
        hypothesis=cell.case.hypothesis,
        owners=cell.case.owners,
        probe=job.scripted,
        fingerprint=cell.fingerprint,
        version=cell.version,
        model=answered[0][0] if answered else cell.spec.model,
        mean=Figures.mean([trial.figures for trial in judged]),
        total=Figures.sum(spent),
        roles=_roles(judged),
        notes=list(notes)[:MOST_NOTES],
    )


def _apply(decision: Decision, result: CellResult) -> None:
    for name in vars(decision).keys() & CellResult.model_fields.keys() - {"exhibit"}:
        setattr(result, name, getattr(decision, name))


def _account_for_what_is_missing(job: CellJob, result: CellResult) -> None:
    """A cell that lacks trials that it wanted is never called the same. A shown flip stands."""
    result.error = job.blocked or next(reversed(job.errors), None)
    if result.status == "flipped":
        return
    if not result.trials:
        if result.error:
            result.status, result.explanation = "error", str(result.error)
        else:
            result.explanation = job.skipped or f"not run: {job.cut_short}"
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


def _stamped(proposed: Baseline, cell: Cell, result: CellResult, run_id: str) -> Baseline:
    """A kind's proposal, with the circumstances that it was measured in."""
    # A probe's tokens are its script's, and would only pass for a measurement.
    means = result.mean.model_dump(include={"turns", "seconds"} if result.probe else None)
    figures = {name: _short(value) for name, value in means.items() if value is not None}
    return proposed.model_copy(
        update={
            "since": proposed.since or result.since or cell.today,
            "version": cell.version,
            "fingerprint": cell.fingerprint,
            "run": run_id,
            "model": result.model,
            "settings": cell.settings,
            "subject": cell.subject,
            "figures": {**figures, **proposed.figures},
        }
    )


def _short(value: float) -> float:
    return round(value) if value >= 1000 or value == int(value) else float(f"{value:.3g}")


def _entry(result: CellResult, decision: Decision, run: Run) -> HistoryEntry:
    return HistoryEntry(
        run=run.manifest.id,
        at=run.manifest.started,
        case=result.case,
        agent=result.agent,
        fingerprint=result.fingerprint,
        version=result.version,
        status=decision.status,
        passed=result.passed,
        trials=result.trials,
        figures=result.mean,
        data=decision.remember,
    )


def _point(entry: HistoryEntry) -> HistoryPoint:
    day = entry.at.astimezone(datetime.UTC).date()
    return HistoryPoint(day=day, passed=entry.passed, trials=entry.trials, version=entry.version)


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


def _reproduce_command(job: CellJob, options: RunOptions) -> str:
    cell = job.cell
    words = ["--case", cell.id]
    if job.control is not None:
        words = ["--controls", "--case", cell.id.rpartition("#")[0]]
    # A column that `--model` made has no name of its own to select it by.
    model = cell.spec.model if options.models else None
    agent = family(cell.agent) if model else cell.agent
    pinned = cell.spec.cli and cell.version and cell.spec.version
    words += ["--agent", f"{agent}@{cell.version}" if pinned else agent]
    return shlex.join(["flipwatch", "run", *words, *(["--model", model] if model else [])])
