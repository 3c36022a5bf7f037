"""A run's budget: what trials have spent, and whether there is room for another."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from flipwatch.agents.meter import Meter
from flipwatch.engine.job import CellJob
from flipwatch.model.errors import ErrorKind, TrialError, UsageError
from flipwatch.model.report import Budget
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial, TrialKey

_AMOUNT = re.compile(
    r"(\$)?\s*(\d+(?:\.\d+)?|\.\d+)\s*([km])?[\s:-]*(\$|usd|dollars?|tokens?|trials?)?"
)
_SCALES = {None: 1, "k": 1_000, "m": 1_000_000}
_ROUNDING = 1e-9


def parse_budget(text: str) -> Budget:
    """`$5`, `5usd`, `200k tokens` or `40 trials`."""
    found = _AMOUNT.fullmatch(text.strip().lower().replace("_", ""))
    sign, number, scale, word = found.groups() if found else (None,) * 4
    unit = {"to": "tokens", "tr": "trials"}.get((word or "")[:2], "dollars")
    # A bare number is refused: it is what a shell leaves of an unquoted `$15`.
    if not number or not (sign or word) or (sign and unit != "dollars") or not float(number):
        raise UsageError(f"cannot read the budget `{text}`; write 5usd, 200ktokens or 40trials")
    return Budget.model_validate({"unit": unit, "amount": float(number) * _SCALES[scale]})


def describe(budget: Budget, amount: float | None = None) -> str:
    """The budget, or another amount of its unit."""
    amount = budget.amount if amount is None else amount
    if budget.unit == "dollars":
        return f"${amount:g}"
    return f"{amount:,.0f} {budget.unit.removesuffix('s' if amount == 1 else '')}"


@dataclass
class _InFlight:
    expected: float | None
    so_far: float = 0


class BudgetTracker:
    """A trial starts only if what it is expected to cost fits beside the trials in flight."""

    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget
        self._lock = threading.RLock()
        self._spent = 0.0
        self._in_flight: dict[TrialKey, _InFlight] = {}
        self._dearest: dict[tuple[str, str | None], float] = {}
        """By agent and case, and with no case, of all an agent's live trials."""
        self._uncounted: dict[str | None, str] = {}
        """Why not, by agent. The judge is None."""
        self._admitted: set[CellJob] = set()

    def admit(self, job: CellJob) -> None:
        """Charge the trials that a job brings with it, as after a resume."""
        if self._budget and job not in self._admitted:
            self._admitted.add(job)
            for earlier in job.trials:
                self.pay(job, earlier)

    def _budget_for(self, job: CellJob) -> Budget | None:
        """A probe's tokens are made up, and cost nothing. Those of its judge are real."""
        budget = self._budget
        return budget if budget and (budget.unit == "trials" or job.costs_money) else None

    def _expected(self, job: CellJob, budget: Budget) -> float | None:
        """The cell's dearest trial, or else its usual one, or else its agent's dearest."""
        if budget.unit == "trials":
            return 1
        agent = job.cell.agent
        if (own := self._dearest.get((agent, job.cell.id))) is not None:
            return own
        usual: float | None = getattr(job.usual_cost, budget.unit)
        return self._dearest.get((agent, None)) if usual is None else usual

    def stop_if_spent(self, job: CellJob) -> None:
        """Mark a job of which no further trial may start."""
        if not (budget := self._budget_for(job)) or self._stop_if_uncounted(job):
            return
        left, expected = budget.amount - self._spent, self._expected(job, budget) or 0
        if left <= _ROUNDING:
            job.cut_short = f"the budget of {describe(budget)} was spent"
        elif expected > left + _ROUNDING:
            job.cut_short = f"what is left of the budget of {describe(budget)} is too little"

    def _stop_if_uncounted(self, job: CellJob) -> bool:
        reason = None if job.scripted else self._uncounted.get(job.cell.agent)
        if reason := reason or (self._uncounted.get(None) if job.asks_judge else None):
            job.cut_short, job.blocked = reason, TrialError(kind=ErrorKind.NOT_RUN, message=reason)
        return bool(reason)

    def must_wait(self, job: CellJob) -> bool:
        """The trials in flight may well spend the rest, so their bill is awaited."""
        with self._lock:
            if not (budget := self._budget_for(job)) or not self._in_flight:
                return False
            trials = [*self._in_flight.values(), _InFlight(self._expected(job, budget))]
            held = [max(each.expected, each.so_far) for each in trials if each.expected is not None]
            return len(held) < len(trials) or self._spent + sum(held) > budget.amount + _ROUNDING

    def start(self, job: CellJob, key: TrialKey) -> None:
        with self._lock:
            if budget := self._budget_for(job):
                self._in_flight[key] = _InFlight(self._expected(job, budget))

    def meter(self, key: TrialKey) -> Meter:
        """For a trial that has started. It ends one that costs more than there is left."""
        if self._budget and self._budget.unit != "trials" and key in self._in_flight:
            return Meter(partial(self._ran_out, self._budget, key))
        return Meter()

    def _ran_out(self, budget: Budget, key: TrialKey, bills: Sequence[Figures]) -> str | None:
        with self._lock:
            self._in_flight[key].so_far = sum(getattr(bill, budget.unit) or 0 for bill in bills)
            if self._spent + sum(each.so_far for each in self._in_flight.values()) < budget.amount:
                return None
        return f"the budget of {describe(budget)} ran out during the trial"

    def pay(self, job: CellJob, trial: Trial) -> None:
        with self._lock:
            flight = self._in_flight.pop(trial.key, _InFlight(None))
            if not (budget := self._budget_for(job)):
                return
            if budget.unit == "trials":
                self._spent += 1
                return
            amount = max(self._counted(job, trial, budget), flight.so_far)
            self._spent += amount
            # One that broke off early says nothing of what the next will cost.
            if trial.judged or amount > (self._expected(job, budget) or 0):
                for case in [job.cell.id] if job.scripted else [job.cell.id, None]:
                    key = (job.cell.agent, case)
                    self._dearest[key] = max(self._dearest.get(key, 0), amount)
            self._stop_if_uncounted(job)

    def _counted(self, job: CellJob, trial: Trial, budget: Budget) -> float:
        agent, total = job.cell.agent, 0.0
        bills: list[tuple[str | None, Figures]] = [(None, trial.judge)] if trial.judge else []
        bills += [] if job.scripted else [(agent, b) for b in (trial.figures, *trial.abandoned)]
        for payer, bill in bills:
            amount: float | None = getattr(bill, budget.unit)
            if amount is None and bill.tokens is None and payer:
                # An agent that is ended may not tell what it took. One that failed took nothing.
                amount = self._dearest.get((agent, None)) if trial.judged else 0
            if amount is None:
                fix = "it reports no tokens" if bill.tokens is None else "add its model to `prices`"
                who = f"`{payer}`" if payer else "the judge"
                self._uncounted[payer] = (
                    f"the budget cannot count the {budget.unit} of {who}: {fix}"
                )
            total += amount or 0
        return total

    def notices(self) -> list[str]:
        budget = self._budget
        if not budget or self._spent <= budget.amount + _ROUNDING:
            return []
        spent = describe(budget, round(self._spent, 4))
        why = "a request's cost is known only once it is answered"
        return [f"{spent} was spent, which is over the budget of {describe(budget)}: {why}"]
