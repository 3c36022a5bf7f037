"""Picks the trial that shows why a cell has its status."""

from flipwatch.engine.job import CellJob
from flipwatch.engine.store import Run
from flipwatch.model.report import CellResult, Exhibit
from flipwatch.model.trial import Trial
from flipwatch.model.words import clip, cut

LONGEST_DIFF = 4000
LONGEST_TEXT = 1000
LONGEST_CALL = 200
MOST_CALLS = 20
# Every trial has these, so their passing tells nothing of a cell that has begun to pass.
_ROUTINE = ("ending", "canary")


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
