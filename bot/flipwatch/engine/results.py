"""From a finished job to its line in the report."""

import datetime
import shlex
from collections import Counter
from statistics import stdev

from flipwatch.decide.kind import Cell, Decision
from flipwatch.engine.job import CellJob
from flipwatch.engine.store import Run
from flipwatch.model.agent import family
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.report import CellResult, Exhibit, HistoryPoint, RoleResult, RunOptions
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial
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
    if result.proposed and options.timeout and any(_timed_out(each, run) for each in judged):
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


def _timed_out(trial: Trial, run: Run) -> bool:
    evidence = run.evidence(trial, requests=False)
    return evidence is not None and evidence.timed_out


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
        cut_short=job.cut_short is not None,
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


def describe_changes(cell: Cell, model: str | None) -> list[str]:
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
