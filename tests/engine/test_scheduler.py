import datetime
import threading

import pytest

from flipwatch.decide.kind import CaseCell
from flipwatch.decide.kinds.rate import RateKind
from flipwatch.engine.job import CellJob
from flipwatch.engine.scheduler import AgentQueue, BudgetTracker, Scheduler, parse_budget
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case
from flipwatch.model.errors import TrialError, UsageError
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial
from flipwatch.sandbox import Stop
from tests.support.greeting import greeting_suite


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


def test_every_first_trial_comes_before_any_follow_up():
    order = schedule([job("x"), job("y"), job("z", "b")], lambda *_: {})
    assert [(key.case, key.number) for key in order[:3]] == [("x", 0), ("y", 0), ("z", 0)]
    assert len(set(order)) == 30


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(("budget", "trials"), [("5trials", 5), ("$1", 4), ("300 tokens", 3)])
def test_a_budget_stops_the_run(budget, trials, workers):
    jobs = [job(name) for name in "abcdef"]
    figures = Figures(dollars=0.25, tokens=100)
    order = schedule(jobs, lambda *_: {"figures": figures}, workers, budget)
    assert sorted(key.number for key in order) == [0] * trials
    assert all("budget" in each.cut_short for each in jobs)


def test_an_unknown_cost_is_not_taken_for_free_and_a_probe_is():
    jobs = [job("live"), job("probe", script=[{"say": "Hi."}])]
    schedule(jobs, lambda *_: {}, budget="5usd")
    assert [len(each.trials) for each in jobs] == [1, 2]
    assert "prices" in jobs[0].cut_short


def test_what_a_budget_left_out_is_named_and_not_called_the_same(project):
    greeting_suite(project, cases=["a", "b", "c"], expected="pass")
    cells = project.run("--budget", "2trials").cells
    assert [cell["status"] for cell in cells.values()] == ["same", "same", "skipped"]
    assert cells["c", "mine"]["explanation"] == "not run: the budget of 2 trials was spent"
    assert project.run("--budget", "2trials", "--no-skips", code=4).cells["c", "mine"]["error"]


@pytest.mark.parametrize("text", ["5", "five dollars", "$5 trials", "0usd", "-1usd", "1,5usd"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(UsageError, match="cannot read the budget"):
        parse_budget(text)


def test_a_key_that_fails_three_times_is_tried_no_more():
    def outcome(key, _):
        error = TrialError(kind="auth", message="401")
        return {"outcome": "error", "error": error} if key.agent == "a" else {}

    locked_out = [job(str(number)) for number in range(20)]
    other = job("x", "b")
    schedule([*locked_out, other], outcome)
    assert sum(len(each.trials) for each in locked_out) == 3
    assert locked_out[-1].blocked.kind == "auth"
    assert len(other.trials) == 10


def test_an_agents_columns_share_its_cap_while_others_run_beside_it():
    lock, running, peak = threading.Lock(), {"a": 0, "b": 0}, {"a": 0, "b": 0}
    together = threading.Barrier(4, timeout=60)

    def outcome(key, _):
        name = key.agent[0]
        with lock:
            running[name] += 1
            peak[name] = max(peak[name], running[name])
        together.wait()
        with lock:
            running[name] -= 1
        return {}

    jobs = [job("x", "a:one", 1, 2), job("x", "a:two", 1, 2), job("x", "b", None, 12)]
    schedule(jobs, outcome, workers=4)
    assert peak == {"a": 1, "b": 3}


def test_a_rate_limit_halves_concurrency_and_good_trials_restore_it():
    queue, each = AgentQueue(cap=8, limit=8), job("x")
    queue.back_off()
    queue.back_off()
    assert queue.limit == 2
    for _ in range(100):
        queue.note(each, Trial(case="x", agent="a", outcome="pass"))
    assert queue.limit == 8


def test_after_rate_limits_an_agent_runs_one_trial_at_a_time():
    first_four, lock = threading.Barrier(4, timeout=60), threading.Lock()
    overlapped = []

    def outcome(key, on_rate_limit):
        if key.number < 4:
            first_four.wait()
        elif lock.acquire(blocking=False):
            threading.Event().wait(0.01)
            lock.release()
        else:
            overlapped.append(key)
        on_rate_limit()
        return {}

    assert len(schedule([job("x", trials=12)], outcome, workers=4)) == 12
    assert overlapped == []


def test_a_failure_in_one_worker_ends_the_run_and_is_raised():
    def outcome(key, _):
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        schedule([job("x"), job("y")], outcome, workers=3)
