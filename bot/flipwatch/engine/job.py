"""A cell's trials in one run, and what a run tells whoever is watching it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, filterfalse

from flipwatch.decide.kind import CaseCell, CaseKind, Decision, Policy
from flipwatch.graders import parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import GraderEntry
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.case import Control
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial, TrialKey

# These may not happen twice. Any other cause has either been retried already, or will not pass.
_CHANCE_ERRORS = (ErrorKind.CRASHED, ErrorKind.UNREADABLE, ErrorKind.JUDGE)
_TRIES_AFTER_CHANCE_ERRORS = 3
RECENT_RUNS = 10


def gates_of(spec: AgentSpec) -> list[GraderEntry]:
    return [entry for role in spec.team.roles for entry in role.gate] if spec.team else []


def needs_judge(cell: CaseCell) -> bool:
    entries = [*cell.case.graders, *gates_of(cell.spec)]
    return any(parse_grader(entry).needs_judge for entry in entries)


@dataclass(eq=False)
class CellJob:
    cell: CaseCell
    kind: CaseKind
    policy: Policy | None = None
    """Says how many trials to run, where that is not left to the kind."""
    control: Control | None = None
    skipped: str | None = None
    """Why the cell does not apply here."""
    blocked: TrialError | None = None
    """Why it could not be tried, though it should have been."""
    cut_short: str | None = None
    """Why trials that it wanted were not run: the budget, or a stop."""
    trials: list[Trial] = field(default_factory=list)

    @property
    def scripted(self) -> bool:
        return self.control is not None or self.cell.case.is_probe

    @cached_property
    def asks_judge(self) -> bool:
        return needs_judge(self.cell)

    @property
    def costs_money(self) -> bool:
        return not self.scripted or self.asks_judge

    @property
    def recent(self) -> list[HistoryEntry]:
        cell = self.cell
        return [e for e in cell.history[-RECENT_RUNS:] if e.fingerprint == cell.fingerprint]

    @cached_property
    def usual_cost(self) -> Figures:
        """Of one trial with its judge, going by the history or else the baseline."""
        baseline = self.cell.baseline
        own = Figures.model_validate(baseline.figures) if baseline else Figures()
        if self.recent:
            own = Figures.mean([entry.figures for entry in self.recent])
        if self.scripted:
            own = own.model_copy(update={"tokens": 0, "dollars": 0})
        if not self.asks_judge:
            return own
        judge = Figures.mean([entry.judge for entry in self.recent if entry.judge])
        return Figures.sum([own, judge.model_copy(update={"seconds": judge.seconds or 0})])

    @property
    def judged(self) -> list[Trial]:
        return sorted((t for t in self.trials if t.judged), key=lambda trial: trial.index)

    @property
    def errors(self) -> list[TrialError]:
        return [trial.error for trial in self.trials if trial.error]

    @property
    def crashes(self) -> int:
        return sum(error.kind is ErrorKind.CRASHED for error in self.errors)

    @property
    def gave_up(self) -> bool:
        """Errors outnumber judged trials by so much that more tries would be a waste."""
        if self.cell.exact_trials or not (errors := self.errors):
            return False
        if self.crashes == len(self.trials) - len(errors):
            # One more would make an error of a flip that is already shown.
            decision = self.decide()
            if decision and decision.status == "flipped":
                return True
        allowance = _TRIES_AFTER_CHANCE_ERRORS if errors[-1].kind in _CHANCE_ERRORS else 1
        return len(errors) >= allowance + len(self.trials) - len(errors)

    @property
    def undecided(self) -> bool:
        """A plain run would want more trials than the cell has."""
        return bool(
            (self.policy or self.kind).next_trials(
                replace(self.cell, exact_trials=None), self.judged
            )
        )

    def decide(self) -> Decision | None:
        return self.kind.decide(self.cell, judged) if (judged := self.judged) else None

    def next_keys(self) -> list[TrialKey]:
        """The trials to run next. Ask again once they are all in `trials`."""
        if self.skipped or self.blocked or self.cut_short or self.gave_up:
            return []
        used: dict[str, set[int]] = defaultdict(set)
        for trial in self.trials:
            used[trial.variant].add(trial.index)
        # The lowest free numbers, so that a resumed run fills the gaps that a kill left.
        free: dict[str, Iterator[int]] = {}
        keys = []
        for variant in (self.policy or self.kind).next_trials(self.cell, self.judged):
            numbers = free.setdefault(variant, filterfalse(used[variant].__contains__, count()))
            keys.append(TrialKey(self.cell.id, self.cell.agent, variant, next(numbers)))
        limit = self.cell.exact_trials
        return [key for key in keys if limit is None or key.number < limit]


class Observer:
    """Override what you want to hear. Calls come one at a time, from any thread."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def notice(self, text: str) -> None:
        pass

    def warn(self, *texts: str) -> None:
        """A notice that is given once, however many releases or runs repeat it."""
        for text in texts:
            if text not in self._warned:
                self._warned.add(text)
                self.notice(text)

    def run_started(self, jobs: list[CellJob]) -> None:
        pass

    def trials_planned(self, count: int) -> None:
        """More trials were queued, or with a negative count, dropped."""

    def trial_started(self, key: TrialKey) -> None:
        pass

    def trial_finished(self, trial: Trial) -> None:
        pass
