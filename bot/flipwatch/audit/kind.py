"""The `audit` kind of baseline: which change of a fact is a flip, and which an edit asked for."""

from collections.abc import Sequence

from flipwatch.decide.kind import CaseCell, CaseKind, Decision
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.report import Status
from flipwatch.model.trial import Observation, Trial

GONE, MOVED = "gone", "moved"
BY_A_HOOK = "hook"
STRICTNESS = ("allowed", "asked", "blocked")
WORKING = (
    *("whole", "on demand", "heard", "runs", "answers", "stubbed", "loaded"),
    *("as declared", "read-only"),
)
BROKEN = ("missing", "cut", "crashes", "never fires", "fails", "dropped", "over")
ALSO_WRONG = ("more than declared", "fewer than declared", "other")


class AuditKind(CaseKind):
    name = "audit"
    verdicts = {
        **dict.fromkeys(WORKING, "good"),
        **dict.fromkeys(BROKEN, "bad"),
        **dict.fromkeys(STRICTNESS, "neutral"),
    }
    has_facts = True
    fact_keys = ("held", "finding", "text")
    final_verdicts = (GONE, MOVED)

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        if cell.exact_trials or not judged:
            return [""] * ((cell.exact_trials or 1) - len(judged))
        seen = _observations(judged)[0]
        is_news = _status(cell, seen) == "flipped" and not _earlier_flips(cell, seen)
        return [""] if is_news and len(judged) == 1 else []

    def about(self, trial: Trial) -> str:
        return str(trial.observation.detail.get("what", "")) if trial.observation else ""

    def decide(self, cell: CaseCell, judged: Sequence[Trial]) -> Decision:
        observations = _observations(judged)
        seen = observations[0]
        status, what = _status(cell, seen), seen.detail.get("what", cell.id)
        earlier = _earlier_flips(cell, seen) if status == "flipped" else []
        changed = cell.expected not in (None, seen.outcome)
        story = f"{what}: {f'{cell.expected} → ' * changed}{seen.outcome}"
        decision = Decision(
            status,
            "; ".join(filter(None, [story, seen.evidence])),
            seen.outcome,
            seen.outcome,
            detail=seen.detail,
            exhibit=judged[0],
            remember={"setup": cell.subject, "against": cell.baseline_key},
            facts={"path": seen.file, "line": seen.line, "cause": seen.cause},
        )
        if seen.finding:
            mend = f" To mend it, {seen.mend}." if seen.mend else ""
            decision.facts["finding"] = f"{seen.finding[0].upper()}{seen.finding[1:]}.{mend}"
        if others := {each.outcome for each in observations} - {seen.outcome}:
            decision.status = "suspect"
            decision.explanation += f"; but {others.pop()} in another launch"
        elif status == "flipped" and len(judged) == 1 and not earlier:
            decision.status = "suspect"
            decision.explanation += "; no second launch has confirmed it"
        elif status != "same":
            decision.proposed = Baseline(kind=self.name, expected=seen.outcome, figures=_kept(seen))
        if decision.status == "flipped":
            decision.standing = bool(earlier)
            decision.since = earlier[0].at.date() if earlier else cell.today
        return decision


def _observations(judged: Sequence[Trial]) -> list[Observation]:
    return [trial.observation for trial in judged if trial.observation]


def _kept(seen: Observation) -> dict[str, object]:
    held = seen.detail.get("held")
    kept = {
        "held": bool(held) if seen.outcome == "asked" else held == BY_A_HOOK and held,
        "finding": bool(seen.finding),
        "text": seen.detail.get("text"),
    }
    return {key: value for key, value in kept.items() if value}


def _status(cell: CaseCell, seen: Observation) -> Status:
    baseline = cell.baseline
    # A new rule that misses a spelling has still loosened nothing.
    is_fault = seen.finding and not seen.detail.get("gap")
    if baseline is None:
        return "flipped" if is_fault and not seen.detail.get("first") else "new"
    was_finding = bool(baseline.figures.get("finding"))
    if seen.outcome == baseline.expected:
        if seen.finding and not was_finding:
            return "flipped" if is_fault else "edited"
        # A mended finding is recorded too, so that its return would be news.
        return "edited" if was_finding and not seen.finding else "same"
    asked_for = _is_asked_for(baseline, seen) and not _is_the_releases(cell, baseline)
    return "edited" if seen.outcome == MOVED or (asked_for and not seen.finding) else "flipped"


def _is_asked_for(baseline: Baseline, seen: Observation) -> bool:
    before, now = baseline.expected, seen.outcome
    if before in STRICTNESS and now in STRICTNESS:
        if STRICTNESS.index(now) > STRICTNESS.index(before):
            return bool(seen.detail.get("held")) and not seen.cause
        was_held = before == "blocked" or baseline.figures.get("held")
        return bool(seen.detail.get("wished")) and not was_held
    if now == "blocked":  # A rule forbids a skill or a subagent.
        return True
    if before in (*BROKEN, *ALSO_WRONG):
        return now in (*WORKING, GONE)
    return (before, now) in (
        ("runs", "heard"),
        ("on demand", "whole"),
        ("unlimited", "as declared"),
        ("unlimited", "read-only"),
        ("as declared", "read-only"),
    )


def _is_the_releases(cell: CaseCell, baseline: Baseline) -> bool:
    """The CLI has changed since the old outcome was last seen, and the setup has not."""
    same = (each for each in reversed(cell.history) if each.status == "same" and each.trials)
    last = next(same, None)
    if last and last.data.get("against") == cell.baseline_key:
        return last.version != cell.version and last.data.get("setup") == cell.subject
    return baseline.version != cell.version and baseline.subject == cell.subject


def _earlier_flips(cell: CaseCell, seen: Observation) -> list[HistoryEntry]:
    """The runs up to now that showed this same flip."""
    runs: list[HistoryEntry] = []
    for entry in reversed(cell.history):
        if (entry.verdict, entry.data.get("against")) != (seen.outcome, cell.baseline_key):
            break
        runs.insert(0, entry)
    return runs


KIND = AuditKind()
