"""`--budget`: how much a run may spend."""

import re

from flipwatch.engine.job import CellJob
from flipwatch.model.errors import UsageError
from flipwatch.model.options import Budget
from flipwatch.model.trial import Trial

_AMOUNT = re.compile(
    r"(\$)?\s*(\d+(?:\.\d+)?|\.\d+)\s*([km])?[\s:-]*(\$|usd|dollars?|tokens?|trials?)?"
)
_SCALES = {None: 1, "k": 1_000, "m": 1_000_000}


def parse_budget(text: str) -> Budget:
    """`$5`, `5usd`, `200k tokens` or `40 trials`."""
    found = _AMOUNT.fullmatch(text.strip().lower().replace("_", ""))
    sign, number, scale, word = found.groups() if found else (None,) * 4
    unit = {"to": "tokens", "tr": "trials"}.get((word or "")[:2], "dollars")
    # A bare number is refused: it is what a shell leaves of an unquoted `$15`.
    if not number or not (sign or word) or (sign and unit != "dollars") or not float(number):
        raise UsageError(f"cannot read the budget `{text}`; write 5usd, 200ktokens or 40trials")
    return Budget.model_validate({"unit": unit, "amount": float(number) * _SCALES[scale]})


def describe(budget: Budget) -> str:
    if budget.unit == "dollars":
        return f"${budget.amount:g}"
    return f"{budget.amount:,.0f} {budget.unit.removesuffix('s' if budget.amount == 1 else '')}"


class BudgetTracker:
    """Counts what trials spend. The scheduler calls it under its own lock."""

    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget
        self._spent = 0.0
        self._paid_trials = 0
        self._in_flight = 0
        self._unmetered: set[str] = set()

    def _counts(self, job: CellJob) -> bool:
        """A probe's tokens are made up, and cost nothing."""
        return self._budget is not None and (self._budget.unit == "trials" or not job.scripted)

    def refusal(self, job: CellJob) -> str | None:
        """Why no further trial of the job may start."""
        if not self._budget or not self._counts(job):
            return None
        if job.cell.agent in self._unmetered:
            fix = (
                "add its model to `prices`" if self._budget.unit == "dollars" else "it reports none"
            )
            return f"the budget cannot count the {self._budget.unit} of `{job.cell.agent}`: {fix}"
        if self._spent >= self._budget.amount:
            return f"the budget of {describe(self._budget)} was spent"
        return None

    def must_wait(self, job: CellJob) -> bool:
        """The trials in flight may well spend the rest, so their bill is awaited."""
        if not self._budget or not self._counts(job) or not (running := self._in_flight):
            return False
        if self._budget.unit == "trials":
            return self._spent + running >= self._budget.amount
        if not self._paid_trials:
            return True
        return self._spent + running * self._spent / self._paid_trials >= self._budget.amount

    def start(self, job: CellJob) -> None:
        self._in_flight += self._counts(job)

    def finish(self, job: CellJob) -> None:
        self._in_flight -= self._counts(job)

    def pay(self, job: CellJob, trial: Trial) -> None:
        if not self._budget or not self._counts(job):
            return
        unit = self._budget.unit
        bills = [trial.figures, *trial.abandoned]
        amounts = [1] if unit == "trials" else [getattr(bill, unit) for bill in bills]
        if amounts[0] is None and trial.judged:
            self._unmetered.add(job.cell.agent)
        self._spent += sum(filter(None, amounts))
        self._paid_trials += amounts[0] is not None
