"""Jobs whose trials a test makes up, through the real scheduler."""

import datetime

from flipwatch.decide.kind import CaseCell
from flipwatch.decide.kinds.rate import RateKind
from flipwatch.engine.budget import BudgetTracker, parse_budget
from flipwatch.engine.job import CellJob
from flipwatch.engine.scheduler import Scheduler
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case
from flipwatch.model.trial import Trial
from flipwatch.sandbox import Stop


def job(name, agent="a", cap=None, trials=None, **case):
    spec = AgentSpec(command=["true"], jobs=cap)
    day = datetime.date(2026, 1, 1)
    return CellJob(
        CaseCell(
            id=name, agent=agent, case=Case(**case), spec=spec, today=day, exact_trials=trials
        ),
        RateKind(),
    )


def schedule(jobs, outcome, workers=1, budget=None):
    order = []

    def run_trial(job, key, on_rate_limit):
        order.append(key)
        return Trial.of(key, **{"outcome": "pass", **outcome(key, on_rate_limit)})

    budget = BudgetTracker(budget and parse_budget(budget))
    Scheduler(run_trial, Stop(), workers=workers, budget=budget).run(jobs)
    return order
